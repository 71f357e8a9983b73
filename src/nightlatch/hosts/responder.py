"""Takes a hook event to the gate, and the gate's answer back. Nothing else can be asked here."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from nightlatch.approvals.requests import get_request
from nightlatch.guard import messages
from nightlatch.guard.gate import Gate
from nightlatch.hosts import Host, holds, load_host
from nightlatch.hosts.host import Asked, Event, Handover, Paused, Prompted, Ran, Started, cause_of
from nightlatch.hosts.listener import Request
from nightlatch.hosts.twins import Twins
from nightlatch.ledger.calls import essence
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.calls import Call
from nightlatch.model.errors import NightlatchError
from nightlatch.model.verdicts import Decision
from nightlatch.policy.holds import Holds
from nightlatch.policy.hyphens import respelt

UNGUARDED = "Nightlatch is not guarding this folder, which has no policy. `nightlatch init` gives it one."

_RECENT_CALLS = 50


@dataclass(frozen=True, slots=True)
class Responder:
    gate_for: Callable[[Request, Event], Gate | None]
    """None for a folder that nobody has asked to guard."""
    run: str = ""
    """If given, every event belongs to this run, whatever session it names."""
    unfinished: Callable[[Request, Gate, str], str] | None = None
    """Given the run of an agent that wants to stop, what it has to do first."""
    _twins: Twins = field(default_factory=Twins, init=False)

    def __call__(self, request: Request) -> str:
        host = load_host(request.host)
        try:
            event = host.read_event(request.payload, request.env)
            return (self._respond(request, host, event) if event else "") or host.assent(request.payload)
        except Exception as error:
            if not isinstance(error, NightlatchError):
                logging.exception("A hook event failed")
            return host.failure(request.payload, redact_text(cause_of(error)))

    def _respond(self, request: Request, host: Host, event: Event) -> str:
        gate = self.gate_for(request, event)
        if gate is None:
            return host.notice(UNGUARDED) if isinstance(event.what, Started) else ""
        output, is_first = self._twins.once(
            request, str(gate.workspace), lambda: self._pass_on(request, host, event, gate)
        )
        return output if is_first or isinstance(event.what, Asked) else ""

    def _pass_on(self, request: Request, host: Host, event: Event, gate: Gate) -> str:
        run = self.run or event.run
        match event.what:
            case Asked(call, again, handover):
                call = respelt(replace(call, run=run), gate.policies.in_force().text)
                if again and _was_allowed(call, gate):
                    return ""
                return _ask(host, gate, call, None if self.run else handover)  # a run parks its own task
            case Ran(call, outcome, was_denied, takes_news):
                call = respelt(replace(call, run=run), gate.policies.in_force().text)
                if was_denied and not _is_awaited(call, gate):
                    return ""
                may_prompt = gate.policies.in_force().policy.holds.prompt
                gate.report(call, outcome, holds.close_prompted(gate, call) if may_prompt else "")
                if takes_news and (news := messages.news(gate.news(run, host.name))):
                    return host.news(news)
            case Started():
                news = gate.begin_run(run, host.name)
                return host.news(news) if news else ""
            case Prompted(text):
                gate.note_task(run, text)
            case Paused(can_go_on):
                gate.pause_run(run)
                work = self.unfinished(request, gate, run) if self.unfinished and can_go_on else ""
                return host.back_to_work(redact_text(work)) if work else ""
        return ""


def _ask(host: Host, gate: Gate, call: Call, handover: Handover | None) -> str:
    terms = Holds() if gate.remote else gate.policies.in_force().policy.holds  # its requests are not here
    deferred = holds.deferred_request(gate, call) if terms.defer else None
    if deferred and (told := holds.already_carried_out(gate, deferred)):
        return host.refusal(told)
    answer = gate.ask(call)
    prompt = handover if handover and handover.way == "prompt" and terms.prompt else None
    if answer.verdict.decision is Decision.HOLD and (prompt or terms.wait_seconds):
        if prompt and (question := holds.put_to_prompt(gate, call, answer)):
            return prompt.output(question)
        request, has_news = holds.await_decision(gate, answer.id, call.run, terms.wait_seconds or 0)
        if told := holds.already_carried_out(gate, request):
            return host.refusal(told)
        answer = gate.ask(call) if has_news else answer
    if answer.verdict.decision is Decision.HOLD and handover and handover.way == "defer" and terms.defer:
        get_request(gate.ledger, answer.id).note("request.deferred", {"call_id": call.id})
        return handover.output(answer.message)
    return "" if answer.allowed else host.refusal(answer.message)


def _was_allowed(call: Call, gate: Gate) -> bool:
    verdicts = _verdicts_on(call, gate) if call.id else ()
    return any((it.get("cwd"), it["verdict"]) == (call.cwd, Decision.ALLOW) for it in verdicts)


def _is_awaited(call: Call, gate: Gate) -> bool:
    """Whether the latest verdict on this call let it run."""
    latest = next(_verdicts_on(call, gate), None)
    return latest is not None and latest["verdict"] == Decision.ALLOW


def _verdicts_on(call: Call, gate: Gate) -> Iterator[Mapping[str, Any]]:
    """The recent ones with its id and its arguments, newest first."""
    recent = gate.ledger.events(run=call.run, kind="call", newest_first=True, limit=_RECENT_CALLS)
    wanted = (call.id, gate.ledger.fingerprint(*essence(call)))
    return (it.body for it in recent if (it.body.get("call_id", ""), it.body.get("fingerprint")) == wanted)
