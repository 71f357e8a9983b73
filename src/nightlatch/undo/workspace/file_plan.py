"""Working out how to reverse changes to files while keeping later work."""

import os
import stat
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from nightlatch.undo.workspace.reading import SIDECARS, open_databases
from nightlatch.undo.workspace.records import Conflict, Irreversible, Reversal, Step
from nightlatch.undo.workspace.repository import run_git
from nightlatch.undo.workspace.trees import (
    ROOT,
    Difference,
    Entry,
    Kind,
    Trees,
    is_folder,
    join,
    parent_of,
    shallow,
)


class FilePlanner:
    def __init__(self, trees: Trees, workspace: Path, current: Entry) -> None:
        self._trees = trees
        self._workspace = workspace
        self._current = current
        self._wanted: dict[str, Entry | None] = {}
        self._conflicts: dict[str, str] = {}
        self._spare_parents: dict[str, Entry | None] = {}
        self._listings: dict[str, set[str]] = {}

    def plan(self, steps: Iterable[tuple[Step, Entry, Entry]]) -> tuple[list[Reversal], list[Conflict]]:
        """Takes each step, oldest first, with the workspace before and after it."""
        histories: dict[str, list[Difference]] = defaultdict(list)
        for step, before, after in steps:
            for difference in self._trees.differences(before, after):
                if not step.covers(difference.path):
                    continue
                histories[difference.path].append(difference)
                if step.only is not None and difference.before:
                    self._note_parents(difference.path, before)
        for path, history in histories.items():
            try:
                if (wanted := self._rewind(self._now(path), history)) != self._now(path):
                    self._wanted[path] = wanted
            except Irreversible as why:
                if not self._is_undone(self._now(path), history):
                    self._conflicts[path] = str(why)
        self._spare_open_databases()
        for path in sorted(self._wanted, reverse=True):
            self._check_removal(path)
        for path in sorted(self._wanted):
            self._check_room(path)
        reversals = [
            Reversal(path, _describe(path, self._now(path), wanted), False, self._now(path), wanted)
            for path, wanted in sorted(self._wanted.items())
        ]
        return reversals, [Conflict(path, why) for path, why in sorted(self._conflicts.items())]

    def _rewind(self, now: Entry | None, history: list[Difference]) -> Entry | None:
        already_back = next((at for at, change in enumerate(history) if change.before == now), len(history))
        pending = history[:already_back]
        while pending:
            _, before, after = pending.pop()
            # Back-to-back changes count as one, so that what lay between them need not have been saved.
            while now == after and pending and pending[-1].after == before:
                before = pending.pop().before
            now = self._reverse(before, after, now)
        return now

    def _is_undone(self, now: Entry | None, history: list[Difference]) -> bool:
        """Whether a file with later edits is already rid of these changes: they replay on it, and rewind."""
        try:
            replayed = now
            for _, before, after in history:
                replayed = self._reverse(after, before, replayed)
            return self._rewind(replayed, history) == now
        except Irreversible:
            return False

    def _reverse(self, before: Entry | None, after: Entry | None, now: Entry | None) -> Entry | None:
        if now == before or (is_folder(before) and is_folder(now) and not is_folder(after)):
            return now
        if before and now and now == after and _only_mode_is_known(before, now):
            return now._replace(mode=before.mode)
        if before and before.kind is Kind.UNSAVED:
            raise Irreversible("it was too large or unreadable, so it was not saved")
        if now and now.kind is Kind.UNSAVED:
            raise Irreversible("it is too large or unreadable to save, so it is left as it is")
        if now == after:
            return before
        if before and after and now and before.kind is after.kind is now.kind is Kind.FILE:
            return self._merge(before, after, now)
        raise Irreversible("it has changed since" if now else "it has been deleted since")

    def _merge(self, before: Entry, after: Entry, now: Entry) -> Entry:
        if before.mode != after.mode and now.mode not in (before.mode, after.mode):
            raise Irreversible("its mode has changed since")
        mode = before.mode if now.mode == after.mode else now.mode
        if before.value in (after.value, now.value):
            return now._replace(mode=mode)
        if now.value == after.value:
            return before._replace(mode=mode)
        store = self._trees.store
        with tempfile.TemporaryDirectory() as folder:
            versions = {f"{folder}/now": now, f"{folder}/after": after, f"{folder}/before": before}
            for file, entry in versions.items():
                Path(file).write_bytes(store.get(entry.value))
            merged = run_git(f"--git-dir={folder}", "merge-file", "--stdout", *versions, cwd=self._workspace)
        if merged.returncode:
            raise Irreversible("it has been edited since, and the edits cannot be told apart")
        return Entry(Kind.FILE, mode, store.put(merged.stdout))

    def _spare_open_databases(self) -> None:
        files = {
            f"{self._workspace}/{path}": path
            for path in self._wanted
            if (now := self._now(path)) and now.kind is Kind.FILE
        }
        for location, process in open_databases(list(files)).items():
            self._give_up(files[location], f"it is a database that process {process} has open")

    def _check_removal(self, path: str) -> None:
        """A folder can go only if all that is in it goes."""
        if not is_folder(self._now(path)) or is_folder(self._wanted[path]):
            return
        for name in sorted(self._on_disk(path)):
            child = join(path, name)
            saved = self._now(child)
            if saved is None and name.endswith(SIDECARS):
                child = child.rpartition("-")[0]  # it was saved as part of its database, and goes with it
            if child not in self._wanted or self._wanted[child] is not None:
                self._give_up(path, f"it holds {name}, which is later work or was not saved")
                return

    def _check_room(self, path: str) -> None:
        """Something can come back only into a real folder, and only where nothing unsaved lies."""
        if path == ROOT or self._now(path) is not None:
            return
        parent = parent_of(path)
        if parent in self._spare_parents and self._now(parent) is None and parent not in self._wanted:
            self._wanted[parent] = self._spare_parents.pop(parent)
            self._check_room(parent)
        if not is_folder(self._wanted.get(parent, self._now(parent))):
            self._give_up(path, f"{parent} is no longer a folder")
        elif is_folder(self._now(parent)) and os.path.basename(path) in self._on_disk(parent):
            self._give_up(path, "something that was not saved is in its place")

    def _note_parents(self, path: str, before: Entry) -> None:
        """A file that is asked for by name brings back the folders that it needs."""
        while (path := parent_of(path)) != ROOT:
            self._spare_parents.setdefault(path, shallow(self._trees.find(before, path)))

    def _give_up(self, path: str, why: str) -> None:
        del self._wanted[path]
        self._conflicts[path] = why

    def _now(self, path: str) -> Entry | None:
        return shallow(self._trees.find(self._current, path))

    def _on_disk(self, folder: str) -> set[str]:
        if folder not in self._listings:
            self._listings[folder] = set(os.listdir(self._workspace / folder))
        return self._listings[folder]


def _only_mode_is_known(before: Entry, now: Entry) -> bool:
    """Whether the change was a `chmod` of something unsaved, or one that made it unreadable."""
    if now.kind is not Kind.UNSAVED or before.kind is Kind.LINK or before.mode == now.mode:
        return False
    needed = stat.S_IRUSR | (stat.S_IXUSR if before.is_folder else 0)
    return before.value == now.value if before.kind is Kind.UNSAVED else now.mode & needed != needed


def _describe(path: str, now: Entry | None, wanted: Entry | None) -> str:
    if wanted is None:
        return f"remove the folder {path}" if is_folder(now) else f"remove {path}"
    if now and now._replace(mode=wanted.mode) == wanted:
        return f"change the mode of {path} from {now.mode:o} back to {wanted.mode:o}"
    return f"restore the folder {path}" if wanted.is_folder else f"restore {path}"
