"""`mcp`: a guarding proxy in front of an MCP server."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nightlatch.cli.identity import require_owner
from nightlatch.cli.terminal import Yes, confirm, counted, heading, one_line, quote, say
from nightlatch.model.errors import NightlatchError

if TYPE_CHECKING:
    from nightlatch.hosts.mcp.servers import Server


def mcp(
    command: Annotated[list[str] | None, typer.Argument(help="The server's command, after --.")] = None,
    url: Annotated[str, typer.Option(help="A Streamable HTTP server, in place of a command.")] = "",
    header: Annotated[
        list[str] | None,
        typer.Option(help="'Name: value' for --url. ${VARIABLE} comes from the environment."),
    ] = None,
    name: Annotated[str, typer.Option(help="The server's name, for the policy and for approvals.")] = "",
    run: Annotated[str, typer.Option(help="Share limits and taint with all that use this run name.")] = "",
    workspace: Annotated[Path, typer.Option(help="Where to look for the policy.")] = Path(),
    draft: Annotated[bool, typer.Option("--draft", help="Print a policy for its tools, and exit.")] = False,
    adopt: Annotated[
        bool, typer.Option("--adopt", help="Accept its tools as they are now, and exit.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Guard an MCP server's tools. Give this to the client in place of the server's own command."""
    from nightlatch.hosts.mcp import listing, proxy
    from nightlatch.hosts.mcp.servers import Server

    server = Server(name, tuple(command or ()), url, dict(map(_header, header or ())))
    if draft and adopt:
        raise NightlatchError("Give --draft or --adopt, not both.")
    if draft:
        say(listing.draft(server, listing.fetch(server)))
    elif adopt:
        _adopt(server, workspace, yes)
    else:
        proxy.serve(server, workspace, run)


def _adopt(server: "Server", workspace: Path, yes: bool) -> None:
    from nightlatch.guard.gate import Gate
    from nightlatch.hosts.mcp import listing
    from nightlatch.hosts.mcp.definitions import Pins

    gate = Gate.around(workspace)
    require_owner(gate, "adopt a tool's definition")
    pins, differing = Pins(gate.ledger, server.name), {}
    for tool, definition in listing.fetch(server).items():
        pin = pins.get(tool)
        adopted = pin.definition if pin and (pin.is_adopted or pin.definition != definition) else None
        if adopted != definition:
            differing[tool] = definition
            heading(f"{one_line(tool)} ({'new' if adopted is None else 'changed'})")
            quote(listing.difference(adopted or {}, definition))
    if not differing:
        say("Every tool is as it was adopted.")
        return
    confirm("Adopt these definitions?", yes)
    pins.adopt(differing)
    say(f"Adopted {counted(len(differing), 'tool')}.")


def _header(text: str) -> tuple[str, str]:
    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise NightlatchError(f"--header uses ${match[1]}, which is not set.")
        return os.environ[match[1]]

    header = re.fullmatch(r"([\w-]+):\s*([ -~]*?)\s*", re.sub(r"\$\{(\w+)\}", variable, text), re.ASCII)
    if header is None:
        raise NightlatchError("--header takes 'Name: value', on one line and in ASCII.")
    return header[1], header[2]
