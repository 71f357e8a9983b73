"""The folder that a task changes, with restore points of its own, which outlast those of single calls."""

import os
import time
from collections.abc import Collection, Sequence
from math import inf
from pathlib import Path

from nightlatch.guard.databases import production_files
from nightlatch.guard.gate import Gate
from nightlatch.guard.memory import RunMemory
from nightlatch.model.errors import Unavailable
from nightlatch.runs.journal import Journal
from nightlatch.runs.leases import reason_to_let_go
from nightlatch.runs.locks import BEAT_SECONDS, Lock
from nightlatch.runs.state import Shift
from nightlatch.runs.task_file import Orders
from nightlatch.runs.worktrees import BRANCHES, Worktree
from nightlatch.scoring import matches
from nightlatch.scoring.gatekeeper import Gatekeeper
from nightlatch.undo.workspace import Conflict, RestorePoints, Step
from nightlatch.undo.workspace.repository import Repository, run_git

_LITTER = (".coverage", ".coverage.*", ".DS_Store", "*.pyc", "*.egg-info/", ".hypothesis/")
_DYING_SECONDS = 4 * BEAT_SECONDS
"""How long after the runner's last beat its agent may still have written."""


def store_of(gate: Gate, folder: Path) -> Path:
    return gate.ledger.chain.state / "task-points" / gate.ledger.fingerprint(str(folder))[:16]


def points_of(gate: Gate, folder: Path) -> RestorePoints:
    largest = gate.policies.in_force().policy.restore_points.max_file_bytes
    return RestorePoints(store_of(gate, folder), folder, max_file_bytes=largest)


class Site:
    checkpoint_seconds = inf
    """How often a point is taken while an agent works."""

    def __init__(self, gate: Gate, run: str, orders: Orders, base: str, *, confined: bool = False) -> None:
        """`base` is the commit that the run's worktree starts from, and empty for work in the workspace."""
        worktree = Worktree(gate.workspace, run, base) if base else None
        self._gate, self._ledger, self._orders = gate, gate.ledger, orders
        self._memory = RunMemory(gate.ledger, run)
        self.worktree = worktree
        self.folder = worktree.folder if worktree else gate.workspace
        self.points = points_of(gate, self.folder)
        self.keeper = Gatekeeper(
            orders.task,
            self.points,
            self.folder,
            env=os.environ,
            terms=gate.policies.in_force().policy.confinement if confined else None,
            should_stop=self._ends_the_checks,
            task_folder=orders.path.parent,
            project=gate.workspace,
        )

    @classmethod
    def of(cls, gate: Gate, journal: Journal, *, confined: bool = False) -> "Site":
        return cls(gate, journal.run, journal.orders, journal.start.body["base"], confined=confined)

    def stopped(self) -> str:
        """Why no work may be done here for now, if anything says so."""
        standing = self._memory.standing()
        return standing.stopped or standing.frozen or reason_to_let_go(self._ledger)

    def take(self) -> str:
        return self.points.take().id

    def changed_since(self, point: str) -> list[str]:
        """Commits and caches do not count."""
        now = self.take()
        changed = () if now == point else self.keeper.changed_files(point, now)
        return [path for path in changed if not matches(path, _LITTER)]

    def work_of(self, shifts: Sequence[Shift]) -> list[str]:
        """The files that these shifts left changed, without what tools leave lying about."""
        if not shifts:
            return []
        first, last = shifts[0].before, shifts[-1].after
        touched = {
            change.name for shift in shifts for change in self.points.changes(shift.before, shift.after)
        }
        changed = [path for path in self.keeper.changed_files(first, last) if path in touched]
        if any(Path(path).name == ".gitignore" and not matches(path, _LITTER) for path in changed):
            ignored: set[str] = set()  # the agent would be choosing what goes unseen
        else:
            ignored = self._ignored(changed)
        is_new = {path for path in ignored if self.points.read(first, path) is None}
        return [path for path in changed if path not in is_new and not matches(path, _LITTER)]

    def roll_back(self, shifts: Sequence[Shift], only: Collection[str] | None = None) -> tuple[Conflict, ...]:
        """Reverses these shifts, and keeps whatever others have changed since. Safe to repeat."""
        wanted = None if only is None else frozenset(only)
        steps = [Step(shift.before, shift.after, self._not_ours(shift), wanted) for shift in shifts]
        plan = self.points.plan(steps)
        if plan.reversals:
            self.points.apply(plan)
        return plan.conflicts

    def live_data_in(self, shifts: Sequence[Shift]) -> list[str]:
        """The production files that changed. Nothing tells the agent's writes from the application's."""
        entries = self._gate.policies.in_force().policy.databases
        files = production_files(entries, self._gate.workspace, str(self.folder))
        changes = (self.points.changes(shift.before, shift.after) for shift in shifts if files)
        changed = {change.name.removesuffix("-wal") for found in changes for change in found}
        return sorted(files & changed)

    def drop_ignored(self, origin: str) -> None:
        """A branch will not hold what git ignores, so in a worktree the gate must not lean on it."""
        if self.worktree:
            changed = self.keeper.changed_files(origin, self.take())
            for path in self._ignored([path for path in changed if os.path.lexists(self.folder / path)]):
                (self.folder / path).unlink()

    def deliver(self, message: str) -> dict[str, object]:
        """Puts verified work where the person gets it, and returns what is to be recorded of that."""
        if not self.worktree:
            return {}
        self.worktree.commit(message)
        return {"commit": self.worktree.tip()}

    def clear_away(self) -> None:
        if self.worktree:
            self.worktree.close()

    def aftermath(self, point: str) -> tuple[float, tuple[str, ...]]:
        """When a runner that was cut off died, and what a person has written since then."""
        died = Lock(self._ledger, self._orders.path).last_beat() + _DYING_SECONDS
        return died, self._written_after(point, died)

    def _ends_the_checks(self) -> str:
        """Checks change nothing, so they go on while a team's database restarts."""
        try:
            return self.stopped()
        except Unavailable:
            if self._ledger.chain.url:
                return ""
            raise

    def _written_after(self, point: str, moment: float) -> tuple[str, ...]:
        names = (change.name for change in self.points.changes(point, self.take()) if not change.is_git)
        return tuple(
            name
            for name in names
            if (self.folder / name).is_file()
            and moment < (self.folder / name).lstat().st_ctime <= time.time()
        )

    def _not_ours(self, shift: Shift) -> frozenset[str]:
        """Branches and stashes are shared with other worktrees, where people and other tasks work."""
        shared = ("git:refs/", "git:stash") if self.worktree else (f"git:refs/heads/{BRANCHES}",)
        changes = self.points.changes(shift.before, shift.after)
        return frozenset(
            (*shift.theirs, *(change.name for change in changes if change.name.startswith(shared)))
        )

    def _ignored(self, paths: list[str]) -> set[str]:
        if not paths or Repository.find(self.folder) is None:
            return set()
        done = run_git("check-ignore", "-z", "--stdin", cwd=self.folder, stdin="\0".join(paths))
        return set(os.fsdecode(done.stdout).split("\0")[:-1])
