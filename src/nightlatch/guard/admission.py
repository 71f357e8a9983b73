"""Takes one examined call to its recorded answer."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from nightlatch.approvals.binding import Touched
from nightlatch.approvals.requests import (
    KEPT_SECONDS,
    UNDECIDED,
    Original,
    Request,
    Stage,
    earlier_request,
)
from nightlatch.approvals.survey import survey
from nightlatch.guard import messages, receipts
from nightlatch.guard.judge import Examined, Judge, Judged
from nightlatch.ledger.ledger import Ledger, new_id
from nightlatch.model.effects import Level
from nightlatch.model.faults import crash_point
from nightlatch.model.verdicts import Decision, Verdict
from nightlatch.undo.actions import Status
from nightlatch.undo.recorder import Recorder


@dataclass(frozen=True, slots=True)
class Answer:
    id: str
    """The verdict's event. For a held call, the request."""
    verdict: Verdict
    message: str = ""
    """For the agent, when the call may not run."""
    only: tuple[str, ...] | None = None
    """The items that a person approved, if not all."""

    @property
    def allowed(self) -> bool:
        return self.verdict.decision is Decision.ALLOW


class Admission:
    """Slow work must not hold the ledger's lock, yet only a verdict says which is needed.

    So a pass that finds something missing records nothing, and the call is judged again once that is at hand.
    """

    def __init__(
        self, ledger: Ledger, judge: Judge, examined: Examined, recorder: Callable[[], Recorder]
    ) -> None:
        self._ledger = ledger
        self._judge = judge
        self._examined = examined
        self._recorder = recorder
        self._touches: list[Touched] | None = None
        self._saved: dict[str, Any] | None = None

    def answer(self) -> Answer:
        while True:
            with self._ledger.transaction():
                result = self._try()
            if isinstance(result, Answer):
                crash_point("gate.before-answer")
                return result
            result()

    def _try(self) -> Answer | Callable[[], None]:
        examined = self._examined
        if examined.declared:
            receipts.raise_if_repeated(self._ledger, examined.call, examined.fingerprint)
        judged = self._judge.judge(examined)
        if judged.verdict.decision is Decision.DENY:
            return self._deny(judged)
        request = earlier_request(self._ledger, examined.call, examined.fingerprint)
        if judged.verdict.decision is Decision.ALLOW:
            return self._allow(judged, request)
        if request and (declined := self._declined(request)):
            return self._deny(judged.overruled(Decision.DENY, declined, "request.declined"))
        if self._touches is None:
            return self._survey
        if request and self._approval_holds(request, judged, self._touches):
            return self._allow(
                judged.overruled(Decision.ALLOW, f"Approved as request {request.id}."), request
            )
        return self._hold(judged, request, self._touches)

    def _survey(self) -> None:
        self._touches = survey(self._examined.effects, self._examined.declared, self._ledger.workspace)

    def _save(self) -> None:
        examined = self._examined
        needless = examined.declared and examined.declared.saves_rows
        self._saved = {} if needless else self._recorder().prepare(examined.effects, examined.call.env)
        crash_point("gate.after-restore-point")

    def _declined(self, request: Request) -> str:
        """A person's no stands for the rest of that run, or for as long as a request would have waited."""
        patience = self._examined.edition.policy.approvals.expire_seconds
        if request.stage not in (Stage.REJECTED, Stage.EDITED) or request.run != self._examined.call.run:
            return ""
        decision = request.latest(f"request.{request.stage}")
        return str(decision.body["told"]) if decision and time.time() - decision.at < patience else ""

    def _approval_holds(self, request: Request, judged: Judged, touches: list[Touched]) -> bool:
        approval = request.latest("request.approved") if request.stage is Stage.APPROVED else None
        return approval is not None and not judged.binding(touches).changes_since(request.binding(approval))

    def _deny(self, judged: Judged) -> Answer:
        subject = f"refusal:{self._examined.call.run}"
        event = self._judge.record(judged, {}, event_id=new_id(), subject=subject, status="refused")
        return Answer(event.id, judged.verdict, messages.denied(judged.verdict))

    def _allow(self, judged: Judged, request: Request | None) -> Answer | Callable[[], None]:
        examined, event_id = self._examined, new_id()
        acts = judged.verdict.level > Level.L0 or judged.verdict.observed is not None
        if acts and self._saved is None:
            return self._save
        extra = dict(self._saved or {})
        only = None
        if request and request.stage is Stage.APPROVED:
            extra["request"] = request.id
            only = self._approved_items(request)
            request.note("request.used", {"action": event_id}, Stage.USED)
        elif request and request.stage in UNDECIDED:
            # Approving it after this would do the same thing twice.
            request.note(
                "request.withdrawn", {"reason": "The same call has since been allowed."}, Stage.WITHDRAWN
            )
        if examined.declared:
            extra |= {"undo": examined.declared.undo} if examined.declared.undo else {}
            receipts.open_receipt(self._ledger, examined.call, examined.fingerprint)
        subject, status = (f"action:{event_id}", Status.OPEN) if acts else ("", "")
        self._judge.record(judged, extra, event_id=event_id, subject=subject, status=status)
        return Answer(event_id, judged.verdict, only=only)

    def _approved_items(self, request: Request) -> tuple[str, ...] | None:
        approval = request.latest("request.approved")
        if approval is None or "only" not in approval.body:
            return None
        return tuple(json.loads(self._ledger.fetch(approval.body["only"]) or "[]"))

    def _hold(self, judged: Judged, request: Request | None, touches: list[Touched]) -> Answer:
        merged = request if request and request.stage in (*UNDECIDED, Stage.APPROVED) else None
        request_id = record_hold(self._ledger, self._judge, judged, touches, merged)
        examined = self._examined
        carried_out = Original(examined.call, examined.effects, examined.declared).is_command
        message = messages.held(request_id, examined.call, judged.verdict, carried_out=carried_out)
        return Answer(request_id, judged.verdict, message)


def record_hold(
    ledger: Ledger, judge: Judge, judged: Judged, touches: list[Touched], merged: Request | None
) -> str:
    """Opens a request, or asks an open one again. Returns its id."""
    examined, event_id = judged.examined, new_id()
    request_id = merged.id if merged else event_id
    extra = {
        "request": request_id,
        "asked": merged.asked.body["asked"] + 1 if merged else 1,
        "expires": time.time() + examined.edition.policy.approvals.expire_seconds,
        "original": ledger.keep(
            Original(examined.call, examined.effects, examined.declared).encode(), KEPT_SECONDS
        ),
        "binding": ledger.keep(judged.binding(touches).encode(), KEPT_SECONDS),
    }
    judge.record(judged, extra, event_id=event_id, subject=f"request:{request_id}", status=Stage.PENDING)
    return request_id
