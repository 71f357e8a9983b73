"""What a confined process may reach. Beyond this it sees the system's programs and its toolchains."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Network:
    hosts: tuple[str, ...] = ()
    """As the policy writes them: `name`, `*.name` or an address, each with an optional port, or a range."""
    downloads: tuple[str, ...] = ()
    """Hosts that take only GET and HEAD, where the proxy can see the method."""
    ports: tuple[int, ...] = ()
    """Ports of the machine's loopback that appear on the sandbox's."""
    download_proxy: str = field(default="", repr=False)
    """The proxy in the person's pip or npm settings, for when the environment names none."""


@dataclass(frozen=True, slots=True)
class Blocked:
    address: str
    reason: str
    """With the policy line that would allow it."""
    count: int = 1


@dataclass(frozen=True, slots=True)
class Confinement:
    """Paths are absolute, and the same inside as outside. Of two that nest, the deeper one decides."""

    writable: tuple[Path, ...] = ()
    read_only: tuple[Path, ...] = ()
    """Inside a writable folder, these cannot be moved away either."""
    hidden: tuple[Path, ...] = ()
    private: tuple[Path, ...] = ()
    """Folders that start empty and are thrown away, as the home and the temp folders are."""
    reserved: Mapping[Path, bytes | None] = field(default_factory=dict)
    """Read-only even where absent. Until the sandbox closes, these bytes or an empty folder stand there."""
    shown_as: Mapping[Path, bytes] = field(default_factory=dict)
    """Files that read differently inside, and cannot be changed."""
    home_files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """What the private home starts with."""
    network: Network = Network()
    passed_env: tuple[str, ...] = ()
    """Names or globs of variables that go in although they look secret."""
