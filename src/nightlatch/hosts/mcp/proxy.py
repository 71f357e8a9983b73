"""Runs the relay between this process's standard streams and a server, until either side has gone."""

import asyncio
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from nightlatch.guard.calling import Caller
from nightlatch.guard.channel import LocalChannel, open_channel
from nightlatch.hosts.client import MAX_EVENT_BYTES
from nightlatch.hosts.host import JsonObject
from nightlatch.hosts.mcp.bridge import Bridge
from nightlatch.hosts.mcp.link import Link
from nightlatch.hosts.mcp.messages import encode
from nightlatch.hosts.mcp.relay import Relay
from nightlatch.hosts.mcp.screen import LocalScreen, RunScreen, Screen
from nightlatch.hosts.mcp.servers import Server
from nightlatch.hosts.mcp.tools import Tools
from nightlatch.ledger.ledger import new_id
from nightlatch.model.errors import NightlatchError

_LAST_REPLIES_SECONDS = 5
"""How long open requests may still take once the client has closed its end."""


def serve(server: Server, folder: Path, run: str) -> None:
    if asyncio.run(_relay(server, guarded_tools(server, folder, run))):
        raise NightlatchError("The MCP server has ended.")


def guarded_tools(server: Server, folder: Path, run: str) -> Tools:
    channel = open_channel(folder, run or f"mcp-{new_id()}")
    screen: Screen
    if isinstance(channel, LocalChannel):
        channel.gate.policies.in_force()  # with none, every call would be refused: say so now
        screen = LocalScreen(channel.gate, server.name, channel.workspace)
    else:
        screen = RunScreen(server.name)
    return Tools(Caller(channel, server.agent), screen, server)


async def _relay(server: Server, tools: Tools) -> bool:
    """Returns whether it was the server that left."""
    async with server.connect() as transport, asyncio.TaskGroup() as group:
        link = Link(transport)
        relay = Relay(Bridge(link), tools, _write, group)
        from_server = group.create_task(link.listen(relay.from_server))
        from_client = group.create_task(_follow_client(relay))
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, from_client.cancel)
        await asyncio.wait((from_server, from_client), return_when=asyncio.FIRST_COMPLETED)
        server_left = from_server.done()
        from_server.cancel()
        from_client.cancel()
        await relay.close("The MCP server has ended." if server_left else "The proxy is closing.")
    return server_left


async def _follow_client(relay: Relay) -> None:
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()

    def hand_over(line: bytes) -> None:
        loop.call_soon_threadsafe(lines.put_nowait, line)

    # A thread, since standard input may be a file, which an event loop cannot watch.
    threading.Thread(target=_read_lines, args=(hand_over,), daemon=True).start()
    while line := await lines.get():
        if line.strip():
            await relay.from_client(line)
    deadline = time.monotonic() + _LAST_REPLIES_SECONDS
    while not relay.is_idle and time.monotonic() < deadline:
        await asyncio.sleep(0.01)


def _read_lines(hand_over: Callable[[bytes], None]) -> None:
    with suppress(RuntimeError), open(os.dup(0), "rb") as source:  # the loop may close first
        with suppress(OSError):
            while line := _read_line(source):
                hand_over(line)
        hand_over(b"")


def _read_line(source: BinaryIO) -> bytes:
    """Of a line that is too long, only enough to be refused. The rest must not pass for a message."""
    line = rest = source.readline(MAX_EVENT_BYTES + 1)
    while rest and not rest.endswith(b"\n"):
        rest = source.readline(MAX_EVENT_BYTES)
    return line


def _write(message: JsonObject) -> None:
    with suppress(BrokenPipeError), open(1, "wb", closefd=False) as client:
        client.write(encode(message))
