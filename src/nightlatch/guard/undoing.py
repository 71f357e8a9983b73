"""Takes actions back: their files, their rows, their tools' own undos, and what they installed.

An undo is itself an action, with restore points and saved rows of its own, so it can be undone in turn.
"""

import shlex
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from nightlatch.approvals import news
from nightlatch.guard.carrying_out import run_as_person
from nightlatch.guard.gate import Gate
from nightlatch.guard.own_undos import OwnUndos
from nightlatch.guard.undo_planning import RowStep, UndoPlan, UndoPlanner, place_of_undo
from nightlatch.ledger.askers import Asker
from nightlatch.ledger.ledger import new_id
from nightlatch.model.effects import Level
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.model.faults import crash_point
from nightlatch.model.people import TOKEN_VARIABLE, person
from nightlatch.undo import functions, installs, saved_rows
from nightlatch.undo.actions import (
    Action,
    Changed,
    Doubt,
    Status,
    load_action,
    undone_by,
)
from nightlatch.undo.later_deletions import LaterDeletions
from nightlatch.undo.rows import Database
from nightlatch.undo.workspace import Step

UNHEARD = (
    "The team's review does not show this yet. To tell the server, "
    f"run `nightlatch undo` for it here with a person's token in {TOKEN_VARIABLE}."
)


class Undoer:
    def __init__(self, gate: Gate, undos: OwnUndos | None = None, who: str = "A person") -> None:
        """`who` is for the agent's news."""
        self._gate = gate
        self._who = who
        self._ledger = gate.ledger
        self._undos = undos or OwnUndos()
        self.planner = UndoPlanner(gate, undos)

    def apply(self, plan: UndoPlan, on_output: Callable[[str], None]) -> str:
        """Returns the undo's own id. What fails on the way is added to the plan's conflicts."""
        undo_id, run = new_id(), plan.actions[-1].run
        subject, points = f"action:{undo_id}", self.planner.points_for(plan.actions)
        has_files = plan.files or (plan.tools and any(it.before != it.after for it in plan.actions))
        body = {
            "by": person(),
            **Asker.here(self._ledger).fields(),
            "tool": "undo",
            "args": {"id": " ".join(action.id for action in plan.actions[:3])},
            "level": Level.L1.label,
            "undoes": [action.id for action in plan.actions],
            **({"before": points.take().id, "folder": str(points.folder)} if has_files else {}),
        }
        self._ledger.append("undo", body, run=run, subject=subject, status=Status.OPEN, event_id=undo_id)
        crash_point("undo.before-apply")
        if plan.tools:
            plan.kept.clear()  # until it is known what their undos leave
        known, has_worked = len(plan.conflicts), False
        for part, actions in self._parts(plan, undo_id, bool(has_files), on_output):
            try:
                has_worked |= part() is not False
            except NightlatchError as error:
                plan.conflict(str(error), *actions)
        plan.has_failed = len(plan.conflicts) > known and not has_worked
        self._finish(plan, undo_id)
        if remote := self._gate.remote:
            plan.is_unheard = False in [remote.report_undoing(action) for action in plan.actions]
        return undo_id

    def _parts(
        self, plan: UndoPlan, undo_id: str, has_files: bool, on_output: Callable[[str], None]
    ) -> Iterator[tuple[Callable[[], object], Sequence[Action]]]:
        """In order, each with the actions that still stand if it fails."""
        undo_rows = partial(self._undo_rows, plan, undo_id, self.planner.deletions_after(plan))
        for turn in _turns(plan):
            if turn[-1] in plan.tools:
                yield partial(self._undo_tool, turn[-1]), turn[-1:]
            if has_files:
                yield partial(self._undo_files, plan, turn), turn
            ids = {action.id for action in turn}
            yield from ((partial(undo_rows, it), [it.action]) for it in plan.rows if it.action.id in ids)
        for step in plan.reinstalls:
            installers = [action for action in plan.actions if step in installs.reinstalls(action)]
            yield partial(self._reinstall, step, on_output), installers

    def _undo_files(self, whole: UndoPlan, turn: Sequence[Action]) -> bool:
        """Returns whether there were any."""
        plan = whole
        if whole.tools:  # only now is it known what their undos have left to restore
            plan = UndoPlan([self._reloaded(action) for action in turn], include=whole.include)
            self.planner.plan_files(plan)
            whole.conflicts += [conflict for conflict in plan.conflicts if conflict not in whole.conflicts]
            whole.kept += plan.kept
            whole.unfinished |= plan.unfinished
        if not plan.files:
            return False
        self.planner.points_for(plan.actions).apply(plan.files)
        restored = {reversal.name for reversal in plan.files.reversals}
        for action in plan.actions if plan.insists and plan.only is None else ():
            if action.awaits_its_undo and (names := restored & {change.name for change in action.changes}):
                body = {"restored": sorted(names)}
                self._ledger.append("action.restored", body, run=action.run, subject=f"action:{action.id}")
        return True

    def _reloaded(self, action: Action) -> Action:
        return load_action(self._ledger, action.id) or action

    def _undo_rows(self, plan: UndoPlan, undo_id: str, deletions: LaterDeletions, step: RowStep) -> None:
        action, saved, only = step.action, step.saved, step.only
        url, images = saved_rows.fetch(self._ledger, saved)
        self.planner.require_no_last_copy(plan, action, images)
        seconds = self._gate.policies.in_force().policy.restore_points.keep_seconds
        save = saved_rows.saver(self._ledger, undo_id, plan.actions[-1].run, saved.database, url, seconds)
        try:
            Database(url).undo(images, save=save, only=only, deleted=partial(deletions.since, action, url))
        except NightlatchError:
            plan.stuck[saved] = saved_rows.cells_in(images)
            raise
        if not action.undoes or plan.only is not None:
            return
        # The next try of a redo skips this, unless it has to follow a change that met a conflict.
        if all(map(saved_rows.cells_in(images).isdisjoint, plan.stuck.values())):
            body = {"by": undo_id, "place": step.place}
            self._ledger.append("rows.undone", body, run=action.run, subject=f"action:{action.id}")

    def _undo_tool(self, action: Action) -> None:
        note = partial(self._ledger.append, run=action.run, subject=f"action:{action.id}")
        points = self.planner.points_for([action])
        before = points.take().id if action.before != action.after else ""
        with self._ledger.transaction():
            trial = UndoPlan([action], include=tuple(Doubt))
            self.planner.plan_tool(trial, action)
            event = self._ledger.event(subject=f"action:{action.id}", kind="tool.returned")
            returned = event and self._ledger.fetch(event.body["returned"])
            if not (trial.tools and returned):
                raise Refusal(f"{action.title}: it is already being undone, or its result has expired")
            note("tool.undoing", {"by": person()})
        try:
            if function := self._undos.of(action):
                functions.call_here(function, returned)
            else:
                functions.call_elsewhere(place_of_undo(action, self._ledger.workspace), returned)
        except Exception as error:
            note("tool.undo-failed", {"error": str(error)})
            raise Refusal(f"{action.title}: its undo failed with {error}") from error
        after = points.take().id if before else ""
        changed = [change.name for change in points.changes(before, after)] if before else []
        note("tool.undone", {"changed": changed})
        if twice := action.back_already.intersection(changed):
            points.apply(points.plan([Step(before, after, only=twice)]))

    def _reinstall(self, step: installs.Reinstall, on_output: Callable[[str], None]) -> None:
        if not run_as_person(step.argv, step.cwd, self._ledger.workspace, on_output).ok:
            raise Refusal(f"`{shlex.join(step.argv)}` failed")

    def _finish(self, plan: UndoPlan, undo_id: str) -> None:
        ledger, points = self._ledger, self.planner.points_for(plan.actions)
        undo = load_action(ledger, undo_id)
        body: dict[str, object] = {"call": undo_id, "ok": not plan.conflicts}
        if undo and undo.before:
            body["after"] = after = points.take().id
            body["changes"] = [
                Changed(change.name, change.what) for change in points.changes(undo.before, after)
            ]
            body["by_rows"] = self._changed_by_rows(plan, undo)
        with ledger.transaction():
            status = Status.FAILED if plan.conflicts else Status.DONE
            ledger.append(
                "result", body, run=plan.actions[-1].run, subject=f"action:{undo_id}", status=status
            )
            for action in plan.actions:
                self._mark(action, plan, undo_id)
            first = plan.actions[0]
            if plan.only is None and not (first.undoes or plan.has_failed):
                what = f"`{first.title[:200]}`" + (
                    f" and {len(plan.actions) - 1} later calls" if plan.actions[1:] else ""
                )
                text = f"{self._who} undid {what}{' in part' if plan.conflicts or plan.beyond else ''}."
                text += " What could not be undone has happened, and stays." * bool(plan.beyond)
                news.post(
                    ledger, first.run, first.start.body.get("agent", ""), text, machine=ledger.chain.machine
                )

    def _changed_by_rows(self, plan: UndoPlan, undo: Action) -> list[str]:
        urls = {saved_rows.fetch(self._ledger, saved)[0] for saved in undo.rows}
        as_files = {reversal.name for reversal in plan.files.reversals} if plan.files else set()
        as_files.update(change.name for action in plan.tools for change in action.changes)
        return sorted({saved_rows.file_in(undo.folder, url) for url in urls} - as_files - {""})

    def _mark(self, action: Action, plan: UndoPlan, undo_id: str) -> None:
        if action.id in plan.unfinished:
            return
        if plan.only is not None:
            body = {"by": undo_id, "restored": sorted(plan.only)}
            self._ledger.append("action.restored", body, run=action.run, subject=f"action:{action.id}")
        else:
            self._mark_undone(action, undo_id)

    def _mark_undone(self, action: Action, undo_id: str) -> None:
        """What an undone undo took back stands again, and if that is an undo, so does its work."""
        note = partial(self._ledger.append, body={"by": undo_id})
        note("action.undone", run=action.run, subject=f"action:{action.id}", status=Status.UNDONE)
        for redone in undone_by(self._ledger, action):
            note("action.redone", subject=f"action:{redone.id}", status=Status.DONE)
            for again in undone_by(self._ledger, redone):
                marks = self._ledger.events(subject=f"action:{again.id}", kind="action.undone")
                if any(mark.body["by"] == redone.id for mark in marks):
                    self._mark_undone(again, undo_id)


def _turns(plan: UndoPlan) -> list[list[Action]]:
    """Newest first, and cut after each tool with an undo, so that it finds the files as it left them."""
    turns: list[list[Action]] = [[]]
    for action in plan.actions:
        turns[-1].append(action)
        turns += [[]] if action in plan.tools else []
    return [turn for turn in reversed(turns) if turn]
