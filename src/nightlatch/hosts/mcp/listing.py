"""For a person: a server's tools, how they differ from those adopted, and a policy to start from."""

import asyncio
import json
import re
from collections.abc import Iterator
from difflib import unified_diff

from nightlatch.guard.paths import takes_paths
from nightlatch.hosts.host import JsonObject
from nightlatch.hosts.mcp.bridge import INITIALIZE, INITIALIZED, LAST_HANDSHAKE, Bridge, identity
from nightlatch.hosts.mcp.definitions import Definitions, list_tools
from nightlatch.hosts.mcp.link import Link
from nightlatch.hosts.mcp.messages import part
from nightlatch.hosts.mcp.servers import Server
from nightlatch.model.errors import NightlatchError

_PATIENCE_SECONDS = 120


def fetch(server: Server) -> Definitions:
    found = asyncio.run(_fetch(server))
    if isinstance(found, NightlatchError):
        raise found
    return found


async def _fetch(server: Server) -> Definitions | NightlatchError:
    """An error is returned, since a transport would wrap one that was raised in a group of its own."""
    async with server.connect() as transport:
        link = Link(transport)
        listening = asyncio.create_task(link.listen(lambda message: None))
        asking = asyncio.create_task(_ask(Bridge(link)))
        await asyncio.wait(
            (listening, asking), timeout=_PATIENCE_SECONDS, return_when=asyncio.FIRST_COMPLETED
        )
        listening.cancel()
        if asking.cancel():
            return NightlatchError("The server did not list its tools. Is it an MCP server?")
        error = asking.exception()
        return error if isinstance(error, NightlatchError) else asking.result()


async def _ask(bridge: Bridge) -> Definitions:
    params = {"protocolVersion": LAST_HANDSHAKE, "capabilities": {}, "clientInfo": identity()}
    reply = await bridge.answer({"id": 0, "method": INITIALIZE, "params": params}) or {}
    if "result" not in reply:
        raise NightlatchError(f"The handshake with the server failed: {part(reply, 'error').get('message')}")
    await bridge.send({"jsonrpc": "2.0", "method": INITIALIZED})
    return await list_tools(bridge.ask, {})


def difference(adopted: JsonObject, now: JsonObject) -> str:
    old, new = (
        json.dumps(side, indent=2, sort_keys=True).splitlines() if side else [] for side in (adopted, now)
    )
    return "\n".join(list(unified_diff(old, new, lineterm=""))[2:])


def draft(server: Server, listed: Definitions) -> str:
    heading = "# The levels follow what the server says of its own tools. Check each before you adopt this."
    rules = [line for tool, definition in listed.items() for line in _rule(server, tool, definition)]
    return "\n".join((heading, "version: 1", "rules:", *rules))


def _rule(server: Server, tool: str, definition: JsonObject) -> Iterator[str]:
    if not re.fullmatch(r"\w[\w./-]*", tool, re.ASCII):
        yield f"  # {tool[:80]!a} has a name that a rule cannot safely spell, so its calls are held."
        return
    hints = part(definition, "annotations")
    is_closed = hints.get("openWorldHint") is False
    if hints.get("readOnlyHint") is True:
        level, why = "L0", "it says that it changes nothing"
    elif is_closed and server.is_local and takes_paths(part(part(definition, "inputSchema"), "properties")):
        level, why = "L1", "it takes paths, and says that it stays on this machine"
    elif is_closed and hints.get("destructiveHint") is False:
        level, why = "L2", "it says that it only adds to its own data"
    else:
        level, why = "L3", "it may destroy something, or reach others"
    if description := " ".join(str(definition.get("description", "")).split())[:100]:
        yield f"  # {ascii(description)[1:-1]}"
    yield "  - id: " + json.dumps(f"{server.name or 'mcp'}.{tool}")
    yield f"    tool: {json.dumps(server.in_rules(tool))}"
    yield f"    level: {level}  # {why}"
    if level == "L0" and not is_closed:
        yield "    outward: true"
