"""Keeping a repository's objects out of reach of its own garbage collection.

Git never changes an object file, and names each by its content. So a hard link keeps one at no cost in time
or disk, however long the history; across file systems it is copied, once.
"""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from nightlatch.model.errors import NightlatchError
from nightlatch.undo.workspace.trees import Entry, Kind, Trees

OBJECT_FOLDER = re.compile(r"[0-9a-f]{2}|pack")
OBJECT_FILE = re.compile(r"[0-9a-f]{38,}|[^.].*\.(pack|idx|promisor)")
ATTEMPTS = 5


class Vault:
    def __init__(self, trees: Trees) -> None:
        self._trees = trees
        self._folder = trees.store.folder / "git-objects"

    def keep(self, objects: Path) -> str:
        """Keeps every object file of a repository, and returns the digest of their list."""
        self._folder.mkdir(exist_ok=True)
        for _ in range(ATTEMPTS):
            try:
                return self._keep(objects)
            except FileNotFoundError:
                continue  # a repack moved the objects into files that the next listing will show
        raise NightlatchError(f"Could not save git's objects: {objects} keeps changing.")

    def _keep(self, objects: Path) -> str:
        kept = set(os.listdir(self._folder))
        listing = {}
        for folder in filter(OBJECT_FOLDER.fullmatch, os.listdir(objects) if objects.is_dir() else ()):
            names = sorted(filter(OBJECT_FILE.fullmatch, os.listdir(f"{objects}/{folder}")))
            for name in names:
                if f"{folder}-{name}" not in kept:
                    _share(f"{objects}/{folder}/{name}", f"{self._folder}/{folder}-{name}")
            listing[folder] = Entry(Kind.FILE, 0, self._trees.store.put(os.fsencode("\n".join(names))))
        _flush(str(self._folder))
        return self._trees.put(listing)

    def give_back(self, listing: str, objects: Path) -> None:
        """Returns to a repository the object files that it has lost since."""
        # Git takes a pack to be ready once its index is there, so those go last.
        for folder, name in sorted(self._files(listing), key=lambda file: file[1].endswith(".idx")):
            if not os.path.exists(f"{objects}/{folder}/{name}"):
                (objects / folder).mkdir(parents=True, exist_ok=True)
                _share(f"{self._folder}/{folder}-{name}", f"{objects}/{folder}/{name}")

    def sweep(self, listings: Iterable[str]) -> None:
        parts = {part for listing in listings for part in self._trees.get(listing).items()}
        needed = {f"{folder}-{name}" for folder, entry in parts for name in self._names(entry)}
        for file in self._folder.glob("*"):
            if file.name not in needed:
                file.unlink()

    def _files(self, listing: str) -> list[tuple[str, str]]:
        return [(folder, name) for folder, e in self._trees.get(listing).items() for name in self._names(e)]

    def _names(self, entry: Entry) -> list[str]:
        return os.fsdecode(self._trees.store.get(entry.value)).splitlines()


def _share(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        partial = os.path.join(os.path.dirname(target), "tmp_nightlatch")
        shutil.copyfile(source, partial)
        _flush(partial)
        os.replace(partial, target)


def _flush(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
