"""The files of a restore point, and safe changes to a copy that may hold hostile links."""

import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from nightlatch.model.places import is_regenerable
from nightlatch.undo.workspace import RestorePoints


class File(NamedTuple):
    digest: str = ""
    executable: bool = False
    link: str = ""


class Snapshot:
    """A point without git's state, empty folders, caches and installed dependencies."""

    def __init__(self, points: RestorePoints, point: str) -> None:
        self._points, self.point = points, point
        with tempfile.TemporaryDirectory(prefix="nightlatch-tree-") as scratch:
            top = Path(scratch)
            self.export(top)
            self.files = {str(path.relative_to(top)): _describe(path) for path in walk(top)}
        self.hash = digest(sorted(self.files.items()))

    def export(self, folder: Path) -> None:
        self._points.export(self.point, folder)
        for parent, folders, _ in os.walk(folder):
            for name in list(folders):
                path = Path(parent, name)
                if not path.is_symlink() and is_regenerable(str(path)):
                    folders.remove(name)
                    remove(path)

    def read(self, path: str) -> bytes:
        """Empty if there is no such file."""
        return (self._points.read(self.point, path) if path in self.files else None) or b""

    def text(self, path: str) -> str:
        return self.read(path).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    def changed_since(self, earlier: "Snapshot") -> tuple[str, ...]:
        return tuple(sorted({path for path, _ in self.files.items() ^ earlier.files.items()}))

    def restore(self, path: str, copy: Path) -> None:
        """Makes a path in a copy what it is here, which may be absent."""
        target, file = vacate(copy, path), self.files.get(path)
        if file and file.link:
            target.symlink_to(file.link)
        elif file:
            target.write_bytes(self.read(path))
            target.chmod(0o755 if file.executable else 0o644)


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def walk(top: Path) -> Iterator[Path]:
    """Every file and link at or below a path."""
    if top.is_symlink() or top.is_file():
        yield top
    elif top.is_dir():
        for child in sorted(top.iterdir()):
            yield from walk(child)


def seal(top: Path) -> str:
    """Changes whenever a file below does: a program can set a file's other times, but not its ctime."""
    paths = (f"{parent}/{name}" for parent, folders, files in os.walk(top) for name in (*files, *folders))
    statuses = ((path, os.lstat(path)) for path in (paths if top.is_dir() else map(str, walk(top))))
    return digest(
        sorted((path, s.st_size, s.st_ctime_ns) for path, s in statuses if not stat.S_ISDIR(s.st_mode))
    )


def vacate(copy: Path, path: str) -> Path:
    """Clears a place to write to, replacing any link on the way so that the write stays inside."""
    folder = copy
    for name in Path(path).parent.parts:
        folder /= name
        if folder.is_symlink() or folder.is_file():
            folder.unlink()
        folder.mkdir(exist_ok=True)
    remove(copy / path)
    return copy / path


def duplicate(source: Path, target: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True, ignore_dangling_symlinks=True)
    else:
        shutil.copy2(source, target)


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:  # checks leave read-only folders behind
        path.chmod(0o700)
        for child in path.iterdir():
            remove(child)
        path.rmdir()


def _describe(path: Path) -> File:
    if path.is_symlink():
        return File(link=os.readlink(path))
    with path.open("rb") as file:
        return File(hashlib.file_digest(file, "sha256").hexdigest(), bool(path.stat().st_mode & stat.S_IXUSR))
