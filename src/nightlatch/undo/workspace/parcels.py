"""Restore points that travel. A parcel holds what one point needs beyond those that went before it."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from nightlatch.model.errors import NightlatchError
from nightlatch.undo.workspace.file_writer import write_files
from nightlatch.undo.workspace.git_plan import changed_names
from nightlatch.undo.workspace.git_writer import write_git
from nightlatch.undo.workspace.points import RestorePoints
from nightlatch.undo.workspace.records import Reversal
from nightlatch.undo.workspace.repository import Repository
from nightlatch.undo.workspace.trees import Entry, Kind

_CONTENT, _OBJECTS = "content", "git-objects"


class Label(NamedTuple):
    point: str
    git_objects: str
    """The digest of the list of git's object files."""


class PortablePoints(RestorePoints):
    """Of a repository. The objects that it had at the first point have to get there some other way."""

    def pack(self, point: str, sent: Sequence[Label], limit: int) -> tuple[Label, bytes]:
        with self._session("pack a restore point"):
            label = Label(point, self._open(point).git_objects or "")
            parcel = io.BytesIO()
            with zipfile.ZipFile(parcel, "w") as archive:
                for name, data in self._news(label, sent):
                    archive.writestr(zipfile.ZipInfo(name), data)
                    if parcel.tell() > limit:
                        raise NightlatchError(f"The checkpoint is over the limit of {limit >> 20} MiB.")
            return label, parcel.getvalue()

    def unpack(self, label: Label, parcel: bytes) -> None:
        with self._session("unpack a restore point"), zipfile.ZipFile(io.BytesIO(parcel)) as archive:
            vault = self._store.folder / _OBJECTS
            vault.mkdir(exist_ok=True)
            for name in archive.namelist():
                if name.startswith(_CONTENT):
                    self._store.put(archive.read(name))
                elif not (file := vault / Path(name).name).exists():
                    file.write_bytes(archive.read(name))
            row = (label.point, label.git_objects or None)
            self._store.db.execute("INSERT OR IGNORE INTO points VALUES (?, strftime('%s'), ?)", row)

    def go_to(self, point: str) -> None:
        """Makes a fresh checkout what it was at the point, but for files that were too large to save."""
        with self._session("restore a checkpoint"):
            now, wanted = self._open(self._take().id), self._open(point)
            differences = self._trees.differences(now.files, wanted.files)
            write_files(
                self._trees, self._workspace, now.files, [d for d in differences if _is_saved(d.after)]
            )
            repository = Repository.find(self._workspace)
            if repository and wanted.git_objects:
                self._vault.give_back(wanted.git_objects, repository.common / "objects")
                names = (n for n in changed_names(now.git, wanted.git) if _is_saved(wanted.git.get(n)))
                steps = [Reversal(name, "", True, now.git.get(name), wanted.git.get(name)) for name in names]
                write_git(self._trees, repository, steps)

    def _news(self, label: Label, sent: Sequence[Label]) -> Iterator[tuple[str, bytes]]:
        walked: set[str] = set()
        known: set[str] = set()
        needed: set[str] = set()
        for labels, found in ((sent, known), ((label,), needed)):
            for root in filter(None, (digest for each in labels for digest in each)):
                self._trees.mark(root, walked, found)
        for digest in sorted(needed - known):
            yield f"{_CONTENT}/{digest}", self._store.get(digest)
        if sent and label.git_objects:
            listings = {each.git_objects for each in sent if each.git_objects}
            there = {file for listing in listings for file in self._vault._files(listing)}
            for name in sorted(map("-".join, set(self._vault._files(label.git_objects)) - there)):
                yield f"{_OBJECTS}/{name}", (self._store.folder / _OBJECTS / name).read_bytes()


def _is_saved(entry: Entry | None) -> bool:
    return entry is None or entry.kind is not Kind.UNSAVED
