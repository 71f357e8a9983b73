"""Takes the restore points on either side of an action, and records what changed between them."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from nightlatch.ledger.ledger import Ledger
from nightlatch.model.effects import Effect, Kind
from nightlatch.model.places import is_within
from nightlatch.undo import installs
from nightlatch.undo.actions import Action, Changed, Doubt, Status, find_actions, load_action
from nightlatch.undo.attribution import LONG_CALL_SECONDS, attribute
from nightlatch.undo.workspace import RestorePoints

SILENT_SECONDS = 3600
"""A call that has not reported back by now never will: its host declined it, or died."""

_SILENT = "the call never reported back"
_START_SLACK_SECONDS = 2
_GONE_SECONDS = 7 * 86400


def store_for(ledger: Ledger, folder: Path) -> Path:
    return ledger.chain.state / "restore-points" / ledger.fingerprint(str(folder))[:16]


class Recorder:
    def __init__(self, ledger: Ledger, points: RestorePoints) -> None:
        self.ledger = ledger
        self.points = points

    @classmethod
    def at(cls, ledger: Ledger, folder: Path, max_file_bytes: int) -> "Recorder":
        return cls(ledger, RestorePoints(store_for(ledger, folder), folder, max_file_bytes=max_file_bytes))

    def of(self, action: Action) -> "Recorder":
        """The one that has the action's restore points."""
        folder = Path(action.folder)
        return (
            self if folder == self.points.folder else self.at(self.ledger, folder, self.points.max_file_bytes)
        )

    def prepare(self, effects: Sequence[Effect], env: Mapping[str, str]) -> dict[str, Any]:
        """Takes a restore point. Returns the fields that the action's first event needs for undo."""
        self.settle()
        point = self.points.take()
        fields: dict[str, Any] = {"before": point.id}
        if str(self.points.folder) != self.ledger.project:
            fields["folder"] = str(self.points.folder)
        if point.unsaved:
            fields["unsaved"] = point.unsaved
        if any(effect.kind is Kind.INSTALL for effect in effects):
            fields["packages"] = installs.python_packages(effects, self.points.folder, env)
        return fields

    def observe(self, action: Action, caution: str = "") -> dict[str, Any]:
        """Takes the point after an action. Returns the fields that its result needs for undo."""
        if action.elsewhere or not (action.before and os.path.isdir(action.folder)):
            return {}
        points = self.of(action).points
        after = points.take().id
        fields: dict[str, Any] = {"after": after}
        if "packages" in action.start.body:
            fields["packages"] = installs.python_packages_now(action.start.body["packages"])
        if after == action.before or not points.has(action.before):
            return fields
        saved_at = action.start.body.get("saved_at", action.start.at)  # earlier, if it stood at a prompt
        if not caution and time.time() - saved_at > LONG_CALL_SECONDS:
            caution = "the call ran long enough for a person to have made it"
        changes = [(change.name, change.what) for change in points.changes(action.before, after)]
        marked, why = attribute(changes, action, self._concurrent(action), action.folder, caution)
        if caution == _SILENT and (late := _written_after(saved_at + SILENT_SECONDS, marked, action.folder)):
            marked = [it._replace(doubt=Doubt.UNLIKELY) if it.name in late else it for it in marked]
            why = f"{_SILENT}, and some files were written over an hour later"
        return fields | {"changes": marked} | ({"doubt": why} if why else {})

    def left_running(self, action: Action, returned: float) -> bool:
        """Whether a process that the action started in the background still works in the workspace."""
        in_background = action.start.body.get("background") or any(
            effect.background for effect in action.effects
        )
        if action.elsewhere or not in_background:
            return False
        import psutil

        earliest, latest = action.start.at - _START_SLACK_SECONDS, returned + _START_SLACK_SECONDS
        own = {os.getpid(), os.getppid()}
        return any(
            earliest <= (process.info["create_time"] or 0) <= latest
            and is_within(process.info["cwd"] or "", self.ledger.workspace)
            and process.pid not in own
            for process in psutil.process_iter(["create_time", "cwd"])
        )

    def settle(self, *, run: str | None = None) -> None:
        """Closes the actions whose background work has ended, and those that will never report back.

        `run` names a run whose agent has come to rest, so that none of its calls is still under way.
        """
        for subject in self.ledger.subjects("action", status=Status.OPEN):
            silent = subject.run == run or time.time() - subject.opened_at > SILENT_SECONDS
            if silent and (action := load_action(self.ledger, subject.name)) and _is_ours_to_close(action):
                self.close(action)
        for action in find_actions(self.ledger, status=Status.BACKGROUND):
            if (
                action.result
                and _is_ours_to_close(action)
                and not self.left_running(action, action.result.at)
            ):
                self.close(action)

    def close(self, action: Action) -> None:
        """Gives an unfinished action its last restore point, with all that it did not name in doubt."""
        if action.result is None:
            status, outcome = Status.UNKNOWN, {}
            fields = self.observe(action, _SILENT)
        else:
            outcome = {"ok": action.result.body["ok"]}
            status = Status.DONE if outcome["ok"] else Status.FAILED
            fields = self.observe(action, "the call went on in the background")
        with self.ledger.transaction():
            subject = self.ledger.subject("action", action.id)
            if subject and subject.status == action.status:
                body = {"call": action.id, **outcome, **fields}
                self.ledger.append(
                    "result", body, run=action.run, subject=f"action:{action.id}", status=status
                )

    def _concurrent(self, action: Action) -> list[Action]:
        found = [
            *find_actions(self.ledger, after=action.start.seq),
            *find_actions(self.ledger, status=Status.OPEN),
            *find_actions(self.ledger, status=Status.BACKGROUND),
        ]
        overlapping = (other for other in found if other.ended is None or other.ended > action.start.seq)
        here = (other for other in overlapping if other.before and not other.elsewhere)
        beside = (other for other in here if other.folder == action.folder)
        return list({other.id: other for other in beside if other.id != action.id}.values())


def _written_after(moment: float, changes: Sequence[Changed], folder: str) -> set[str]:
    late = set()
    for change in changes:
        with suppress(OSError):
            if moment < os.lstat(os.path.join(folder, change.name)).st_mtime <= time.time():
                late.add(change.name)
    return late


def _is_ours_to_close(action: Action) -> bool:
    """Another machine's is left for it to take the last restore point, unless that machine seems gone."""
    return not (action.elsewhere and action.before) or time.time() - action.start.at > _GONE_SECONDS
