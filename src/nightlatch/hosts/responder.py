"""Takes a hook event to the gate, and the gate's answer back. Nothing else can be asked here."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from nightlatch.hosts import Host, load_host
from nightlatch.hosts.host import Asked, Event, Paused, Prompted, Ran, Started, cause_of
from nightlatch.hosts.listener import Request
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.errors import NightlatchError

if TYPE_CHECKING:
    from nightlatch.guard.gate import Gate


@dataclass(frozen=True, slots=True)
class Responder:
    gate_for: Callable[[Request, Event], "Gate"]
    run: str = ""
    """If given, every event belongs to this run, whatever session it names."""

    def __call__(self, request: Request) -> str:
        host = load_host(request.host)
        try:
            event = host.read_event(request.payload, request.env)
            return self._pass_on(host, event, self.gate_for(request, event)) if event else ""
        except Exception as error:
            if not isinstance(error, NightlatchError):
                logging.exception("A hook event failed")
            return host.failure(request.payload, redact_text(cause_of(error)))

    def _pass_on(self, host: Host, event: Event, gate: "Gate") -> str:
        run = self.run or event.run
        match event.what:
            case Asked(call):
                answer = gate.ask(replace(call, run=run))
                return "" if answer.allowed else host.refusal(answer.message)
            case Ran(call, outcome):
                gate.report(replace(call, run=run), outcome)
            case Started():
                news = gate.begin_run(run, host.name)
                return host.news(news) if news else ""
            case Prompted(text):
                gate.note_task(run, text)
            case Paused():
                gate.pause_run(run)
        return ""
