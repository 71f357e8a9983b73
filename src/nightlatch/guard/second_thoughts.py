"""When a person changes their mind: vetoing an L2 action, and owning up to a mistaken approval."""

import time
from collections.abc import Sequence
from enum import StrEnum

from nightlatch.approvals import cautions, news
from nightlatch.approvals.groups import approved_together, group_of, is_group
from nightlatch.approvals.quorum import ENDORSED, latest_yes
from nightlatch.approvals.requests import Request, Stage, get_request
from nightlatch.guard import switches
from nightlatch.guard.gate import Gate
from nightlatch.ledger.askers import Asker
from nightlatch.model.effects import Level
from nightlatch.model.errors import Refusal
from nightlatch.model.people import person
from nightlatch.undo.actions import Action, Status, load_action

_HAS_RUN = (Stage.USED, Stage.RUNNING, Stage.DONE, Stage.FAILED)


class Cause(StrEnum):
    UNCLEAR_CARD = "unclear-card"
    WRONG_DEFAULT = "wrong-default"
    WRONG_LEVEL = "wrong-level"


def veto_deadline(gate: Gate, action: Action) -> float | None:
    """None for an action that is not open to veto."""
    return None if action.status is Status.UNDONE else _window_end(gate, action)


def _window_end(gate: Gate, action: Action) -> float | None:
    deadline = action.start.at + gate.policies.in_force().policy.approvals.veto_seconds
    return deadline if action.level is Level.L2 and time.time() < deadline else None


def undone_without_a_veto(gate: Gate, actions: Sequence[Action]) -> list[Action]:
    """A veto still has a use, since an undo does not keep the agent from doing it again."""
    undone = (action for action in actions if action.status is Status.UNDONE and not action.undoes)
    return [action for action in undone if _window_end(gate, action) and not action.is_vetoed]


def require_vetoable(gate: Gate, action: Action) -> None:
    if veto_deadline(gate, action) is not None:
        return
    if action.status is Status.UNDONE:
        raise Refusal(f"{action.id} has already been undone.")
    why = "its veto window has closed" if action.level is Level.L2 else f"it is {action.level.label}, not L2"
    raise Refusal(f"{action.id} cannot be vetoed: {why}. `nightlatch undo {action.id}` may still work.")


def record_veto(gate: Gate, action: Action, reason: str, *, is_told: bool = False) -> bool:
    """Returns whether a repeat will be held. `is_told` if the agent hears of it on its own machine."""
    ledger, subject = gate.ledger, f"action:{action.id}"
    with ledger.transaction():
        if not ledger.event(subject=subject, kind="action.vetoed"):  # or the undo is being tried again
            ledger.append(
                "action.vetoed", {"by": person(), "reason": reason}, run=action.run, subject=subject
            )
            cautions.note_veto(ledger, action, reason, gate.policies.in_force().policy)
            if not is_told:
                told = f"A person vetoed `{action.title[:200]}`. Do not do it again. {reason}".strip()
                agent, machine = action.start.body.get("agent", ""), Asker.of(ledger, action.start).machine
                news.post(ledger, action.run, agent, told, machine=machine)
    return remote.report_undoing(action) if (remote := gate.remote) else True


def _has_a_yes(request: Request) -> bool:
    """The first of several that it needs can be a mistake too."""
    if request.stage is Stage.PENDING:
        return (yes := latest_yes(request)) is not None and yes.kind == ENDORSED
    return request.stage in (Stage.APPROVED, *_HAS_RUN)


def mistaken_requests(gate: Gate, name: str) -> list[Request]:
    """The request with this id or behind this action, or a group's that have an approval to take back."""
    if not is_group(name):
        action = load_action(gate.ledger, name)
        return [get_request(gate.ledger, action.start.body.get("request", name) if action else name)]
    if not (found := [it for it in approved_together(gate.ledger, name) if _has_a_yes(it)]):
        raise Refusal(f"No standing approval is recorded under {name}. Give the id of each request instead.")
    return found


def rest_of_its_group(gate: Gate, request: Request) -> list[str]:
    """A line on the approvals that came with a mistaken one, and that still stand."""
    group = group_of(request)
    members = approved_together(gate.ledger, group) if group else []
    rest = [it.id for it in members if _has_a_yes(it) and not it.latest("request.mistaken")]
    command = f"nightlatch mistake {group} --cause CAUSE"
    return [f"It was approved with {', '.join(rest)}. To take those back too: {command}"] if rest else []


def record_mistake(gate: Gate, request: Request, cause: Cause) -> tuple[list[str], bool]:
    """Stops the runs that asked and that made the call, and withdraws the approval if there is still time.

    Returns those runs, and whether the call has run.
    """
    with gate.ledger.transaction():
        request = request.reloaded()
        stage = request.stage
        if not _has_a_yes(request):
            raise Refusal(f"Request {request.id} is {stage}, so there is no approval to take back.")
        has_run = stage in _HAS_RUN
        earlier, use = request.latest("request.mistaken"), request.latest("request.used")
        call = use and gate.ledger.event(id=use.body["action"])
        if not (has_run and earlier and earlier.body["cause"] == cause):  # or the rollback is tried again
            body = {"by": person(), "cause": cause}
            request.note("request.mistaken", body, None if has_run else Stage.WITHDRAWN)
            gate.hold_in_other_runs(request, "it was approved by mistake")
            by_another = f" The run `{call.run}` made the call." if call and call.run != request.run else ""
            advice = f"Do not build on it.{by_another}" if has_run else "It has not run. Do not make it."
            told = request.tell(f"was approved by mistake. {advice}")
            if call and by_another:
                machine = Asker.of(gate.ledger, call).machine
                news.post(gate.ledger, call.run, call.body.get("agent", ""), told, machine=machine)
        runs = list(dict.fromkeys((request.run, call.run if call else request.run)))
        for run in runs:
            switches.run_stop(gate.ledger, run).turn_on(f"request {request.id} was approved by mistake")
    return runs, has_run
