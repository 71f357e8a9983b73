"""Ways to settle a held call before the morning: the host's own prompt, a short wait, or deferring it."""

import time

from nightlatch.approvals import news
from nightlatch.approvals.requests import UNDECIDED, Request, Stage, earlier_request, get_request
from nightlatch.guard.admission import Answer
from nightlatch.guard.gate import Gate
from nightlatch.guard.switches import why_stopped
from nightlatch.ledger.calls import essence
from nightlatch.ledger.ledger import new_id
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.calls import Call
from nightlatch.model.people import person
from nightlatch.model.verdicts import Decision
from nightlatch.undo.actions import Status, title

_LOOK_SECONDS = 0.1
_RECENT_PROMPTS = 50
_CARRIED_OUT = (Stage.RUNNING, Stage.DONE, Stage.FAILED)


def put_to_prompt(gate: Gate, call: Call, answer: Answer) -> str:
    """Moves a request from the queue to the prompt, so that it can be approved in one place only.

    Returns the question, or nothing if it has just been decided or a rule names its approvers. No hook fires
    between the person's yes and the tool, so it saves now.
    """
    if gate.explain(call).demands:
        return ""
    saved = gate.recorder.prepare(answer.verdict.effects, call.env) | {"saved_at": time.time()}
    with gate.ledger.transaction():
        request = get_request(gate.ledger, answer.id)
        if request.stage not in UNDECIDED:
            return ""
        request.note("request.prompted", {"call_id": call.id, "saved": saved}, Stage.WITHDRAWN)
        # Nor does a hook fire on a no, so that is the answer until the call has run.
        gate.hold_in_other_runs(request, "")
    verdict = answer.verdict
    return redact_text(
        f"Nightlatch holds this as request {answer.id} (rule {verdict.rule}). {verdict.reason}"
    )


def close_prompted(gate: Gate, call: Call) -> str:
    """If the call that has just run was put to the prompt, records the yes. Returns the action's id."""
    recent = gate.ledger.events(
        run=call.run, kind="request.prompted", newest_first=True, limit=_RECENT_PROMPTS
    )
    prompted = next((event for event in recent if event.body["call_id"] == call.id), None)
    if prompted is None:
        return ""
    request = get_request(gate.ledger, prompted.id)
    if request.stage is not Stage.WITHDRAWN:
        return ""
    examined = gate.judge.examine(call, gate.policies.in_force(), None, request.original().effects)
    action_id, reason = new_id(), f"Approved by {person()} at the agent's prompt, as request {request.id}."
    with gate.ledger.transaction():
        judged = gate.judge.judge(examined)
        if judged.verdict.decision is Decision.DENY:
            reason += f" By then it would have been refused: {judged.verdict.reason}"
        judged = judged.overruled(Decision.ALLOW, reason)
        extra = {**prompted.body["saved"], "request": request.id}
        gate.judge.record(
            judged, extra, event_id=action_id, subject=f"action:{action_id}", status=Status.OPEN
        )
        request.note("request.used", {"action": action_id, "by": person()}, Stage.USED)
        _tell_other_runs(gate, request, call)
    return action_id


def _tell_other_runs(gate: Gate, request: Request, call: Call) -> None:
    """Those that asked before the prompt opened, or while it was open."""
    ledger, told, asked = gate.ledger, _ran_elsewhere(request), [request]
    if (twin := _request_for(gate, call)) and twin.stage in (*UNDECIDED, Stage.APPROVED):
        twin.note("request.withdrawn", {"reason": told}, Stage.WITHDRAWN)  # or it would run twice
        asked.append(twin)
    runs = {event.run for it in asked for event in ledger.events(subject=f"request:{it.id}", kind="call")}
    for run in runs - {call.run}:
        news.post(ledger, run, call.agent, told, machine=ledger.chain.machine)


def _ran_elsewhere(request: Request) -> str:
    what = f"Request {request.id} (`{title(request.asked.body)[:200]}`)"
    return f"{what} was approved at the prompt of another session, and ran there. Do not run it again."


def await_decision(gate: Gate, request_id: str, run: str, seconds: float) -> tuple[Request, bool]:
    """Also returns whether the call has to be judged again."""
    deadline = time.monotonic() + seconds
    request = get_request(gate.ledger, request_id)
    while request.stage in (Stage.PENDING, Stage.RUNNING) and time.monotonic() < deadline:
        if request.stage is Stage.PENDING and why_stopped(gate.ledger, run):
            return request, True
        time.sleep(_LOOK_SECONDS)
        request = request.reloaded()
    return request, request.stage not in UNDECIDED


def deferred_request(gate: Gate, call: Call) -> Request | None:
    """The request of a call that the host now takes up again. A new call like it has another id."""
    request = _request_for(gate, call)
    deferrals = (
        gate.ledger.events(subject=f"request:{request.id}", kind="request.deferred") if request else ()
    )
    return request if any(event.body["call_id"] == call.id for event in deferrals) else None


def already_carried_out(gate: Gate, request: Request) -> str:
    """What to tell the agent if `approve` has taken the command over, so that the host must not run it."""
    if request.stage is Stage.USED and request.latest("request.prompted"):
        return _ran_elsewhere(request)
    if request.stage not in _CARRIED_OUT:
        return ""
    finished = request.latest("request.finished")
    ending = f"It ended with exit code {finished.body['exit_code']}." if finished else "It has not ended."
    told = f"Request {request.id} was approved, and Nightlatch ran the command for you. {ending}"
    unheard = gate.begin_run(request.run, request.asked.body["agent"])
    return f"{told} Do not run it again.\n{unheard}".strip()


def _request_for(gate: Gate, call: Call) -> Request | None:
    return earlier_request(gate.ledger, call, gate.ledger.fingerprint(*essence(call))) if call.id else None
