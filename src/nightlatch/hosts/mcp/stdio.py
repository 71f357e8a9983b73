"""A server that the proxy starts, and talks to over its standard streams."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from nightlatch.hosts.host import JsonObject
from nightlatch.hosts.mcp.messages import Transport, encode
from nightlatch.model.errors import NightlatchError

_LONGEST_LINE = 256 << 20
_GRACE_SECONDS = 1


@asynccontextmanager
async def started(command: Sequence[str]) -> AsyncIterator[Transport]:
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, limit=_LONGEST_LINE)
    except OSError as error:
        raise NightlatchError(f"The server {command[0]!r} could not be started: {error.strerror}.") from None
    assert process.stdin and process.stdout
    try:
        yield _Pipes(process.stdin, process.stdout)
    finally:
        for end in (process.stdin.close, process.terminate, process.kill):
            with suppress(TimeoutError, ProcessLookupError):
                end()
                await asyncio.wait_for(process.wait(), _GRACE_SECONDS)
                break


class _Pipes:
    def __init__(self, stdin: asyncio.StreamWriter, stdout: asyncio.StreamReader) -> None:
        self._stdin, self._stdout = stdin, stdout

    async def send(self, message: JsonObject) -> None:
        with suppress(ConnectionError):  # `receive` tells that it has gone
            self._stdin.write(encode(message))
            await self._stdin.drain()

    async def receive(self) -> JsonObject | None:
        while line := await self._read_line():
            with suppress(ValueError, RecursionError):
                if isinstance(message := json.loads(line), dict) and "jsonrpc" in message:
                    return message
            print(line.decode(errors="replace").rstrip(), file=sys.stderr)  # a server's stray print
        return None

    async def _read_line(self) -> bytes:
        try:
            return await self._stdout.readline()
        except ValueError:
            print(f"The server sent a message of over {_LONGEST_LINE >> 20} MiB.", file=sys.stderr)
            return b""
