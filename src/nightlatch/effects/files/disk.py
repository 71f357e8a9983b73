"""The file system as it would be partway through a call: the real one, under the call's own changes."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nightlatch.effects.files.sight import may_look
from nightlatch.effects.files.zones import Zones
from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.limits import MAX_BYTES, MAX_ENTRIES, TooMuch
from nightlatch.effects.text import NUMBER, Stream, without_marks
from nightlatch.model.places import LONGEST_PATH

_MAX_LINKS = 40
_DEEPEST_PATH = 100
# These lead to the process that asks, which here would be the guard and not the agent.
_OWN_PROCESS = ("/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/proc/self", "/proc/thread-self")


def status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (OSError, ValueError):
        return None


def read_text(path: str) -> str | None:
    """None unless it is an ordinary text file. One too large to read is UNKNOWN."""
    found = status(path) if may_look(path) else None
    if not found or not stat.S_ISREG(found.st_mode) or path.startswith(("/proc/", "/sys/")):
        return None
    try:
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError:
        return UNKNOWN
    if "\0" in text[:1024] and not text.startswith("#!"):
        return None
    return without_marks(text) if len(text) <= MAX_BYTES else UNKNOWN


class Disk:
    def __init__(self, zones: Zones) -> None:
        self._zones = zones
        self._files: dict[str, list[Stream]] = {}
        self._links: dict[str, str] = {}
        self._copies: dict[str, str] = {}
        """For each thing that is copied or moved, where its contents are now."""
        self._made: dict[str, set[str]] = {}
        """The names that the call adds to each folder."""
        self._overwritten: list[tuple[str, Stream | None]] = []
        self._looked_at = 0
        self._resolved: dict[str, str | None] = {zones.workspace: zones.workspace}

    def resolve(self, path: str, cwd: str, *, follow: bool = True) -> str | None:
        """The real absolute path. Without `follow`, a link at its end stands for itself."""
        path = (path if path.startswith("/") else f"{cwd}/{path}").replace(NUMBER, "…")
        # Several lines come from a filter such as `head`, and there is no telling which of them is meant.
        if UNKNOWN in path or "\n" in path or not path.startswith("/"):
            return None
        if len(path) > LONGEST_PATH or path.count("/") > _DEEPEST_PATH:
            return None
        folder, _, name = path.rpartition("/")
        if folder not in self._resolved:
            inside = folder.startswith(self._zones.workspace + "/")
            start = self._zones.workspace if inside else "/"
            self._resolved[folder] = self._walk(start, folder.removeprefix(start))
        real = self._resolved[folder]
        if real is not None and (follow or name in ("", ".", "..")):
            real = self._walk(real, name)
        elif real is not None:
            real = os.path.join(real, name)
        return real and self._usual_spelling(real)

    def _walk(self, real: str, path: str) -> str | None:
        waiting, links = path.split("/")[::-1], 0
        while waiting:
            name = waiting.pop()
            if name in ("", ".", ".."):
                real = os.path.dirname(real) if name == ".." else real
                continue
            step = f"{real.rstrip('/')}/{name}"
            if step in _OWN_PROCESS:
                return None if {"..", "cwd", "root"} & set(waiting) else "/".join([step, *waiting[::-1]])
            target = self.link_at(step)
            if target is None:
                real = step
                continue
            links += 1
            if links > _MAX_LINKS or UNKNOWN in target:
                return None
            real = "/" if target.startswith("/") else real
            waiting += target.split("/")[::-1]
        return real

    def link_at(self, path: str) -> str | None:
        if path in self._links:
            return self._links[path]
        try:
            return os.readlink(self.origin(path))
        except (OSError, ValueError):
            return None

    def _usual_spelling(self, path: str) -> str:
        """On a mount that ignores case, the same folder has many spellings."""
        zones = self._zones
        for folder in (zones.state, zones.workspace, zones.home):
            head, tail = path[: len(folder)], path[len(folder) :]
            if head == folder:
                break
            if head.lower() == folder.lower() and tail[:1] in ("", "/"):
                with suppress(OSError, ValueError):
                    if os.path.samefile(head, folder):
                        return folder + tail
        return path

    def origin(self, path: str) -> str:
        """Where what will be at this path is now."""
        folder = path
        while self._copies and folder:
            if folder in self._copies:
                source = self._copies[folder] + path[len(folder) :]
                return source if status(source) else path
            folder = folder.rpartition("/")[0]
        return path

    def exists(self, path: str) -> bool:
        folder, name = os.path.split(os.path.normpath(path))
        return name in self._made.get(folder, ()) or status(self.origin(path)) is not None

    def is_folder(self, path: str) -> bool:
        return path in self._made or os.path.isdir(self.origin(path))

    def was_written(self, path: str) -> bool:
        return path in self._files

    def names(self, folder: str) -> list[str]:
        return sorted({*self._made.get(folder, ()), *(entry.name for entry in self.entries(folder))})

    def entries(self, folder: str) -> list[os.DirEntry[str]]:
        """What the folder holds now, and what the call copies into it."""
        found: dict[str, os.DirEntry[str]] = {}
        for source in filter(may_look, dict.fromkeys((self.origin(folder), folder))):
            with suppress(OSError, ValueError), os.scandir(source) as scan:
                found.update((entry.name, entry) for entry in scan)
        self._look(len(found) + len(self._made.get(folder, ())))
        return list(found.values())

    def kinds(self, folder: str) -> list[tuple[str, str]]:
        """Each name in a folder with its type: "d", "f" or "l"."""
        kinds = {
            entry.name: "l" if entry.is_symlink() else "d" if entry.is_dir() else "f"
            for entry in self.entries(folder)
        }
        for name in self._made.get(folder, ()):
            path = os.path.join(folder, name)
            kinds[name] = "l" if self.link_at(path) else "d" if self.is_folder(path) else "f"
        return sorted(kinds.items(), reverse=True)

    def size(self, path: str) -> int:
        found = status(self.origin(path))
        return found.st_size if found else 0

    def _look(self, count: int) -> None:
        self._looked_at += count + 1
        if self._looked_at > MAX_ENTRIES:
            raise TooMuch

    def text(self, path: str) -> str | None:
        if path not in self._files:
            return read_text(self.origin(path))
        if path in self._copies and read_text(self._copies[path]) is None:
            return None
        text = self.contents(path).text
        return text if len(text) <= MAX_BYTES else UNKNOWN

    def contents(self, path: str) -> Stream:
        if path in self._files:
            self._look(len(self._files[path]) // 16)
            return Stream.join(self._files[path])
        origin = self.origin(path)
        return Stream(lambda: UNKNOWN if (text := read_text(origin)) is None else text)

    def store(self, path: str, contents: Stream, *, append: bool = False, copy_of: str = "") -> None:
        self._copies.pop(path, None)
        if append and path in self._files:
            self._files[path].append(contents)
            return
        before = self.contents(path) if self.exists(path) else None
        self._overwritten.append((path, before))
        self._files[path] = [before, contents] if append and before else [contents]
        self.add(path)
        if copy_of and copy_of not in self._files and self.exists(copy_of):
            self._copies[path] = self.origin(copy_of)

    def pipe(self, contents: Stream) -> str:
        """A path for a process substitution, past any descriptor that the guard itself could have open."""
        path = f"/dev/fd/{2**31 + len(self._files)}"
        self._files[path] = [contents]
        return path

    def add(self, path: str) -> None:
        folder, name = os.path.split(path)
        while name and name not in self._made.setdefault(folder, set()):
            self._made[folder].add(name)
            folder, name = os.path.split(folder)

    def make_folder(self, path: str, copy_of: str = "") -> None:
        self._made.setdefault(path, set())
        self.add(path)
        if copy_of:
            self._copies[path] = self.origin(copy_of)
            self._resolved.clear()

    def link(self, path: str, target: str) -> None:
        self._links[path] = target
        self._resolved.clear()
        self.add(path)

    @contextmanager
    def perhaps(self) -> Iterator[None]:
        """For commands that may not run: afterwards, a script that they overwrote has both texts."""
        start = len(self._overwritten)
        yield
        for path, before in self._overwritten[start:]:
            if before and not path.endswith((".json", ".toml")):
                self._files[path] += (Stream("\n"), before)
        del self._overwritten[start:]
