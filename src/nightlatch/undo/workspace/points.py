"""The restore points of one workspace.

A point is a stored tree with two branches, the files and git's state, and its id is that tree's digest.
"""

import os
import sqlite3
import time
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.model.places import state_folder
from nightlatch.undo.workspace.diffs import unified, what_happened
from nightlatch.undo.workspace.file_plan import FilePlanner
from nightlatch.undo.workspace.file_writer import write_files
from nightlatch.undo.workspace.git_plan import GitPlanner, changed_names
from nightlatch.undo.workspace.git_state import GitReader
from nightlatch.undo.workspace.git_writer import refuse_if_busy, write_git
from nightlatch.undo.workspace.records import GIT_PREFIX, Change, Plan, Point, Step
from nightlatch.undo.workspace.repository import Repository
from nightlatch.undo.workspace.scanner import Listing, Scan
from nightlatch.undo.workspace.store import Store
from nightlatch.undo.workspace.trees import ROOT, Difference, Entry, Kind, Tree, Trees, join
from nightlatch.undo.workspace.vault import Vault


class Saved(NamedTuple):
    files: Entry
    git: Tree
    git_objects: str | None


class RestorePoints:
    """Safe to share between threads, and to open from several processes at once."""

    def __init__(self, store: Path, workspace: Path, *, max_file_bytes: int) -> None:
        self._workspace = workspace.resolve()
        self._max_file_bytes = max_file_bytes
        self._store = Store(store.resolve())
        self._trees = Trees(self._store)
        self._git = GitReader(self._trees)
        self._vault = Vault(self._trees)
        self._own_folders = {
            os.path.relpath(f, self._workspace) for f in (self._store.folder, state_folder())
        }
        self._listing = Listing()
        self._generation = 0

    @property
    def folder(self) -> Path:
        return self._workspace

    @property
    def max_file_bytes(self) -> int:
        return self._max_file_bytes

    def take(self) -> Point:
        """Saves the workspace as it is now. The point is on disk when this returns."""
        with self._session("take a restore point"):
            return self._take()

    def has(self, point: str) -> bool:
        with self._session("read the restore points"):
            return bool(self._store.db.execute("SELECT 1 FROM points WHERE id = ?", (point,)).fetchone())

    def changes(self, before: str, after: str) -> list[Change]:
        with self._session("compare restore points"):
            old, new = self._open(before), self._open(after)
            files = [Change(d.path, what_happened(d)) for d in self._trees.differences(old.files, new.files)]
            return files + _git_changes(old.git, new.git)

    def diff(self, before: str, after: str) -> str:
        """A unified diff for people. It holds the files' own text, control characters included."""
        with self._session("compare restore points"):
            old, new = self._open(before), self._open(after)
            lines = [
                line
                for d in self._trees.differences(old.files, new.files)
                for line in unified(self._store, d)
            ]
            return "".join(lines + [f"{c.name} {c.what}\n" for c in _git_changes(old.git, new.git)])

    def read(self, point: str, path: str) -> bytes | None:
        """A file's bytes at a point, or None if no regular file was saved at that path."""
        with self._session("read a restore point"):
            entry = self._trees.find(self._open(point).files, os.path.normpath(path))
            return self._store.get(entry.value) if entry and entry.kind is Kind.FILE else None

    def export(self, point: str, folder: Path) -> None:
        """Writes a point's saved files, without the top repository, to a new or empty folder."""
        with self._session(f"copy a restore point to {folder}"):
            everything = self._trees.differences(None, self._open(point).files)
            edits = [d for d in everything if d.path != ROOT and d.after and d.after.kind is not Kind.UNSAVED]
            folder.mkdir(parents=True, exist_ok=True)
            if any(folder.iterdir()):
                raise NightlatchError(f"Cannot copy a restore point to {folder}: it is not empty.")
            write_files(self._trees, folder.resolve(), None, edits)

    def plan(self, steps: Sequence[Step]) -> Plan:
        """What reversing these actions, given oldest first, would do. Nothing in the workspace changes."""
        with self._session("plan the undo"):
            return self._plan(tuple(steps))

    def apply(self, plan: Plan) -> Point:
        """Carries out a plan's reversals, and returns the point after them."""
        with self._session(f"finish the undo (the workspace before it is saved as {plan.current[:12]})"):
            fresh = self._plan(plan.steps)
            still_valid = set(fresh.reversals)
            if moved := [reversal.name for reversal in plan.reversals if reversal not in still_valid]:
                raise Refusal(f"Nothing was undone: {', '.join(moved[:5])} changed since the preview.")
            self._store.checkpoint()
            in_git = [reversal for reversal in plan.reversals if reversal.is_git]
            repository = Repository.find(self._workspace) if in_git else None
            if repository:
                refuse_if_busy(repository, in_git)
                for listing in filter(None, {self._open(step.before).git_objects for step in plan.steps}):
                    self._vault.give_back(listing, repository.common / "objects")
            edits = [Difference(r.name, r.now, r.wanted) for r in plan.reversals if not r.is_git]
            write_files(self._trees, self._workspace, self._open(fresh.current).files, edits)
            if repository:
                write_git(self._trees, repository, in_git)
            return self._take()

    def retain(self, keep: Collection[str], *, before: float) -> None:
        """Drops the points that are not in `keep` and were last taken before that time."""
        with self._session("drop old restore points"):
            db, kept = self._store.db, set(keep)
            old = db.execute("SELECT id FROM points WHERE taken < ?", (before,)).fetchall()
            if not db.executemany(
                "DELETE FROM points WHERE id = ?", [r for r in old if r[0] not in kept]
            ).rowcount:
                return
            db.execute("DELETE FROM seen WHERE folder = x''")  # git's answers name content that may go
            rows = db.execute("SELECT id, git_objects FROM points").fetchall()
            listings = {listing for _, listing in rows if listing}
            walked: set[str] = set()
            live: set[str] = set()
            for root in listings.union(point for point, _ in rows):
                self._trees.mark(root, walked, live)
            if latest := self._store.note("latest"):  # the next point needs its folders, but not its files
                self._trees.mark(latest, walked, set())
            self._store.sweep(live | walked)
            self._vault.sweep(listings)

    def size(self) -> int:
        """The bytes of disk that the store alone holds; objects still shared with the repository are free."""
        with self._session("measure the restore points"):
            statuses = (path.lstat() for path in self._store.folder.rglob("*") if path.is_file())
            return sum(status.st_size for status in statuses if status.st_nlink == 1)

    @contextmanager
    def _session(self, job: str) -> Iterator[None]:
        try:
            with self._store.session():
                yield
                self._trees.trim()
        except (OSError, sqlite3.Error, zlib.error) as error:
            raise NightlatchError(f"Could not {job}: {error}") from error

    def _take(self) -> Point:
        if self._generation != self._store.generation:
            self._listing, self._generation = Listing(), self._store.generation
        latest = self._store.note("latest")
        previous = self._trees.get(latest) if latest else {}
        repository = Repository.find(self._workspace)
        git = self._git.read(repository) if repository else {}
        top = repository.top if repository else self._workspace
        inside = str(self._workspace.relative_to(top))
        scan = Scan(
            self._trees,
            str(self._workspace),
            self._max_file_bytes,
            excluded=self._own_folders | {".git"},
            tracked=lambda folder: self._git.tracked_in(git, join(inside, folder)),
            previous=previous.get("files"),
        )
        root = {"files": scan.run(self._listing), "git": Entry(Kind.FOLDER, 0, self._trees.put(git))}
        point = self._trees.put(root)
        objects = None
        if repository:
            unchanged = latest if previous.get("git") == root["git"] else None
            row = self._store.db.execute(
                "SELECT git_objects FROM points WHERE id = ?", (unchanged,)
            ).fetchone()
            objects = row[0] if row else self._vault.keep(repository.common / "objects")
        self._store.db.execute("REPLACE INTO points VALUES (?, ?, ?)", (point, time.time(), objects))
        self._store.set_note("latest", point)
        unread = [GIT_PREFIX + name for name, entry in git.items() if entry.kind is Kind.UNSAVED]
        return Point(point, tuple(sorted(scan.unsaved) + unread))

    def _open(self, point: str) -> Saved:
        row = self._store.db.execute("SELECT git_objects FROM points WHERE id = ?", (point,)).fetchone()
        if row is None:
            raise Refusal(
                f"The restore point {point[:12]} has expired, or was never taken in this workspace."
            )
        root = self._trees.get(point)
        return Saved(root["files"], self._trees.children(root["git"]), row[0])

    def _plan(self, steps: tuple[Step, ...]) -> Plan:
        opened = [(step, self._open(step.before), self._open(step.after)) for step in steps]
        current = self._take().id
        now = self._open(current)
        file_reversals, file_conflicts = FilePlanner(self._trees, self._workspace, now.files).plan(
            [(step, before.files, after.files) for step, before, after in opened]
        )
        git_reversals, git_conflicts = GitPlanner(
            self._store, Repository.find(self._workspace), now.git
        ).plan([(step, before.git, after.git) for step, before, after in opened])
        return Plan(current, (*file_reversals, *git_reversals), (*file_conflicts, *git_conflicts), steps)


def _git_changes(before: Tree, after: Tree) -> list[Change]:
    differences = (
        Difference(name, before.get(name), after.get(name)) for name in changed_names(before, after)
    )
    return [Change(GIT_PREFIX + d.path, what_happened(d, is_git=True), is_git=True) for d in differences]
