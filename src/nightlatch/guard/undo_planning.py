"""Works out what taking actions back would do, and what stands in the way."""

import os
import shlex
from collections import defaultdict
from collections.abc import Collection, Sequence, Set
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from nightlatch.approvals.groups import approved_together, is_group
from nightlatch.guard.gate import Gate
from nightlatch.guard.live_data import only_file_of, unnamed_live_data
from nightlatch.guard.own_undos import OwnUndos
from nightlatch.guard.undo_reach import beyond_reach
from nightlatch.ledger.askers import Asker
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.model.places import is_within
from nightlatch.model.text import counted
from nightlatch.undo import functions, installs, saved_rows
from nightlatch.undo.actions import (
    Action,
    Doubt,
    SavedRows,
    Status,
    carried_out_as,
    find_actions,
    load_action,
)
from nightlatch.undo.later_deletions import LaterDeletions
from nightlatch.undo.rows import Database, rows_in
from nightlatch.undo.workspace import Plan, RestorePoints, Step
from nightlatch.undo.workspace.records import GIT_PREFIX

_UNLESS_UNDONE = ", unless the tool's undo changes it"
_LIVE = "it is a production database, to which others may have written during the call"


class RowStep(NamedTuple):
    action: Action
    place: int
    only: Collection[str] | None

    @property
    def saved(self) -> SavedRows:
        return self.action.rows[self.place]


@dataclass
class UndoPlan:
    actions: Sequence[Action]
    only: frozenset[str] | None = None
    include: Collection[Doubt] = ()
    trusts_code: bool = False
    """The person has read the undo functions whose files may have changed."""
    files: Plan | None = None
    rows: list[RowStep] = field(default_factory=list)
    tools: list[Action] = field(default_factory=list)
    reinstalls: list[installs.Reinstall] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    uncertain: list[str] = field(default_factory=list)
    """Among the steps, those that may reverse somebody else's change."""
    kept: list[str] = field(default_factory=list)
    """Changes left alone because they are in doubt."""
    conflicts: list[str] = field(default_factory=list)
    at_risk: list[str] = field(default_factory=list)
    """Files with later work in them, which a tool's own undo may overwrite."""
    beyond: list[str] = field(default_factory=list)
    """What no undo reaches."""
    unfinished: set[str] = field(default_factory=set)
    """The actions that it leaves standing, wholly or in part."""
    stuck: dict[SavedRows, set[saved_rows.Cell]] = field(default_factory=dict)
    """Among their rows, those that could not go back, with what they changed."""
    has_failed: bool = False
    """Carrying it out failed at every step."""
    is_unheard: bool = False
    """It has been carried out, and the team's server does not know."""

    @property
    def insists(self) -> bool:
        return Doubt.UNLIKELY in self.include

    def restores(self, name: str) -> bool:
        return bool(self.files and any(reversal.name == name for reversal in self.files.reversals))

    def conflict(self, text: str, *actions: Action) -> None:
        self.conflicts.append(text)
        self.unfinished.update(action.id for action in actions)


def where_to_undo(gate: Gate, action: Action) -> str:
    """For one that ran elsewhere."""
    ran = f"{action.id} ran on {action.elsewhere}"
    if Asker.of(gate.ledger, action.start).runs_errands:
        return f"{ran}, which has whatever can undo it. Undo it there: nightlatch undo {action.id}"
    route = f"/v1/verdicts/{action.id}/undoing"
    return f"{ran}, which has no Nightlatch. Undo it by hand, and report that to {route}."


def _where_to_undo_run(run: str, actions: Sequence[Action]) -> str:
    standing = [it for it in reversed(actions) if not (it.undoes or it.status is Status.UNDONE)]
    stints = [(machine, [it.id for it in own]) for machine, own in groupby(standing, attrgetter("elsewhere"))]
    if len(stints) == 1:
        return f"{run} ran on {stints[0][0]}. Undo it there."
    lines = (f"  on {machine or 'this machine'}: {' '.join(ids)}" for machine, ids in stints)
    return "\n".join(
        (f"{run} ran on several machines. Undo each action where it ran, in this order:", *lines)
    )


class UndoPlanner:
    def __init__(self, gate: Gate, undos: OwnUndos | None = None) -> None:
        self._gate = gate
        self._ledger = gate.ledger
        self._undos = undos or OwnUndos()

    def actions(self, name: str) -> list[Action]:
        """The action with this id, those that carried out this request or group, or all of this run's."""
        if members := self._members(name):
            return self.standing_of(members)
        found = [action] if (action := self.action(name)) else find_actions(self._ledger, run=name)
        if not found:
            known = self._ledger.event(id=name) or self._ledger.subject("run", name)
            if self._ledger.event(subject=f"request:{name}", kind="request.prompted"):
                raise Refusal(
                    f"{name} was put to the agent's prompt and never reported back, so it has no undo."
                )
            if known:
                raise Refusal(f"There is nothing to undo: {name} did not run, or changed nothing.")
            raise NightlatchError(
                f"There is no action or run {name} in this workspace. `nightlatch log` lists them."
            )
        if action and action.status is Status.UNDONE:
            raise Refusal(f"{name} has already been undone.")
        if action and action.elsewhere:
            raise Refusal(where_to_undo(self._gate, action))
        found = [it for it in found if not (it.elsewhere and (it.undoes or it.status is Status.UNDONE))]
        if any(each.elsewhere for each in found):
            raise Refusal(_where_to_undo_run(name, found))
        for unfinished in found:
            if unfinished.ended is None:
                self._gate.recorder.close(unfinished)
        reloaded = (load_action(self._ledger, each.id) for each in found if action or not each.undoes)
        return [each for each in reloaded if each and each.status is not Status.UNDONE]

    def as_recorded(self, name: str) -> list[Action]:
        """What `actions` starts from. It closes none, and keeps those that are undone or elsewhere."""
        if members := self._members(name):
            return list(filter(None, map(self.action, members)))
        return [action] if (action := self.action(name)) else find_actions(self._ledger, run=name)

    def _members(self, name: str) -> list[str]:
        return [it.id for it in approved_together(self._ledger, name)] if is_group(name) else []

    def standing_of(self, names: Sequence[str]) -> list[Action]:
        """The actions of several requests, oldest first, but for those that left nothing to undo."""
        left = [name for name in names if (it := self.action(name)) and it.status is not Status.UNDONE]
        if not left:
            raise Refusal("There is nothing to undo: those that ran changed nothing, or have been undone.")
        return sorted((it for name in left for it in self.actions(name)), key=lambda it: it.start.seq)

    def action(self, name: str) -> Action | None:
        event = self._ledger.event(id=name)
        if event and event.subject.startswith("request:"):
            name = next(iter(carried_out_as(self._ledger, event.subject)), name)
        return load_action(self._ledger, name)

    def plan(
        self,
        actions: Sequence[Action],
        *,
        include: Collection[Doubt],
        only: frozenset[str] | None = None,
        trusts_code: bool = False,
    ) -> UndoPlan:
        """`include` is the doubtful changes to reverse as well. Nothing is changed."""
        plan = UndoPlan(actions, only, include, trusts_code)
        for action in reversed(actions) if only is None else ():
            self.plan_tool(plan, action)
            plan.reinstalls += [step for step in installs.reinstalls(action) if step not in plan.reinstalls]
        self.plan_files(plan)
        for action in reversed(actions) if only is None else ():
            if not plan.restores(only_file_of(self._gate, action)) and (lost := beyond_reach(action)):
                plan.beyond += lost
                plan.unfinished.add(action.id)
        folder, deletions = str(self.points_for(actions).folder), self.deletions_after(plan)
        for action in sorted(actions, key=lambda action: action.committed, reverse=True):
            for step in reversed(self._row_steps(action, only)):
                self._plan_rows(plan, step, folder, deletions)
        plan.steps += [f"call `{it.start.body['undo']['name']}` to take back {it.title}" for it in plan.tools]
        plan.steps += [f"run `{shlex.join(step.argv)}` in {step.cwd}" for step in plan.reinstalls]
        return plan

    def points_for(self, actions: Sequence[Action]) -> RestorePoints:
        """Those of the workspace, or of the worktree in which the actions changed files."""
        recorder = self._gate.recorder
        changing = (a for a in actions if a.before != a.after and os.path.isdir(a.folder))
        return next(map(recorder.of, changing), recorder).points

    def plan_files(self, plan: UndoPlan) -> None:
        """A tool's own undo has the first go at its files, or it would take 30 off a restored balance too."""
        points, steps, unspared = self.points_for(plan.actions), [], []
        theirs = {change.name for action in plan.tools for change in action.changes}
        doubtful: dict[str, str] = {}
        changing = [action for action in plan.actions if action.before != action.after]
        for action in changing:
            if obstacle := _keeps_files(action, plan, points):
                plan.conflict(f"{action.id}: {obstacle}", action)
                continue
            live = unnamed_live_data(self._gate, action) - action.changed_by_its_undo
            doubts = {it.name: it.doubt for it in action.changes if it.doubt}
            doubts |= dict.fromkeys(live, Doubt.UNLIKELY)
            skip = frozenset(name for name, doubt in doubts.items() if doubt not in plan.include)
            why = {name: _LIVE if name in live else action.why_in_doubt for name in doubts}
            doubtful |= why
            for_its_undo = live if action in plan.tools else set()
            if plan.only is None:
                plan.kept += [
                    f"{it}{_UNLESS_UNDONE * (it in for_its_undo)}: {why[it]}" for it in sorted(skip)
                ]
                if skip - for_its_undo:
                    plan.unfinished.add(action.id)
            skip |= action.changed_by_its_undo | action.changed_by_rows
            steps.append(Step(action.before, action.after, skip, plan.only))
            unspared.append(Step(action.before, action.after, skip - for_its_undo, plan.only))
        plan.kept[:] = dict.fromkeys(plan.kept)
        if not steps:
            return
        files = points.plan(steps)
        plan.files = files if files.reversals else None
        plan.steps += [r.description + _UNLESS_UNDONE * (r.name in theirs) for r in files.reversals]
        plan.uncertain += [f"{r.name}: {doubtful[r.name]}" for r in files.reversals if r.name in doubtful]
        if in_the_way := {it.name: it.why for it in files.conflicts if it.name not in theirs}:
            plan.conflicts += [f"{name}: {why}" for name, why in in_the_way.items()]
            plan.unfinished.update(action.id for action in _behind(in_the_way.keys(), changing))
        changed_since = (files if unspared == steps else points.plan(unspared)).conflicts
        plan.at_risk += [conflict.name for conflict in changed_since if conflict.name in theirs]
        plan.steps += [
            f"leave {name} to the tool's undo, though it has changed since" for name in plan.at_risk
        ]

    def deletions_after(self, plan: UndoPlan) -> LaterDeletions:
        insists = plan.insists and plan.only is None  # the trash always does, for the sake of its files
        return LaterDeletions(self._ledger, plan.actions, plan.unfinished, plan.stuck, only_own=insists)

    def _row_steps(self, action: Action, from_trash: frozenset[str] | None) -> list[RowStep]:
        places = [place for place in range(len(action.rows)) if place not in action.rows_back]
        if from_trash is None:
            return [RowStep(action, place, None) for place in places]
        wanted = defaultdict[int, set[str]](set)
        for loss in saved_rows.losses(self._ledger, action):
            for place in loss.places if loss.row.label in from_trash else ():
                wanted[place].add(loss.row.label)
        return [RowStep(action, place, wanted[place]) for place in places]

    def _plan_rows(self, plan: UndoPlan, step: RowStep, folder: str, deletions: LaterDeletions) -> None:
        action, saved = step.action, step.saved
        try:
            url, images = saved_rows.fetch(self._ledger, saved)
            rows = rows_in(images)
            only = None
            if step.only is not None or action.restored:
                asked = (row.label for row in rows if row.direct) if step.only is None else step.only
                wanted = set(asked) - action.restored
                only = [row.label for row in rows if row.label in wanted]
            file = saved_rows.file_in(folder, url)
            if not rows or only == [] or _come_back_with_their_file(plan, action, file):
                return
            self.require_no_last_copy(plan, action, images)
            # Whether it conflicts shows only once the later changes are back.
            follows_a_tool = any(tool.start.seq > action.start.seq for tool in plan.tools)
            if plan.rows or follows_a_tool or plan.restores(file):
                labels = only or [row.label for row in rows]
                more = f" and {counted(len(labels) - 1, 'more row')}" if labels[1:] else ""
                kinds = {row.kind for row in rows}
                change = kinds.pop() if len(kinds) == 1 else "change"
                plan.steps.append(f"{labels[0]}{more}: reverse the {change} in {saved.database}")
            else:
                trial = Database(url).plan_undo(images, only, partial(deletions.since, action, url))
                for conflict in trial.conflicts:
                    plan.conflict(f"{conflict.name}: {conflict.why}", action)
                if trial.conflicts:
                    if others := len(trial.reversals):
                        together = f"a statement's rows go back together, so that holds up {others:,} more"
                        plan.conflict(f"{action.id}: {together}", action)
                    plan.stuck[saved] = saved_rows.cells_in(images)
                    return
                plan.steps += [f"{reversal.name}: {reversal.description}" for reversal in trial.reversals]
            plan.rows.append(step._replace(only=only))
        except NightlatchError as error:
            plan.conflict(f"{saved.database}: {error}", action)

    def require_no_last_copy(self, plan: UndoPlan, action: Action, images: bytes) -> None:
        """Half of "archive, then delete" taken back would leave the rows in neither table."""
        if not plan.stuck or plan.only is not None or plan.insists or action.undoes:
            return
        if copy := saved_rows.may_be_copied(self._ledger, plan.stuck, rows_in(images)):
            raise Refusal(
                f"what {action.id} inserted, such as {copy.label}, may be the last copy of rows that "
                "could not go back. To remove it all the same, undo it by its id"
            )

    def plan_tool(self, plan: UndoPlan, action: Action) -> None:
        place = action.start.body.get("undo")
        kinds = [event.kind for event in self._ledger.events(subject=f"action:{action.id}")]
        if not place or action.status is Status.FAILED or "tool.undone" in kinds:
            return
        problem = ""
        if kinds.count("tool.undoing") > kinds.count("tool.undo-failed"):
            problem = "an earlier attempt to undo it has an unknown outcome, and is not repeated"
        elif "tool.returned" not in kinds:
            problem = "its result was not recorded, so its undo has nothing to go on"
        elif not self._undos.of(action):
            problem = self._out_of_reach(action, place, is_read=plan.insists or plan.trusts_code)
        if problem:
            plan.conflict(f"{action.title}: {problem}", action)
        else:
            plan.tools.append(action)

    def _out_of_reach(self, action: Action, place: functions.Place, *, is_read: bool) -> str:
        """Why an undo that this process cannot name is not to be imported either, if that is so."""
        if "file" in place:
            file = place_of_undo(action, self._ledger.workspace)["file"]
            if file != place["file"] and not os.path.isfile(file):
                if not self._gate.has_workspace:
                    name = os.path.relpath(file, self._ledger.workspace)
                    return f"its undo is in the project's {name}. Clone the project, and undo it in the clone"
                return f"its undo would be in {file}, now that its worktree is gone. Merge the task's branch"
            if is_read or not functions.has_changed(place):
                return ""
            why = "has changed since the call" if place["digest"] else "was named by an agent inside a run"
            return f"{file} {why}. Read it, then add --trust-code to run it"
        if self._undos.fitting(action):
            return "this guard has several undos that may be its own. Use a guard that has only the right one"
        return f"{place['name']} cannot be imported. Call guard.undo({action.id!r}) in the program itself"


def place_of_undo(action: Action, workspace: str) -> functions.Place:
    """Inside a run the folder is the agent's claim, so it counts only within the workspace or worktree."""
    place: functions.Place = action.start.body["undo"]
    if place["digest"]:
        return place
    home = action.folder if os.path.isdir(action.folder) else workspace

    def moved(path: str) -> str:
        is_inside = is_within(path, action.folder)
        return (
            os.path.normpath(os.path.join(home, os.path.relpath(path, action.folder))) if is_inside else path
        )

    claimed = os.path.realpath(moved(action.start.body.get("cwd") or action.folder))
    is_sound = is_within(claimed, home) and os.path.isdir(claimed)
    return {**place, "file": moved(place["file"]), "cwd": claimed if is_sound else workspace}


def _keeps_files(action: Action, plan: UndoPlan, points: RestorePoints) -> str:
    """Why none of its files can be restored, if that is so."""
    if action.awaits_its_undo and not (action in plan.tools or plan.insists or plan.only is not None):
        return "its files wait for its undo. --all restores them"
    if not os.path.isdir(action.folder):
        return "its worktree is gone. `nightlatch redo` sends the work back"
    if action.folder != str(points.folder):
        return f"it was made in {action.folder}. Undo it by its id"
    is_kept = points.has(action.before) and points.has(action.after)
    return "" if is_kept else "its restore points have expired, or the trash was emptied"


def _behind(conflicts: Set[str], actions: Sequence[Action]) -> Sequence[Action]:
    """Those that may have changed these. The parts of git's state hang together, so it stands for all."""
    names = [{change.name for change in action.changes} for action in actions]
    if any(name.startswith(GIT_PREFIX) for name in conflicts) or not conflicts <= set().union(*names):
        return actions
    return [action for action, own in zip(actions, names, strict=True) if not own or own & conflicts]


def _come_back_with_their_file(plan: UndoPlan, action: Action, file: str) -> bool:
    """As when a tool calls the SQL tool, and a restore point on either side of it holds the database."""
    if not (plan.files and plan.restores(file)):
        return False
    around = {
        (outer.before, outer.after)
        for outer in plan.actions
        if outer.start.seq < action.committed < (outer.ended or 0) and outer not in plan.tools
    }
    return any((step.before, step.after) in around and step.covers(file) for step in plan.files.steps)
