"""The file system as a confined process sees it: empty, but for what is mounted here.

A list of what to show, rather than of what to hide, is what keeps out the credentials and the sockets that
nobody thought of.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from nightlatch.sandbox.confinement import Confinement
from nightlatch.sandbox.secrets import stored_credentials

_SYSTEM = "/bin /etc /gnu/store /lib /lib32 /lib64 /libx32 /nix/store /opt /sbin /snap /sys /usr"
_PACKAGE_RECORDS = "/var/cache/fontconfig /var/lib/dpkg /var/lib/rpm /run/current-system"
_TEMPS = (Path("/tmp"), Path("/var/tmp"))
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
        self._modes: dict[Path, _Mode] = {}
        self._links: dict[Path, str] = {}
        self._sources: dict[Path, Path] = {}
        hidden = [Path(os.path.realpath(path)) for path in confinement.hidden]
        self._add_private_folders(confinement)
        for path in confinement.writable:
            self._add(path, _Mode.WRITE)
        shown = (*map(Path, f"{_SYSTEM} {_PACKAGE_RECORDS}".split()), *needs)
        for real in sorted({self._follow(path) for path in dict.fromkeys(shown)}):
            is_free = real not in self._modes and not self._is_shown(real) and real != Path("/")
            if is_free and not any(real.is_relative_to(path) for path in hidden):
                self._add(real, _Mode.READ)
        for path in confinement.read_only:
            self._add(path, _Mode.READ)
        for path in confinement.reserved:
            if self._is_shown(Path(os.path.realpath(path))):
                self._add(path, _Mode.READ)
        for path, content in confinement.shown_as.items():
            self._replace(Path(os.path.realpath(path)), content)
        named = {Path(os.path.realpath(path)) for path in (*confinement.read_only, *confinement.writable)}
        unasked = {Path(os.path.realpath(path)) for path in (*stored_credentials(), *_sockets())} - named
        for path in sorted({*hidden, *unasked, private}):
            self._hide(path)
        self._pin([*confinement.read_only, *confinement.reserved, *hidden])
        self._seal_temps()

    def temp_for(self, wanted: str) -> str:
        """The temp folder that a command asks for, if it can write there."""
        folder = Path(os.path.realpath(wanted or "/tmp"))
        is_usable = self._mode_at(folder) is _Mode.WRITE or self._modes.get(folder) is _Mode.PRIVATE
        return str(folder) if is_usable else "/tmp"

    def arguments(self) -> list[str]:
        # Root keeps its hold on the kernel's settings, even with no capabilities.
        words = ["--proc", "/proc", "--dev", "/dev", "--ro-bind-try", "/proc/sys", "/proc/sys"]
        for path, mode in sorted(self._modes.items()):
            if mode is _Mode.EMPTY:
                words += ["--tmpfs", str(path)]
            else:
                option = "--bind" if mode in (_Mode.WRITE, _Mode.PRIVATE) else "--ro-bind"
                words += [option, str(self._sources.get(path, path)), str(path)]
        for link, target in self._links.items():
            if not self._is_shown(link) and not any(link.is_relative_to(top) for top in ("/proc", "/dev")):
                words += ["--symlink", target, str(link)]
        for path in (*(path for path, mode in self._modes.items() if mode is _Mode.EMPTY), Path("/")):
            words += ["--remount-ro", str(path)]
        return words

    def _add_private_folders(self, confinement: Confinement) -> None:
        home = self._follow(Path.home())
        temp = self._follow(Path(os.environ.get("TMPDIR") or "/tmp").absolute())
        for folder in {*_TEMPS, temp, home, *map(self._follow, confinement.private)} - {Path("/")}:
            self._modes[folder] = _Mode.PRIVATE
            self._new_source(folder).mkdir()
        for name, content in confinement.home_files.items() if home in self._sources else ():
            file = self._sources[home] / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            file.chmod(0o600)

    def _add(self, path: Path, mode: _Mode) -> None:
        if os.path.exists(real := self._follow(path)):
            self._modes[real] = mode
            self._sources.pop(real, None)

    def _hide(self, path: Path) -> None:
        if not (self._is_shown(path) and os.path.exists(path)):
            return
        if path.is_dir():
            self._modes[path] = _Mode.EMPTY
        else:
            self._replace(path, b"")

    def _replace(self, path: Path, content: bytes) -> None:
        self._modes[path] = _Mode.REPLACED
        source = self._new_source(path)
        source.write_bytes(content)
        with suppress(OSError):
            source.chmod(path.stat().st_mode & 0o777)

    def _pin(self, paths: Iterable[Path]) -> None:
        """A mount point cannot be renamed, so every folder on the way to a protected path becomes one."""
        for path in paths:
            for folder in Path(os.path.realpath(path)).parents if os.path.exists(path) else ():
                if self._mode_at(folder) is _Mode.WRITE:
                    self._modes[folder] = _Mode.WRITE

    def _seal_temps(self) -> None:
        """A workspace that lies in a temp folder gets read-only surroundings, like any other."""
        for path in list(self._modes):
            for temp in _TEMPS:
                if path.parent != temp and path.parent.is_relative_to(temp):
                    top = temp / path.relative_to(temp).parts[0]
                    if self._mode_at(top) is _Mode.PRIVATE:
                        self._modes.setdefault(top, _Mode.EMPTY)

    def _new_source(self, path: Path) -> Path:
        self._sources[path] = source = self._private / os.urandom(6).hex()
        return source

    def _mode_at(self, path: Path) -> _Mode | None:
        return next((self._modes[place] for place in (path, *path.parents) if place in self._modes), None)

    def _is_shown(self, path: Path) -> bool:
        return self._mode_at(path) in (_Mode.READ, _Mode.WRITE)

    def _follow(self, path: Path) -> Path:
        """The real path. The links on the way are noted, so that the same spelling works inside."""
        real, rest, links = "/", list(reversed(path.parts[1:])), 0
        while rest:
            step = os.path.normpath(os.path.join(real, rest.pop()))
            if links < _MOST_LINKS and os.path.islink(step):
                links += 1
                target = self._links[Path(step)] = os.readlink(step)
                rest += reversed(target.split("/"))
                real = "/" if target.startswith("/") else real
            else:
                real = step
        return Path(real)


def _sockets() -> Iterator[Path]:
    """Those that are listening now. A read-only mount would not keep a process from connecting to one."""
    with suppress(OSError), open("/proc/net/unix", "rb") as table:
        names = {row.rstrip(b"\n").split(None, 7)[-1] for row in table}
        paths = (Path(os.fsdecode(name)) for name in names if name.startswith(b"/"))
        yield from (path for path in paths if os.path.exists(path) and path.is_socket())
