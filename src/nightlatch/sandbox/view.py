"""The file system as a confined process sees it: empty, but for what is mounted here.

A list of what to show, rather than of what to hide, is what keeps out the credentials and the sockets that
nobody thought of. Paths are plain strings here: with `Path`, this was most of a sandbox's start.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from os.path import dirname, realpath
from pathlib import Path

from nightlatch.model.places import is_within
from nightlatch.sandbox.confinement import Confinement
from nightlatch.sandbox.secrets import stored_credentials

_SYSTEM = "/bin /etc /gnu/store /lib /lib32 /lib64 /libx32 /nix/store /opt /sbin /snap /sys /usr"
_PACKAGE_RECORDS = "/var/cache/fontconfig /var/lib/dpkg /var/lib/rpm /run/current-system"
_TEMPS = ("/tmp", "/var/tmp")
_MOST_LINKS = 40


class _Mode(Enum):
    READ = auto()
    WRITE = auto()
    PRIVATE = auto()
    """A writable folder of the sandbox's own."""
    EMPTY = auto()
    REPLACED = auto()


class View:
    def __init__(self, confinement: Confinement, needs: Iterable[Path], private: Path) -> None:
        self._private = private
        self._modes: dict[str, _Mode] = {}
        self._links: dict[str, str] = {}
        self._sources: dict[str, Path] = {}
        hidden = _existing(confinement.hidden)
        reserved = _existing(confinement.reserved)
        self._add_private_folders(confinement)
        writable = self._followed(confinement.writable)
        self._modes |= dict.fromkeys(writable, _Mode.WRITE)
        for real in sorted(self._followed({*_SYSTEM.split(), *_PACKAGE_RECORDS.split(), *needs}) - {"/"}):
            is_free = real not in self._modes and not self._is_shown(real)
            if is_free and not any(is_within(real, path) for path in hidden):
                self._modes[real] = _Mode.READ
        read_only = self._followed(confinement.read_only)
        self._modes |= dict.fromkeys(read_only, _Mode.READ)
        self._modes |= dict.fromkeys(filter(self._is_shown, reserved), _Mode.READ)
        for path, content in confinement.shown_as.items():
            self._replace(realpath(path), content)
        unasked = _existing((*stored_credentials(), *_sockets())) - read_only - writable
        for real in sorted({*hidden, *unasked, str(private)}):
            self._hide(real)
        self._pin({*read_only, *reserved, *hidden})
        self._seal_temps()

    def temp_for(self, wanted: str) -> str:
        """The temp folder that a command asks for, if it can write there."""
        folder = realpath(wanted or "/tmp")
        is_usable = self._mode_at(folder) is _Mode.WRITE or self._modes.get(folder) is _Mode.PRIVATE
        return folder if is_usable else "/tmp"

    def arguments(self) -> list[str]:
        # Root keeps its hold on the kernel's settings, even with no capabilities.
        words = ["--proc", "/proc", "--dev", "/dev", "--ro-bind-try", "/proc/sys", "/proc/sys"]
        for path, mode in sorted(self._modes.items()):
            if mode is _Mode.EMPTY:
                words += ["--tmpfs", path]
            else:
                option = "--bind" if mode in (_Mode.WRITE, _Mode.PRIVATE) else "--ro-bind"
                source = self._sources[path] if mode in (_Mode.PRIVATE, _Mode.REPLACED) else path
                words += [option, str(source), path]
        for link, target in self._links.items():
            if not (self._is_shown(link) or is_within(link, "/proc") or is_within(link, "/dev")):
                words += ["--symlink", target, link]
        for path in (*(path for path, mode in self._modes.items() if mode is _Mode.EMPTY), "/"):
            words += ["--remount-ro", path]
        return words

    def _add_private_folders(self, confinement: Confinement) -> None:
        home = self._follow(Path.home())
        temp = self._follow(os.path.abspath(os.environ.get("TMPDIR") or "/tmp"))
        for folder in {*_TEMPS, temp, home, *map(self._follow, confinement.private)} - {"/"}:
            self._modes[folder] = _Mode.PRIVATE
            self._new_source(folder).mkdir()
        for name, content in confinement.home_files.items() if home in self._sources else ():
            file = self._sources[home] / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            file.chmod(0o600)

    def _hide(self, path: str) -> None:
        if not self._is_shown(path):
            return
        if os.path.isdir(path):
            self._modes[path] = _Mode.EMPTY
        else:
            self._replace(path, b"")

    def _replace(self, path: str, content: bytes) -> None:
        self._modes[path] = _Mode.REPLACED
        source = self._new_source(path)
        source.write_bytes(content)
        with suppress(OSError):
            source.chmod(os.stat(path).st_mode & 0o777)

    def _pin(self, paths: Iterable[str]) -> None:
        """A mount point cannot be renamed, so every folder on the way to a protected path becomes one."""
        for folder in {folder for path in paths for folder in _upward(dirname(path))}:
            if self._mode_at(folder) is _Mode.WRITE:
                self._modes[folder] = _Mode.WRITE

    def _seal_temps(self) -> None:
        """A workspace that lies in a temp folder gets read-only surroundings, like any other."""
        for folder in {folder for path in self._modes for folder in _upward(dirname(path))}:
            if dirname(folder) in _TEMPS and self._mode_at(folder) is _Mode.PRIVATE:
                self._modes.setdefault(folder, _Mode.EMPTY)

    def _new_source(self, path: str) -> Path:
        self._sources[path] = source = self._private / os.urandom(6).hex()
        return source

    def _mode_at(self, path: str) -> _Mode | None:
        return next((self._modes[place] for place in _upward(path) if place in self._modes), None)

    def _is_shown(self, path: str) -> bool:
        return self._mode_at(path) in (_Mode.READ, _Mode.WRITE)

    def _followed(self, paths: Iterable[Path | str]) -> set[str]:
        return {self._follow(path) for path in paths if os.path.exists(path)}

    def _follow(self, path: Path | str) -> str:
        """The real path. The links on the way are noted, so that the same spelling works inside."""
        real, rest, links = "/", str(path).split("/")[::-1], 0
        while rest:
            step = os.path.normpath(os.path.join(real, rest.pop()))
            if links < _MOST_LINKS and os.path.islink(step):
                links += 1
                target = self._links[step] = os.readlink(step)
                rest += reversed(target.split("/"))
                real = "/" if target.startswith("/") else real
            else:
                real = step
        return real


def _existing(paths: Iterable[Path | str]) -> set[str]:
    return {realpath(path) for path in paths if os.path.exists(path)}


def _upward(path: str) -> Iterator[str]:
    while path not in ("", "/"):
        yield path
        path = path.rpartition("/")[0]
    yield "/"


def _sockets() -> Iterator[str]:
    """Those that are listening now. A read-only mount would not keep a process from connecting to one."""
    with suppress(OSError), open("/proc/net/unix", "rb") as table:
        for name in {row.rstrip(b"\n").split(None, 7)[-1] for row in table}:
            with suppress(OSError):
                if name.startswith(b"/") and stat.S_ISSOCK(os.stat(name).st_mode):
                    yield os.fsdecode(name)
