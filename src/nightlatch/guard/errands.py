"""An errand is a held command, seen from the machine that asked for it and that alone may run it.

Invariants:
- A machine sees, surveys and collects only its own errands.
- Collecting turns "approved" into "running" in one transaction, so it succeeds once.
- An errand whose state or verdict is not the one that was approved goes back to the people.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from nightlatch.approvals.binding import Touched
from nightlatch.approvals.quorum import APPROVER_GONE, is_still_met
from nightlatch.approvals.requests import KEPT_SECONDS, UNDECIDED, Request, Stage, find_requests, get_request
from nightlatch.guard.admission import keep_survey
from nightlatch.guard.carrying_out import record_end, record_start
from nightlatch.guard.gate import Gate
from nightlatch.guard.looks import judge_word
from nightlatch.ledger.askers import Asker
from nightlatch.ledger.calls import read_verdict
from nightlatch.model.calls import SHELL, Call, Outcome
from nightlatch.model.effects import Effect
from nightlatch.model.errors import NotFound, Refusal
from nightlatch.model.verdicts import Decision, Verdict

_OPEN = (Stage.APPROVED, Stage.PENDING, Stage.EXPIRED, Stage.RUNNING)


@dataclass(frozen=True)
class Errand:
    id: str
    stage: Stage
    call: Call
    process: tuple[int, float] | None = None
    """The one that is running it."""


@dataclass(frozen=True)
class Survey:
    effects: tuple[Effect, ...]
    touches: tuple[Touched, ...]


@dataclass(frozen=True)
class Attempt:
    action: str
    """Chosen by the machine, so that it can ask again if the answer is lost."""
    process: tuple[int, float]
    fields: Mapping[str, Any] = field(default_factory=dict)
    """What undo and rollback need."""


class Dispatch(Protocol):
    """Where a machine gets its errands: the team's database, or its server."""

    def waiting(self, *, approved_only: bool) -> list[Errand]: ...

    def resurvey(self, errand: Errand, survey: Survey) -> None: ...

    def collect(self, errand: Errand, survey: Survey, attempt: Attempt) -> Verdict | None:
        """The verdict under which it may now run. None if it has gone back to the people."""

    def hand_back(self, errand: Errand, why: str) -> None: ...

    def finish(self, errand: Errand, outcome: Outcome | None) -> None:
        """None says that the outcome will never be known."""


class Errands:
    def __init__(self, gate: Gate, asker: Asker) -> None:
        self._gate, self._ledger, self._asker = gate, gate.ledger, asker

    def waiting(self, *, approved_only: bool) -> list[Errand]:
        stages = (Stage.APPROVED,) if approved_only else _OPEN
        after = 0 if approved_only else self._ledger.seq_at(time.time() - KEPT_SECONDS)
        found = (
            request for stage in stages for request in find_requests(self._ledger, status=stage, after=after)
        )
        return [self._describe(request) for request in found if self._is_errand(request)]

    def get(self, name: str) -> Errand:
        return self._describe(self._own(name))

    def resurvey(self, errand: Errand, survey: Survey) -> None:
        with self._ledger.transaction():
            if (request := self._own(errand.id)).stage in UNDECIDED:
                self._note_survey(request, survey)

    def collect(self, errand: Errand, survey: Survey, attempt: Attempt) -> Verdict | None:
        with self._ledger.transaction():
            request = self._own(errand.id)
            begun = self._ledger.event(id=attempt.action)
            if begun and request.stage is Stage.RUNNING and begun.body.get("request") == request.id:
                return read_verdict(begun)
            approval = request.latest("request.approved")
            if begun or approval is None or request.stage is not Stage.APPROVED:
                raise Refusal(f"Request {request.id} is {request.stage}, so it cannot be collected.")
            judged = judge_word(self._gate, request, request.original(), survey.effects)
            if judged.verdict.decision is Decision.DENY:
                changes = [judged.verdict.reason]
            elif not is_still_met(request, approval, judged.demands):
                changes = [APPROVER_GONE]
            else:
                now = judged.binding(list(survey.touches))
                changes = now.changes_since(request.binding(approval), shown=approval.body["shown"])
            if changes:
                self._note_survey(request, survey)
                self._return(request, changes)
                return None
            request.note(
                "request.collected", {"action": attempt.action, "process": attempt.process}, Stage.RUNNING
            )
            return record_start(self._gate, request, judged, attempt.action, attempt.fields)

    def hand_back(self, errand: Errand, why: str) -> None:
        with self._ledger.transaction():
            if (request := self._own(errand.id)).stage is Stage.APPROVED:
                self._return(request, [why])

    def finish(self, errand: Errand, outcome: Outcome | None) -> None:
        request = self._own(errand.id)
        with self._ledger.transaction():
            started = request.started
            if request.reloaded().stage is not Stage.RUNNING or started is None:
                return
            if outcome is None:
                request.note("request.lost", {})
                return
            record_end(request, outcome)
        if request.is_from_here:
            self._gate.report(request.original().call, outcome, started.body["action"])

    def _own(self, name: str) -> Request:
        request = get_request(self._ledger, name)
        if not self._is_errand(request):
            raise NotFound(f"Request {request.id} is not a command that this machine is waiting to run.")
        return request

    def _is_errand(self, request: Request) -> bool:
        asked = request.asked
        return (
            asked.body["tool"] == SHELL
            and request.asker.is_at(self._asker)
            and time.time() - asked.at < KEPT_SECONDS
            and request.original().is_command
            and request.latest("request.lost") is None
        )

    def _describe(self, request: Request) -> Errand:
        started = request.started if request.stage is Stage.RUNNING else None
        process = (started.body["process"][0], started.body["process"][1]) if started else None
        return Errand(request.id, request.stage, request.original().call, process)

    def _note_survey(self, request: Request, survey: Survey) -> None:
        judged = judge_word(self._gate, request, request.original(), survey.effects)
        kept, last = keep_survey(self._ledger, judged, list(survey.touches)), request.surveyed.body
        if any(last[name] != digest for name, digest in kept.items()):
            request.note("request.surveyed", kept)

    def _return(self, request: Request, changes: list[str]) -> None:
        request.note("request.returned", {"changes": changes}, Stage.PENDING)
