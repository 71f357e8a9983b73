"""A held call as things stand now, which may be hours after it was made."""

import os
from dataclasses import dataclass, replace

from nightlatch.approvals.binding import Binding, Touched
from nightlatch.approvals.requests import Original, Request
from nightlatch.approvals.survey import as_the_call_had_them, depends_on_workspace
from nightlatch.guard.gate import Gate
from nightlatch.guard.judge import Examined, Judged
from nightlatch.guard.outside import Outside
from nightlatch.model.effects import Effect
from nightlatch.model.places import worktree_around
from nightlatch.undo.actions import find_actions

_MOST_FILES_LISTED = 200


@dataclass(frozen=True)
class Look:
    original: Original
    judged: Judged
    binding: Binding


def look_at(gate: Gate, request: Request) -> Look:
    """Another machine's files are out of sight, as are an ended task's, so there the latest survey stands."""
    original = request.original()
    if request.is_from_here and not _has_lost_its_files(original):
        examined, touches = examine_here(gate, original)
        if examined.hides_its_files:
            touches = as_the_call_had_them(request.binding(request.asked).touches, touches)
        judged = judge_now(gate, examined)
    else:
        touches = list(request.binding(request.surveyed).touches)
        judged = judge_word(gate, request, original, original.effects)
    return Look(original, judged, binding_of(request, judged, touches))


def _has_lost_its_files(original: Original) -> bool:
    """Whether a tool's effects are on a worktree that is gone. The next run has them in its own."""
    worktrees = {worktree_around(effect.target, original.call.run) for effect in original.effects}
    return bool(original.declared) and any(it and not os.path.isdir(it) for it in worktrees)


def binding_of(request: Request, judged: Judged, touches: list[Touched]) -> Binding:
    """A yes answers the reason for the hold even if that has gone, since a total may fill up again."""
    binding = judged.binding(touches)
    if not judged.needs_no_approval:
        return binding
    held = request.binding(request.asked)
    return replace(binding, reasons=held.reasons, gates=held.gates)


def judge_now(gate: Gate, examined: Examined) -> Judged:
    current = examined._replace(edition=gate.policies.in_force())
    return gate.judge.judge(current, for_person=True)


def judge_word(gate: Gate, request: Request, original: Original, effects: tuple[Effect, ...]) -> Judged:
    edition = gate.policies.in_force()
    examined = gate.judge.take_word(original.call, edition, original.declared, effects, request.asker)
    return judge_now(gate, examined)


def examine_here(gate: Gate, original: Original) -> tuple[Examined, list[Touched]]:
    """As it would run: a command in the person's hands, and any other call in the agent's."""
    call, edition, workspace = (
        replace(original.call, env=os.environ),
        gate.policies.in_force(),
        gate.ledger.workspace,
    )
    known = original.effects if original.declared else ()
    outside = Outside.of(gate.ledger, call.run) if original.is_command else None
    effects = outside.effects(call, edition.policy) if outside else known
    examined = gate.judge.examine(call, edition, original.declared, effects)
    found = (
        *gate.survey(examined),
        *(outside.touches(examined) if outside else ()),
    )
    touches = list(dict.fromkeys(found))
    if original.is_command and depends_on_workspace(examined.effects, workspace):
        touches.append(_workspace(gate, call.run))
    return examined, touches


def _workspace(gate: Gate, run: str) -> Touched:
    points = gate.recorder.points
    now = points.take().id
    start = next(
        (action.before for action in find_actions(gate.ledger, run=run) if points.has(action.before)), now
    )
    files = [f"{change.name} ({change.what})" for change in points.changes(start, now) if not change.is_git]
    lines = (f"{len(files)} changed since the run began", *files[:_MOST_FILES_LISTED])
    return Touched("Workspace files, which it may run or send", lines, now, from_showing=True)
