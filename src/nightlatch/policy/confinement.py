"""The policy's `confinement` section: what a confined agent may still reach."""

import ipaddress
import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from nightlatch.policy.values import ONE_OR_MORE, Name, Section, Text, listed

_HOST = re.compile(r"(?:(?:\*\.)?[\w-]+(?:\.[\w-]+)*|\[[0-9a-f:.]+\])(?::(\d{1,5}))?", re.ASCII)


def _host(text: str) -> str:
    text = text.lower()
    if (match := _HOST.fullmatch(text)) and 0 < int(match[1] or 1) < 65536:
        return text
    try:
        ipaddress.ip_network(text)
    except ValueError:
        raise ValueError(
            "Expected a host with no scheme or path, such as example.com, *.example.com, "
            "10.0.0.5:8080 or 10.0.0.0/24."
        ) from None
    return text


def _ports(value: object) -> object:
    return [value] if isinstance(value, int) else value


Hosts = Annotated[tuple[Annotated[str, AfterValidator(_host)], ...], BeforeValidator(listed), ONE_OR_MORE]
Paths = Annotated[tuple[Text, ...], BeforeValidator(listed), ONE_OR_MORE]
Port = Annotated[int, Field(ge=1, le=65535, strict=True)]


class ConfinementTerms(Section):
    """Paths are absolute, start with `~`, or are relative to the workspace."""

    required: bool = False
    """Refuse to start a run that cannot be confined."""
    writable: Paths = Field(default_factory=tuple)
    """Beyond the workspace and a private temp folder."""
    readable: Paths = Field(default_factory=tuple)
    """Beyond the system and the toolchains. Naming a secret file of the workspace passes it in."""
    hidden: Paths = Field(default_factory=tuple)
    env: Annotated[tuple[Name, ...], BeforeValidator(listed), ONE_OR_MORE] = Field(default_factory=tuple)
    """Names or globs of secret variables to pass in."""
    hosts: Hosts = Field(default_factory=tuple)
    """Without a port, 80 and 443. A private address has to be named as an address."""
    downloads: Hosts = Field(default_factory=tuple)
    """Hosts to fetch from only."""
    default_hosts: bool = True
    """Whether the model providers and the public package registries are allowed."""
    ports: Annotated[tuple[Port, ...], BeforeValidator(_ports)] = Field(default_factory=tuple)
    """Ports on this machine's loopback to forward, such as a development database's."""

    def is_as_tight_as(self, other: "ConfinementTerms") -> bool:
        """Entries count as written, but a writable path may become readable, and a host one for downloads."""
        return (
            self.required >= other.required
            and self.default_hosts <= other.default_hosts
            and set(self.hidden) >= set(other.hidden)
            and set(self.writable) <= set(other.writable)
            and set(self.readable) <= {*other.readable, *other.writable}
            and set(self.env) <= set(other.env)
            and set(self.hosts) <= set(other.hosts)
            and set(self.downloads) <= {*other.downloads, *other.hosts}
            and set(self.ports) <= set(other.ports)
        )
