"""Saving a workspace's files. An unchanged file costs one `lstat`, and no other work of its own."""

import os
import stat
import time
from collections.abc import Callable, Set
from contextlib import suppress
from dataclasses import dataclass, field

from nightlatch.model.places import PLACEHOLDER_DATE, is_regenerable
from nightlatch.undo.workspace.reading import LOGS, SIDECARS, Unsavable, has_log, read_database, read_file
from nightlatch.undo.workspace.stamps import Stamp, is_settled, remember, seen_in, stamp_all, stamp_of
from nightlatch.undo.workspace.trees import MISSING, ROOT, Entry, Kind, Trees, join

MAX_DEPTH = 200

Tracked = Callable[[str], Set[str]]
"""The names that git tracks in a folder of the workspace."""


@dataclass
class Listing:
    """What the last scan found in one folder."""

    stamp: Stamp | None = None
    names: list[str] = field(default_factory=list)
    regenerable: bool = False
    stamps: dict[str, Stamp] = field(default_factory=dict)
    """Only of the files and links whose entry holds for as long as their stamp does."""
    entries: dict[str, Entry] = field(default_factory=dict)
    digest: str = ""
    below: dict[str, "Listing"] = field(default_factory=dict)


@dataclass
class Scan:
    """One pass over the workspace."""

    trees: Trees
    workspace: str
    max_file_bytes: int
    excluded: Set[str]
    tracked: Tracked
    previous: Entry | None
    """The workspace as it was last saved."""
    unsaved: list[str] = field(default_factory=list)
    started: int = field(default_factory=time.time_ns)

    def run(self, listing: Listing) -> Entry:
        """Saves the workspace, and brings `listing` up to date for the next pass."""
        return self._folder(ROOT, os.stat(self.workspace), listing, partial=False)

    def _folder(self, path: str, status: os.stat_result, listing: Listing, partial: bool) -> Entry:
        location = self._locate(path)
        if listing.stamp != stamp_of(status):
            listing.regenerable = path != ROOT and is_regenerable(location)
        partial = partial or (listing.regenerable and not self._held_sources(path))
        if partial:
            listing.stamp = None
            listing.names = list(self.tracked(path) | self.trees.children(self._earlier(path)).keys())
        elif listing.stamp != stamp_of(status):
            listing.names = [name for name in os.listdir(location) if join(path, name) not in self.excluded]
            listing.stamp = stamp_of(status) if is_settled(status, self.started) else None
        self._refresh(path, listing, _changed_in(location, listing), partial)
        return Entry(
            Kind.REGENERABLE if partial else Kind.FOLDER, stat.S_IMODE(status.st_mode), listing.digest
        )

    def _refresh(
        self, path: str, listing: Listing, changed: dict[str, os.stat_result | None], partial: bool
    ) -> None:
        entries = listing.entries
        found: dict[str, Entry | None] = dict.fromkeys(entries.keys() - listing.names)
        found |= self._live_databases(path, listing)
        seen = seen_in(self.trees.store, path) if not listing.digest else {}
        for name in found:
            listing.stamps.pop(name, None)
        for name, status in changed.items():
            if name not in found:
                listing.stamps.pop(name, None)
                entry = status and self._entry(path, name, status, listing, partial, seen.get(name))
                found[name] = entry or (MISSING if partial else None)
        for name, entry in found.items():
            if entries.get(name) != entry:
                listing.digest = ""
            if entry is None:
                entries.pop(name, None)
                listing.below.pop(name, None)
            else:
                entries[name] = entry
        listing.digest = listing.digest or self.trees.put(entries)

    def _entry(
        self,
        folder: str,
        name: str,
        status: os.stat_result,
        listing: Listing,
        partial: bool,
        seen: tuple[str, str] | None,
    ) -> Entry | None:
        path = join(folder, name)
        try:
            if status.st_mtime == PLACEHOLDER_DATE and _is_empty(self._locate(path), status):
                return None
            if stat.S_ISDIR(status.st_mode):
                if path.count("/") >= MAX_DEPTH:
                    raise Unsavable
                return self._folder(path, status, listing.below.setdefault(name, Listing()), partial)
            if stat.S_ISLNK(status.st_mode):
                entry = Entry(Kind.LINK, 0, os.readlink(self._locate(path)))
            elif stat.S_ISREG(status.st_mode):
                entry = Entry(Kind.FILE, stat.S_IMODE(status.st_mode), self._save(folder, name, status, seen))
            else:
                return None  # sockets, FIFOs and devices hold nothing
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (Unsavable, OSError):
            return self._unsaved(path, status)
        if is_settled(status, self.started):
            listing.stamps[name] = stamp_of(status)
        return entry

    def _save(self, folder: str, name: str, status: os.stat_result, seen: tuple[str, str] | None) -> str:
        stamp = str(stamp_of(status))
        if seen and seen[0] == stamp:
            return seen[1]
        digest = self.trees.store.put(read_file(self._locate(join(folder, name)), self.max_file_bytes))
        if is_settled(status, self.started):
            remember(self.trees.store, folder, name, stamp, digest)
        return digest

    def _live_databases(self, folder: str, listing: Listing) -> dict[str, Entry | None]:
        """Each database that has a log beside it, as one whole file; its side files then count as absent."""
        found: dict[str, Entry | None] = {}
        for name in {name.rpartition("-")[0] for name in listing.names if name.endswith(LOGS)}:
            path = join(folder, name)
            with suppress(OSError):
                status = os.lstat(self._locate(path))
                if has_log(self._locate(path)) and (entry := self._database(path, status)):
                    found |= {name: entry, **{name + suffix: None for suffix in SIDECARS}}
        return found

    def _database(self, path: str, status: os.stat_result) -> Entry | None:
        store, location = self.trees.store, self._locate(path)
        stamp = stamp_all([location + suffix for suffix in ("", *LOGS)])
        known, digest = seen_in(store, location).get("", ("", ""))
        if stamp != known:
            try:
                data = read_database(location, self.max_file_bytes)
            except Unsavable:
                return self._unsaved(path, status)
            if data is None:
                return None
            digest = store.put(data)
            remember(store, location, "", stamp or "", digest)
        return Entry(Kind.FILE, stat.S_IMODE(status.st_mode), digest)

    def _unsaved(self, path: str, status: os.stat_result) -> Entry:
        self.unsaved.append(path)
        identity = "" if stat.S_ISDIR(status.st_mode) else f"{status.st_size} {status.st_mtime_ns}"
        return Entry(Kind.UNSAVED, stat.S_IMODE(status.st_mode), identity)

    def _held_sources(self, path: str) -> bool:
        """Whether a folder was saved whole so far. A marker file dropped into it does not end that."""
        earlier, note = self._earlier(path), f"sources {path!a}"
        if earlier and earlier.kind is Kind.FOLDER and self.trees.children(earlier):
            self.trees.store.set_note(note, "kept")  # for when the folder is deleted, and then restored
        return self.trees.store.note(note) is not None

    def _earlier(self, path: str) -> Entry | None:
        return self.trees.find(self.previous, path)

    def _locate(self, path: str) -> str:
        return self.workspace if path == ROOT else f"{self.workspace}/{path}"


def _is_empty(location: str, status: os.stat_result) -> bool:
    return not (os.listdir(location) if stat.S_ISDIR(status.st_mode) else status.st_size)


def _changed_in(location: str, listing: Listing) -> dict[str, os.stat_result | None]:
    """The status of each name that needs a closer look, or None if it is gone. This is the hot loop."""
    changed: dict[str, os.stat_result | None] = {}
    known, lstat = listing.stamps.get, os.lstat
    folder = os.open(location, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        for name in listing.names:
            try:
                status = lstat(name, dir_fd=folder)
            except FileNotFoundError:
                changed[name] = None
                continue
            if stamp_of(status) != known(name):
                changed[name] = status
    finally:
        os.close(folder)
    return changed
