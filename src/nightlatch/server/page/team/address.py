"""The address at which a team's browsers reach its servers."""

import re
from dataclasses import dataclass
from ipaddress import ip_address

from nightlatch.model.errors import NightlatchError

_ADDRESS = re.compile(r"(https?)://([a-z0-9._-]+|\[[0-9a-f:]+\])(?::([1-9][0-9]{0,4}))?/?")
_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Address:
    scheme: str
    name: str
    port: int

    @classmethod
    def parse(cls, url: str) -> "Address":
        found = _ADDRESS.fullmatch(url.strip().lower())
        if found is None or int(found[3] or 0) > 65535:
            raise NightlatchError("--url has to look like https://nightlatch.example.com, with no path.")
        return cls(found[1], found[2], int(found[3] or _PORTS[found[1]]))

    @property
    def hosts(self) -> tuple[str, ...]:
        """A browser leaves the scheme's own port out, and a proxy may put it back."""
        with_port = f"{self.name}:{self.port}"
        return (self.name, with_port) if self.port == _PORTS[self.scheme] else (with_port,)

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.hosts[0]}"


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False
