"""The server behind a proxy: how to reach it, and what it is called."""

import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from importlib.util import find_spec
from urllib.parse import urlsplit

from nightlatch.extras import how_to_add
from nightlatch.hosts.mcp import stdio
from nightlatch.hosts.mcp.messages import Transport
from nightlatch.model.calls import SHELL
from nightlatch.model.errors import NightlatchError

_HOST_SHELLS = (SHELL, "Bash")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Server:
    name: str = ""
    command: tuple[str, ...] = ()
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise NightlatchError("Name one server: `nightlatch mcp -- COMMAND ...`, or `--url URL`.")
        if self.url and not re.match(
            r"https?://(\[[\da-f:]+\]|[^/\[\]?#]+)([:/?]|$)", self.url, re.IGNORECASE
        ):
            raise NightlatchError("--url takes an address that starts with http:// or https://.")
        if self.headers and not self.url:
            raise NightlatchError("--header goes with --url.")
        if not re.fullmatch(r"[\w.-]{0,64}", self.name):
            raise NightlatchError("--name takes up to 64 letters, digits, dots, dashes and underscores.")

    @property
    def agent(self) -> str:
        """Approvals and news go by this, so that one server never gets what was meant for another."""
        return "mcp:" + (
            self.name or hashlib.sha256(ascii(self.command or self.url).encode()).hexdigest()[:8]
        )

    @property
    def is_local(self) -> bool:
        """Whether a path in a call is a path on this machine."""
        return not self.url or urlsplit(self.url).hostname in _LOOPBACK

    @property
    def folders(self) -> tuple[str, ...]:
        """Those on its command line, from which it may take relative paths."""
        words = (os.path.expanduser(word.rpartition("=")[2]) for word in self.command[1:])
        return tuple(os.path.abspath(word) for word in words if os.path.isdir(word))

    def in_rules(self, tool: str) -> str:
        """A tool's own name, unless rules would take that for the host's shell."""
        return f"mcp__{self.name or 'server'}__{tool}" if tool in _HOST_SHELLS else tool

    def connect(self) -> AbstractAsyncContextManager[Transport]:
        if self.command:
            return stdio.started(self.command)
        if find_spec("mcp") is None:
            raise NightlatchError(f"A server at a URL needs the MCP SDK. {how_to_add('mcp')}")
        from nightlatch.hosts.mcp import http

        return http.connected(self.url, self.headers)
