"""Taking things back. The first post shows the plan, and the second carries out that very plan."""

import shlex
from collections import deque

from fastapi import APIRouter, Response

from nightlatch.approvals.groups import is_group
from nightlatch.guard.second_thoughts import (
    Cause,
    mistaken_requests,
    record_mistake,
    record_veto,
    require_vetoable,
    rest_of_its_group,
)
from nightlatch.guard.undo_planning import UndoPlan, where_to_undo
from nightlatch.guard.undoing import UNHEARD, Undoer
from nightlatch.ledger.askers import Asker
from nightlatch.server.page.notices import Notice
from nightlatch.server.page.visits import Person, Visit
from nightlatch.undo.actions import Action, Doubt, Status

_OUTPUT_LINES = 200
_REACHES = {"certain": (), "uncertain": (Doubt.UNCERTAIN,), "all": tuple(Doubt)}

router = APIRouter()


@router.post("/undo")
def undo(visit: Person, name: str, veto: bool = False) -> Response:
    """Even the plan takes a post, since planning closes an action that never reported back."""
    return _take_back(visit, name, veto=veto)


@router.post("/requests/{name}/mistake")
def mistake(visit: Person, name: str, cause: Cause) -> Response:
    requests = mistaken_requests(visit.gate, name)
    unused = [request.id for request in requests if not record_mistake(visit.gate, request, cause)[1]]
    if is_group(name):
        lines = [visit.say("{id} had not run yet, and its approval is withdrawn.", id=it) for it in unused]
    else:
        name, lines = requests[0].id, rest_of_its_group(visit.gate, requests[0])
    if len(unused) < len(requests):
        notice = Notice(visit.say("The run is stopped until you resume it."), "warning", lines)
        return _take_back(visit, name, notice=notice)
    return visit.done(Notice(visit.say("The approval is withdrawn, and the run is stopped."), lines=lines))


def _take_back(visit: Visit, name: str, *, veto: bool = False, notice: Notice | None = None) -> Response:
    undoer = Undoer(visit.gate)
    standing = [action for action in undoer.planner.as_recorded(name) if action.status is not Status.UNDONE]
    if afar := [action for action in standing if action.elsewhere or not visit.gate.has_workspace]:
        return _from_afar(visit, name, afar, veto, notice)
    actions = undoer.planner.actions(name)
    for action in actions if veto else ():
        require_vetoable(visit.gate, action)
    reach = visit.field("reach") if visit.field("reach") in _REACHES else "uncertain"
    plan = undoer.planner.plan(actions, include=_REACHES[reach])
    seal = visit.ledger.fingerprint(
        [action.id for action in actions], plan.steps, plan.uncertain, plan.kept, plan.conflicts
    )
    if visit.field("plan") != seal:
        if visit.field("plan"):
            notice = Notice(
                visit.say("Nothing was undone: the plan has changed. This is the new one."), "warning"
            )
        return visit.render(
            "undo.html", notice=notice, name=name, veto=veto, plan=plan, seal=seal, reach=reach
        )
    unheard = _veto(visit, actions) if veto else []
    done = _apply(visit, undoer, plan)
    tone = "warning" if unheard and done.tone == "good" else done.tone
    vetoed = [visit.say("Vetoed, and the agent is told.")] if veto else []
    return visit.done(Notice(done.text, tone, [*vetoed, *unheard, *done.lines]))


def _veto(visit: Visit, actions: list[Action]) -> list[str]:
    """Returns what the person has to be warned of."""
    heard = [record_veto(visit.gate, action, visit.field("reason")) for action in actions]
    return [] if all(heard) else [visit.say("The team's server has not heard, so it will not hold a repeat.")]


def _from_afar(visit: Visit, name: str, actions: list[Action], veto: bool, notice: Notice | None) -> Response:
    """Restore points stay on the machine that took them, but a veto reaches the agent from anywhere."""
    machine = actions[0].elsewhere or visit.ledger.chain.machine
    # A machine with only a token knows the action, but not the request that it carried out.
    names = [name] if name == actions[0].run else [action.id for action in actions]
    command = "; ".join(shlex.join(("nightlatch", "undo", it)) for it in reversed(names))
    by_hand = not all(Asker.of(visit.ledger, action.start).runs_errands for action in actions)
    advice = [where_to_undo(visit.gate, action) for action in reversed(actions)] if by_hand else []
    for action in actions if veto else ():
        require_vetoable(visit.gate, action)
    if veto and visit.field("without_undo"):
        unheard = _veto(visit, actions)
        if advice:
            return visit.done(
                Notice(visit.say("Vetoed, and the agent is told."), "warning", advice + unheard)
            )
        text = visit.say("Vetoed, and the agent is told. To undo it, run this on {machine}:", machine=machine)
        return visit.done(Notice(text, "warning", [command, *unheard]))
    return visit.render(
        "elsewhere.html",
        notice=notice,
        name=name,
        veto=veto,
        actions=actions,
        machine=machine,
        command=command,
        advice=advice,
    )


def _apply(visit: Visit, undoer: Undoer, plan: UndoPlan) -> Notice:
    if not plan.steps:
        return Notice(visit.say("Nothing was undone."), "warning", [*plan.conflicts, *plan.beyond])
    output: deque[str] = deque(maxlen=_OUTPUT_LINES)
    way_back = f"nightlatch undo {undoer.apply(plan, output.append)}"
    lines = [*plan.conflicts, *plan.beyond, *plan.kept, *output]
    if plan.has_failed:
        return Notice(visit.say("The undo failed."), "bad", lines)
    if plan.is_unheard:
        lines.append(UNHEARD)
    if plan.at_risk:
        lines.append(visit.say("If that overwrote later work, this brings the files back: {it}", it=way_back))
    elif not plan.tools:
        lines.append(visit.say("To take that back: {it}", it=way_back))
    if plan.conflicts or plan.beyond:
        return Notice(visit.say("Undone only in part."), "warning", lines)
    return Notice(visit.say("Undone."), "warning" if plan.is_unheard else "good", lines)
