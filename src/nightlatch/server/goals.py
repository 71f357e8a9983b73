"""A task that agents in a workspace may not stop short of, for sessions that `run` did not start.

A person pins the task. Each time that an agent wants to stop, its checks run on a clean copy.
"""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from nightlatch.guard.gate import Gate
from nightlatch.guard.memory import RunMemory
from nightlatch.model.errors import NightlatchError
from nightlatch.model.people import person
from nightlatch.policy.yaml_files import parse_yaml, read_text
from nightlatch.undo.workspace import RestorePoints

if TYPE_CHECKING:
    from nightlatch.runs.task_file import Task
    from nightlatch.scoring.gatekeeper import Gatekeeper

MOST_RETURNS = 5
"""How often one session is sent back."""

_SUBJECT = "goal:until"
_OPEN = "open"
_LONGEST_FINDINGS = 6000


class Goal:
    def __init__(self, gate: Gate) -> None:
        self._gate, self._ledger = gate, gate.ledger
        self._store = (
            gate.ledger.chain.state / "goal-points" / gate.ledger.fingerprint(str(gate.workspace))[:16]
        )

    @property
    def is_open(self) -> bool:
        latest = self._ledger.event(subject=_SUBJECT)
        return latest is not None and latest.status == _OPEN

    def set(self, file: Path, *, confined: bool) -> str:
        """Pins the task's checks as they are now. Returns its goal."""
        file, text = file.absolute(), read_text(file)
        task, points = _task(text, file), self._points()
        baseline = self._keeper(task, file, points, os.environ, confined).baseline(points.take().id)
        if baseline.broken:
            raise NightlatchError("\n".join(("No agent could pass this task's checks.", *baseline.problems)))
        with self._ledger.transaction():
            body = {
                "by": person(),
                "file": str(file),
                "confined": confined,
                "task": self._ledger.keep(text.encode()),
                "pins": self._ledger.keep(baseline.pins.model_dump_json().encode()),
            }
            self._ledger.append("goal.set", body, subject=_SUBJECT, status=_OPEN)
        return task.goal

    def drop(self) -> None:
        self._close("dropped", {"by": person()})

    def unfinished(self, run: str, env: Mapping[str, str]) -> str:
        """What to tell an agent that wants to stop. Empty lets it."""
        pinned = self._ledger.event(subject=_SUBJECT, kind="goal.set") if self.is_open else None
        standing = RunMemory(self._ledger, run).standing()
        if pinned is None or standing.stopped or standing.frozen:
            return ""
        from nightlatch.scoring import Pins, Status

        file, points = Path(pinned.body["file"]), self._points()
        text, pins = (self._ledger.fetch(pinned.body[name]) or b"" for name in ("task", "pins"))
        task = _task(text.decode(), file)
        keeper, now = self._keeper(task, file, points, env, pinned.body["confined"]), points.take().id
        earlier = list(self._ledger.events(run=run, kind="goal.missed", after=pinned.seq))
        if earlier and earlier[-1].body["tree"] == keeper.tree_hash(now):
            return ""  # it has heard the findings, and has nothing more to try
        result = keeper.judge(Pins.model_validate_json(pins), now)
        if result.passed:
            self._close("met", {"tree": result.tree}, run)
            return ""
        findings = "\n".join(result.findings)[:_LONGEST_FINDINGS]
        self._ledger.append("goal.missed", {"tree": result.tree, "findings": findings}, run=run)
        if result.status is Status.ERROR:
            raise NightlatchError(f"the task's checks could not run, so the work is unverified: {findings}")
        if len(earlier) >= MOST_RETURNS:
            return ""
        return (
            f"Nightlatch ran the task's checks on a clean copy, and they fail. The task: {task.goal}\n"
            f"{findings}\nCarry on. If it cannot be done, say why and change nothing more."
        )

    def _close(self, status: str, body: Mapping[str, str], run: str = "") -> None:
        self._ledger.append(f"goal.{status}", body, run=run, subject=_SUBJECT, status=status)
        shutil.rmtree(self._store, ignore_errors=True)

    def _points(self) -> RestorePoints:
        largest = self._gate.policies.in_force().policy.restore_points.max_file_bytes
        return RestorePoints(self._store, self._gate.workspace, max_file_bytes=largest)

    def _keeper(
        self, task: "Task", file: Path, points: RestorePoints, env: Mapping[str, str], confined: bool
    ) -> "Gatekeeper":
        from nightlatch.scoring.gatekeeper import Gatekeeper

        terms = self._gate.policies.in_force().policy.confinement if confined else None
        return Gatekeeper(task, points, self._gate.workspace, env=env, terms=terms, task_folder=file.parent)


def _task(text: str, file: Path) -> "Task":
    from nightlatch.runs.task_file import Task  # not for the daemon to load at every start

    return parse_yaml(text, str(file), Task)
