"""Folders as stored trees. Equal folders have equal digests, so comparing costs only what differs."""

import os
from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import NamedTuple

from nightlatch.undo.workspace.store import Store, digest_of

ROOT = "."
MAX_CACHED_ENTRIES = 50_000


class Kind(StrEnum):
    FILE = "f"
    FOLDER = "d"
    REGENERABLE = "r"  # a folder of which only the tracked files are saved
    LINK = "l"
    UNSAVED = "u"
    MISSING = "m"  # in a regenerable folder, a name that is known to be absent
    TEXT = "t"  # a short value of git's, such as where a branch points


class Entry(NamedTuple):
    kind: Kind
    mode: int = 0
    value: str = ""
    """The digest of a file or folder, a link's target, or what tells one unsaved file from another."""

    @property
    def is_folder(self) -> bool:
        return self.kind in (Kind.FOLDER, Kind.REGENERABLE)


class Difference(NamedTuple):
    path: str
    before: Entry | None
    after: Entry | None


Tree = Mapping[str, Entry]
EMPTY = digest_of(b"")
MISSING = Entry(Kind.MISSING)
HOLLOW = (Kind.REGENERABLE, EMPTY)


def join(folder: str, name: str) -> str:
    return name if folder == ROOT else f"{folder}/{name}"


def parent_of(path: str) -> str:
    return os.path.dirname(path) or ROOT


def is_folder(entry: Entry | None) -> bool:
    return entry is not None and entry.is_folder


def shallow(entry: Entry | None) -> Entry | None:
    """An entry without what a folder holds, since each child is compared by itself."""
    return Entry(Kind.FOLDER, entry.mode) if entry and entry.is_folder else entry


def _is_unlisted(entry: Entry | None) -> bool:
    """Whether this is a folder that could not be listed, so that nothing is known of what it holds."""
    return entry is not None and entry.kind is Kind.UNSAVED and not entry.value


class Trees:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._cache: dict[str, Tree] = {}

    def put(self, tree: Tree) -> str:
        text = "".join([f"{name}\0{e[0]}\0{e[1]:o}\0{e[2]}\0" for name, e in sorted(tree.items())])
        digest = self.store.put(os.fsencode(text))
        self._cache[digest] = dict(tree)
        return digest

    def get(self, digest: str) -> Tree:
        if digest not in self._cache:
            self._cache[digest] = self._load(digest)
        return self._cache[digest]

    def trim(self) -> None:
        """Bounds the memory that stays in use between jobs."""
        if sum(map(len, self._cache.values())) > MAX_CACHED_ENTRIES:
            self._cache.clear()

    def _load(self, digest: str) -> Tree:
        fields = os.fsdecode(self.store.get(digest)).split("\0")[:-1]
        rows = zip(fields[::4], fields[1::4], fields[2::4], fields[3::4], strict=True)
        return {name: Entry(Kind(kind), int(mode, 8), value) for name, kind, mode, value in rows}

    def children(self, entry: Entry | None) -> Tree:
        return self.get(entry.value) if entry and entry.is_folder else {}

    def find(self, root: Entry | None, path: str) -> Entry | None:
        for name in path.split("/") if path != ROOT else ():
            root = self.children(root).get(name)
        return None if root == MISSING else root

    def differences(self, old: Entry | None, new: Entry | None, path: str = ROOT) -> Iterator[Difference]:
        """Every path that differs, parents first."""
        old, new = (None if entry == MISSING else entry for entry in (old, new))
        if old == new:
            return
        if _is_unlisted(old) or (_is_unlisted(new) and is_folder(old)):
            yield Difference(path, shallow(old), shallow(new))
            return
        if not (is_folder(old) and is_folder(new)):
            old, new = (None if e and (e.kind, e.value) == HOLLOW else e for e in (old, new))
        if shallow(old) != shallow(new):
            yield Difference(path, shallow(old), shallow(new))
        was, now = self.children(old), self.children(new)
        # What shows up in a regenerable folder may have been there all along, unsaved.
        partial = old is not None and old.kind is Kind.REGENERABLE
        names = was.keys() if partial else was.keys() | now.keys()
        for name in sorted(name for name in names if was.get(name) != now.get(name)):
            yield from self.differences(was.get(name), now.get(name), join(path, name))

    def mark(self, digest: str, walked: set[str], live: set[str]) -> None:
        """Adds to `live` all the content that a tree needs."""
        if digest not in walked:
            walked.add(digest)
            live.add(digest)
            for entry in self._load(digest).values():
                if entry.is_folder:
                    self.mark(entry.value, walked, live)
                elif entry.kind is Kind.FILE:
                    live.add(entry.value)
