"""Working out how to reverse changes to git's state while keeping later work."""

from collections.abc import Sequence

from nightlatch.undo.workspace.git_state import (
    HEAD,
    INDEX,
    OPERATION,
    REPOSITORY,
    STASH,
    SYMBOLIC,
    Index,
    commit_of_head,
    format_index,
    parse_index,
)
from nightlatch.undo.workspace.records import GIT_PREFIX, Conflict, Irreversible, Reversal, Step
from nightlatch.undo.workspace.repository import Repository
from nightlatch.undo.workspace.store import Store
from nightlatch.undo.workspace.trees import Entry, Kind, Tree

FOLLOW_HEAD = (HEAD, INDEX, OPERATION)
"""These make sense only on top of the commit that the action left checked out."""


def changed_names(before: Tree, after: Tree) -> list[str]:
    if (REPOSITORY in before) != (REPOSITORY in after):
        return [REPOSITORY]
    names = {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}
    if any(HEAD in state and state[HEAD].kind is Kind.UNSAVED for state in (before, after)):
        names &= set(FOLLOW_HEAD)  # no ref could be read, which is not the same as there being none
    return sorted(names)


def index_of(store: Store, entry: Entry | None) -> Index:
    return parse_index(store.get(entry.value)) if entry else {}


def stashes_of(entry: Entry | None) -> list[str]:
    """An "OBJECT MESSAGE" for each stash, newest first."""
    return entry.value.split("\n")[:-1] if entry else []


class GitPlanner:
    def __init__(self, store: Store, repository: Repository | None, current: Tree) -> None:
        self._store = store
        self._current = current
        self._state = dict(current)
        self._elsewhere = repository.checked_out_elsewhere() if repository else set()
        self._conflicts: dict[str, str] = {}

    def plan(self, steps: Sequence[tuple[Step, Tree, Tree]]) -> tuple[list[Reversal], list[Conflict]]:
        """Takes each step, oldest first, with git's state before and after it."""
        changes = [
            (before, after, {name for name in changed_names(before, after) if step.covers(GIT_PREFIX + name)})
            for step, before, after in steps
        ]
        already_back: set[str] = set()
        for before, _, names in changes:
            already_back |= {name for name in names if before.get(name) == self._current.get(name)}
            names -= already_back
        # A conflict leaves its name wholly alone, and what depends on it; so plan again without it.
        known = -1
        while known < len(self._conflicts):
            known = len(self._conflicts)
            self._state = dict(self._current)
            for before, after, names in reversed(changes):
                self._reverse_step(before, after, names)
        pairs = {
            n: (self._current.get(n), self._state.get(n)) for n in changed_names(self._current, self._state)
        }
        reversals = [
            Reversal(GIT_PREFIX + n, self._describe(n, *pair), True, *pair) for n, pair in pairs.items()
        ]
        return reversals, [Conflict(GIT_PREFIX + name, why) for name, why in sorted(self._conflicts.items())]

    def _reverse_step(self, before: Tree, after: Tree, names: set[str]) -> None:
        now = dict(self._state)
        head_moved = commit_of_head(now) not in (commit_of_head(before), commit_of_head(after))
        for name in sorted(names - self._conflicts.keys()):
            try:
                if head_moved and name in FOLLOW_HEAD:
                    raise Irreversible("another commit has been made or checked out since")
                wanted = self._reverse(name, before.get(name), after.get(name), now.get(name))
            except Irreversible as why:
                self._conflicts[name] = str(why)
                continue
            if wanted:
                self._state[name] = wanted
            else:
                self._state.pop(name, None)
        head = self._state.get(HEAD)
        branch = head.value.removeprefix(SYMBOLIC) if head else ""
        if branch in now and branch not in self._state and head != before.get(HEAD):
            self._conflicts[branch] = "it has been checked out since"
        elif head != now.get(HEAD) and branch in self._elsewhere:
            self._conflicts[HEAD] = f"{_label(branch)} is checked out in another worktree"
        elif head != now.get(HEAD) and commit_of_head(self._state) != commit_of_head(before):
            self._conflicts[HEAD] = f"{_label(branch)} has moved since"

    def _reverse(
        self, name: str, before: Entry | None, after: Entry | None, now: Entry | None
    ) -> Entry | None:
        if now == before:
            return now
        if name == REPOSITORY or REPOSITORY not in self._current:
            raise Irreversible("undo neither makes nor removes a repository")
        if any(entry and entry.kind is Kind.UNSAVED for entry in (before, after, now, self._current[HEAD])):
            raise Irreversible("git could not read it, so it was not saved")
        if name in self._elsewhere:
            raise Irreversible("it is checked out in another worktree")
        if now == after:
            return before
        if name == INDEX:
            return self._reverse_staging(*(index_of(self._store, entry) for entry in (before, after, now)))
        if name == STASH:
            return _reverse_stashing(stashes_of(before), stashes_of(after), stashes_of(now))
        raise Irreversible("it has moved on since" if now else "it is gone since")

    def _reverse_staging(self, before: Index, after: Index, now: Index) -> Entry:
        for path in sorted(before.keys() | after.keys()):
            if before.get(path) not in (after.get(path), now.get(path)):
                if now.get(path) != after.get(path):
                    raise Irreversible(f"{path} has been staged again since")
                now[path] = before.get(path, [])
        return Entry(Kind.FILE, 0, self._store.put(format_index(now)))

    def _describe(self, name: str, now: Entry | None, wanted: Entry | None) -> str:
        if name == INDEX:
            old, new = index_of(self._store, now), index_of(self._store, wanted)
            first, *rest = sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
            return f"restore what was staged for {first}" + (f" and {len(rest)} more" if rest else "")
        if name == STASH:
            was, back = set(stashes_of(now)), set(stashes_of(wanted))
            verbs = {"restore": back - was, "drop": was - back}
            parts = [
                f"{verb} stash {stash[:7]}" for verb, stashes in verbs.items() for stash in sorted(stashes)
            ]
            return ", ".join(parts) or "restore the order of the stashes"
        if name == OPERATION:
            return f"{'restore' if wanted else 'drop'} the merge, rebase or cherry-pick in progress"
        if now and wanted:
            return f"move {_label(name)} from {_target(now)} back to {_target(wanted)}"
        return f"{'restore' if wanted else 'delete'} {_label(name)} at {_target(wanted or now)}"


def _reverse_stashing(before: list[str], after: list[str], now: list[str]) -> Entry | None:
    later = [stash for stash in now if stash not in before and stash not in after]
    earlier = [stash for stash in before if stash in now or stash not in after]
    text = "".join(f"{stash}\n" for stash in later + earlier)
    return Entry(Kind.TEXT, 0, text) if text else None


def _label(ref: str) -> str:
    return ref.replace("refs/heads/", "branch ", 1).replace("refs/tags/", "tag ", 1)


def _target(entry: Entry | None) -> str:
    value = entry.value if entry else ""
    return _label(value.removeprefix(SYMBOLIC)) if value.startswith(SYMBOLIC) else value[:7]
