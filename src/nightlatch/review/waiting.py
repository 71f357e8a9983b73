"""The first part of the morning: what waits for a person, and what is still open to veto."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from nightlatch.approvals.bearings import differences
from nightlatch.approvals.requests import KEPT_SECONDS, Request, Stage, find_requests
from nightlatch.approvals.since import overtaken_by_policy
from nightlatch.guard.gate import Gate
from nightlatch.guard.second_thoughts import veto_deadline
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.events import timestamp
from nightlatch.review.marks import reviewed_at
from nightlatch.review.sections import Vetoable, Waiting
from nightlatch.runs.summaries import PersonCall
from nightlatch.undo.actions import Action, Status, load_action, title

_MOST_VETOABLE = 200


def describe_queue(requests: Sequence[Request]) -> list[Waiting]:
    apart = differences(requests)
    return [replace(describe_request(request), differs_in=apart.get(request.id, "")) for request in requests]


def describe_request(request: Request) -> Waiting:
    asked = request.asked.body
    return Waiting(
        id=request.id,
        run=request.run,
        tool=asked["tool"],
        args=asked["args"],
        title=title(asked),
        rule=asked["rule"],
        reason=asked["reason"],
        asked=asked["asked"],
        expires=timestamp(request.expires),
    )


def describe_expired(request: Request) -> Waiting:
    described, approval = describe_request(request), request.latest("request.approved")
    if approval is None or approval.seq < request.asked.seq:
        return described
    return replace(described, reason=f"It was approved, but not used in time. {described.reason}")


def describe_approved(request: Request, version: str) -> Waiting:
    approval = request.latest("request.approved")
    assert approval is not None
    if approval.body.get("errand"):
        what_next = f"It runs once, on {request.asker.machine}, which has yet to collect it."
    else:
        what_next = "It runs once, when the agent makes it again."
    reason = next(overtaken_by_policy(request, version), what_next)
    return replace(describe_request(request), reason=reason, expires=timestamp(approval.body["expires"]))


def describe_call(call: PersonCall) -> Waiting:
    return Waiting(call.id, call.run, call.tool, call.args, call.title, call.tool, call.text, 1, "")


def cut_short(ledger: Ledger) -> Iterator[Request]:
    for request in find_requests(ledger, status=Stage.RUNNING):
        if request.outcome_unknown and reviewed_at(ledger, request.run) < request.subject.latest:
            yield request


def expired(ledger: Ledger) -> Iterator[Request]:
    for status in (Stage.EXPIRED, Stage.PENDING, Stage.APPROVED):
        for request in find_requests(ledger, status=status):
            recent = request.asked.at > time.time() - KEPT_SECONDS
            if recent and request.stage is Stage.EXPIRED:
                mark = ledger.event(run=request.run, kind="run.reviewed")
                if mark is None or mark.at < _lapsed_at(request):
                    yield request


def _lapsed_at(request: Request) -> float:
    """An approval has a time of its own, which may end after the request's."""
    approval = request.latest("request.approved")
    return max(request.expires, float(approval.body.get("expires", 0)) if approval else 0)


def open_to_veto(gate: Gate) -> list[Vetoable]:
    ledger = gate.ledger
    start = ledger.seq_at(time.time() - gate.policies.in_force().policy.approvals.veto_seconds)
    candidates = ledger.events(
        after=start, containing='"level":"L2"', newest_first=True, limit=_MOST_VETOABLE
    )
    actions = filter(None, (load_action(ledger, event.id) for event in reversed(list(candidates))))
    return [
        Vetoable(
            action.id,
            action.run,
            action.title,
            timestamp(deadline),
            _can_be_undone(action),
            action.status is Status.FAILED,
        )
        for action in actions
        if not (action.is_vetoed or action.stands_without_its_tool)
        and (deadline := veto_deadline(gate, action))
    ]


def _can_be_undone(action: Action) -> bool:
    """A tool's own undo needs the result, which may not have been kept."""
    body = action.start.body
    lacks_result = "undo" in body and action.status is Status.DONE and "tool.returned" not in action.marks
    return bool(body["undoable"]) and not lacks_result
