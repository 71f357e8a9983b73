"""Where a confined process may connect, and the connection to there."""

import base64
import ipaddress
import socket
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import SplitResult, unquote, urlsplit

from nightlatch.sandbox.confinement import Network

CONNECT_SECONDS = 30
_WEB_PORTS = (80, 443)
_LONGEST_NAME = 255
_FIRST_UNPRIVILEGED_PORT = 1024
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


class NotAllowed(Exception):
    """Its message completes "The connection was refused: ..."."""

    def __init__(self, cause: str, policy_line: str) -> None:
        super().__init__(f"{cause}; to allow it, add `{policy_line}` under `confinement`")

    @classmethod
    def upload(cls, host: str, port: int) -> "NotAllowed":
        return cls("this host is for downloads only", _line("hosts", host, port))


@dataclass(frozen=True, slots=True)
class _Entry:
    host: str
    port: int | None
    addresses: ipaddress.IPv4Network | ipaddress.IPv6Network | None

    @classmethod
    def parse(cls, text: str) -> "_Entry":
        with suppress(ValueError):
            return cls(text, None, ipaddress.ip_network(text))
        parts = urlsplit(f"//{text}")
        host = parts.hostname or ""
        with suppress(ValueError):
            return cls(host, parts.port, ipaddress.ip_network(host))
        return cls(host, parts.port, None)

    def names(self, host: str) -> bool:
        if self.addresses:
            with suppress(ValueError):
                return ipaddress.ip_address(host) in self.addresses
        return host == self.host or (self.host.startswith("*.") and host.endswith(self.host[1:]))

    def covers(self, host: str, port: int) -> bool:
        return self.names(host) and (port == self.port if self.port else port in _WEB_PORTS)


@dataclass(frozen=True, slots=True)
class Upstream:
    """The person's own proxy."""

    url: SplitResult

    def connect(self) -> socket.socket:
        if self.url.scheme not in ("http", "https"):
            raise OSError(f"a {self.url.scheme} proxy is not supported")
        is_secure = self.url.scheme == "https"
        link = socket.create_connection(
            (self.url.hostname, self.url.port or _WEB_PORTS[is_secure]), CONNECT_SECONDS
        )
        if is_secure:
            import ssl

            return ssl.create_default_context().wrap_socket(link, server_hostname=self.url.hostname)
        return link

    @property
    def login(self) -> str:
        """A header line, or nothing."""
        if self.url.username is None:
            return ""
        pair = unquote(f"{self.url.username}:{self.url.password or ''}")
        return f"Proxy-Authorization: Basic {base64.b64encode(pair.encode()).decode()}\r\n"


class Destinations:
    def __init__(self, network: Network, env: Mapping[str, str]) -> None:
        self._hosts = [_Entry.parse(text) for text in network.hosts]
        self._downloads = [_Entry.parse(text) for text in network.downloads]
        self._proxies = {
            name.lower().removesuffix("_proxy"): value
            for name, value in sorted(env.items())  # lower case wins
            if name.lower().endswith("_proxy") and value
        }
        self._download_proxy = network.download_proxy
        self.forwarded = sorted({*network.ports, *_loopback_ports(self._hosts)})
        mirrors = _loopback_ports(self._downloads) - {*self.forwarded}
        self.fronted = sorted(port for port in mirrors if port >= _FIRST_UNPRIVILEGED_PORT)
        """Mirrors on the loopback, which programs ask directly, and for which the proxy stands in."""

    def check(self, method: str, host: str, port: int) -> bool:
        """Returns whether the host is for downloads only."""
        if any(entry.covers(host, port) for entry in self._hosts) or self._is_forwarded(host, port):
            return False
        if not self._is_for_downloads(host, port):
            line = f"ports: [{port}]" if host in _LOOPBACK_NAMES else _line("hosts", host, port)
            raise NotAllowed("the policy does not allow this host", line)
        if method not in ("GET", "HEAD", "CONNECT") or (method, port) == ("CONNECT", 80):
            raise NotAllowed.upload(host, port)
        return True

    def upstream(self, scheme: str, host: str, port: int) -> Upstream | None:
        from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

        url = self._proxies.get(scheme) or self._proxies.get("all")
        url = url or (self._download_proxy if self._is_for_downloads(host, port) else "")
        if not url or host in _LOOPBACK_NAMES or proxy_bypass_environment(f"{host}:{port}", self._proxies):
            return None
        with suppress(socket.gaierror):  # behind a proxy, often only the proxy can resolve names
            self._resolve(host, port)
        return Upstream(urlsplit(url if "://" in url else f"http://{url}"))

    def connect(self, host: str, port: int) -> socket.socket:
        """To an address that was checked, so that a second look-up cannot give another."""
        *others, last = self._resolve(host, port)
        for address in others:
            with suppress(OSError):
                return socket.create_connection((address, port), CONNECT_SECONDS)
        return socket.create_connection((last, port), CONNECT_SECONDS)

    def _resolve(self, host: str, port: int) -> list[str]:
        found = [str(entry[4][0]) for entry in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        if usable := [address for address in found if self._may_use(address, port)]:
            return usable
        line = _line("downloads" if self._is_for_downloads(host, port) else "hosts", found[0], port)
        raise NotAllowed(f"it is at the private address {found[0]}, which the policy does not name", line)

    def _may_use(self, text: str, port: int) -> bool:
        address = ipaddress.ip_address(text)
        address = getattr(address, "ipv4_mapped", None) or address
        named = (entry for entry in (*self._hosts, *self._downloads) if entry.port in (None, port))
        is_named = any(entry.addresses and entry.names(str(address)) for entry in named)
        is_local = text in _LOOPBACK_NAMES and port in (*self.forwarded, *self.fronted)
        return is_named or is_local or (address.is_global and not address.is_multicast)

    def _is_for_downloads(self, host: str, port: int) -> bool:
        is_fronted = host in _LOOPBACK_NAMES and port in self.fronted
        return is_fronted or any(entry.covers(host, port) for entry in self._downloads)

    def _is_forwarded(self, host: str, port: int) -> bool:
        return host in _LOOPBACK_NAMES and port in self.forwarded


def _loopback_ports(entries: list[_Entry]) -> set[int]:
    return {entry.port for entry in entries if entry.port and entry.host in _LOOPBACK_NAMES}


def _line(key: str, host: str, port: int) -> str:
    entry = f"[{host}]" if ":" in host else host
    entry = entry[:_LONGEST_NAME] + ("" if port in _WEB_PORTS else f":{port}")
    return f'{key}: ["{entry}"]'
