"""Takes one examined call to its recorded answer."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from nightlatch.approvals import cautions, refusals
from nightlatch.approvals.binding import Touched
from nightlatch.approvals.editors import editors
from nightlatch.approvals.items import approved_items, keep_chosen, left_out, not_left_out
from nightlatch.approvals.quorum import is_still_met
from nightlatch.approvals.requests import (
    KEPT_SECONDS,
    UNDECIDED,
    Original,
    Request,
    Stage,
    aim_fields,
    approved_twin,
    earlier_request,
)
from nightlatch.guard import messages, receipts
from nightlatch.guard.judge import Examined, Judge, Judged
from nightlatch.guard.policies import Policies
from nightlatch.ledger.askers import Asker, started_by
from nightlatch.ledger.ledger import Ledger, new_id
from nightlatch.model.calls import SHELL
from nightlatch.model.effects import Level
from nightlatch.model.events import Event
from nightlatch.model.faults import crash_point
from nightlatch.model.people import person, signed_in
from nightlatch.model.records import record
from nightlatch.model.verdicts import Decision, Verdict
from nightlatch.policy import gates
from nightlatch.policy.objections import Objection
from nightlatch.undo.actions import Status


@record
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


@dataclass(frozen=True, slots=True)
class Groundwork:
    """The slow work that a verdict may call for, on the machine where the call was made."""

    survey: Callable[[Examined], list[Touched]]
    save: Callable[[Examined], dict[str, Any]]
    """Takes a restore point, and returns the fields that undo needs."""
    event_id: str = ""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """Recorded with the verdict, whatever that is."""
    is_done: bool = False
    """Another machine has done it, so asking for it costs nothing."""


class Admission:
    """Slow work must not hold the ledger's lock, yet only a verdict says which is needed.

    So a pass that finds something missing records nothing, and the call is judged again once that is at hand.
    """

    def __init__(self, ledger: Ledger, judge: Judge, examined: Examined, groundwork: Groundwork) -> None:
        self._ledger = ledger
        self._judge = judge
        self._examined = examined
        self._groundwork = groundwork
        self._id = groundwork.event_id or new_id()
        self._touches = groundwork.survey(examined) if groundwork.is_done else None
        self._saved = groundwork.save(examined) if groundwork.is_done else None

    def answer(self) -> Answer:
        while True:
            result = self._ledger.chain.atomically(self._try)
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
        request = earlier_request(
            self._ledger, examined.call, examined.fingerprint, examined.asker, examined.declared
        )
        if request and request.is_declined_for(examined.call.run):
            would_run = judged.verdict.decision is Decision.ALLOW
            if would_run and examined.call.tool == SHELL and self._touches is None:
                return self._survey  # the script that it runs may have been mended
            if declined := self._declined(request, judged):
                tell = messages.refused if request.stage is Stage.EDITED else messages.denied
                return self._deny(judged.overruled(Decision.DENY, declined, "request.declined"), tell)
        if request and self._lacks_its_preview(request):
            reason = f"Request {request.id} has a preview. Ask with that in `declared`, and a new key."
            return self._deny(judged.overruled(Decision.DENY, reason, "request.preview"), messages.refused)
        if judged.facts.cautions and request and request.stage is Stage.APPROVED:
            if self._touches is None:
                return self._survey
            judged = self._as_approved(request, judged, self._touches)
        if judged.verdict.decision is Decision.ALLOW:
            unused = request if request and request.stage in (Stage.APPROVED, *UNDECIDED) else None
            return self._allow(judged, request, not_left_out(unused, examined.declared) if unused else None)
        if self._touches is None:
            return self._survey
        if request and self._approval_holds(request, judged, self._touches):
            approved = judged.overruled(Decision.ALLOW, f"Approved as request {request.id}.")
            return self._allow(approved, request, approved_items(request, examined.declared))
        return self._hold(judged, request, self._touches)

    def _lacks_its_preview(self, request: Request) -> bool:
        """A client of the API that left it out would get past the items that held the call."""
        examined = self._examined
        has_one = examined.declared and examined.declared.preview
        if has_one or examined.asker.runs_errands or examined.edition.policy.mode == "observe":
            return False
        held = request.original_if_kept() if request.stage in (Stage.APPROVED, *UNDECIDED) else None
        if not (held and held.declared and (preview := held.declared.preview)):
            return False
        is_critical = request.stage is Stage.EXPIRED and bool(preview.critical)
        return request.stage is Stage.PENDING or is_critical or approved_items(request) is not None

    def _survey(self) -> None:
        self._touches = self._groundwork.survey(self._examined)

    def _save(self) -> None:
        self._saved = self._groundwork.save(self._examined)
        crash_point("gate.after-restore-point")

    def _declined(self, request: Request, judged: Judged) -> str:
        """A person's no stands for the rest of that run, up to its time."""
        patience = self._examined.edition.policy.approvals.no_seconds
        no = request.latest(f"request.{request.stage}")
        if no is None:
            return ""
        call, would_run = self._examined.call, judged.verdict.decision is Decision.ALLOW
        if time.time() - no.at >= patience and not refusals.outlasts_its_time(
            request, no, call, would_run=would_run
        ):
            return ""
        is_lifted = would_run and self._is_lifted(request, no, judged)
        return "" if is_lifted else str(no.body["told"])

    def _is_lifted(self, request: Request, no: Event, judged: Judged) -> bool:
        attempt, edition = self._examined.attempt, self._examined.edition
        is_command = attempt.call.tool == SHELL
        if is_command and refusals.is_mended(request, attempt, self._touches or ()):
            return True
        is_new = edition.version != request.asked.body["policy"] or judged.verdict.rule.startswith("grant.")
        return (is_command or is_new) and refusals.is_overridden(
            request, no, attempt, judged.facts.grants, edition.policy
        )

    def _as_approved(self, request: Request, judged: Judged, touches: list[Touched]) -> Judged:
        """An item that another approval left out is no reason to wait, if this one leaves it out too."""
        narrowed = self._judge.judge(self._examined, only=not_left_out(request, self._examined.declared))
        runs = narrowed.verdict.decision is Decision.ALLOW or self._approval_holds(request, narrowed, touches)
        return narrowed if runs else judged

    def _approval_holds(self, request: Request, judged: Judged, touches: list[Touched]) -> bool:
        approval = request.latest("request.approved") if request.stage is Stage.APPROVED else None
        if approval is None or not is_still_met(request, approval, judged.demands):
            return False
        touches = [touched for touched in touches if request.binds(touched, self._examined.declared)]
        approved = request.binding(approval).unordered()
        # A tool's card may warn that its files have moved, which is no part of the call.
        shown = not self._examined.hides_its_files
        return not judged.binding(touches).unordered().changes_since(approved, shown=shown)

    def _deny(self, judged: Judged, tell: Callable[[Verdict], str] = messages.denied) -> Answer:
        subject = f"refusal:{self._examined.call.run}"
        event = self._judge.record(
            judged, self._groundwork.fields, event_id=self._id, subject=subject, status="refused"
        )
        return Answer(event.id, judged.verdict, tell(judged.verdict))

    def _allow(
        self, judged: Judged, request: Request | None, only: tuple[str, ...] | None
    ) -> Answer | Callable[[], None]:
        examined, event_id = self._examined, self._id
        acts = judged.verdict.level > Level.L0 or judged.verdict.observed is not None
        if acts and self._saved is None:
            return self._save
        extra = {**(self._saved or {}), **self._groundwork.fields}
        if request:  # even when it is for all, or a repeat of this answer would take the approval's
            extra["only"] = keep_chosen(self._ledger, only)
        if request and request.stage is Stage.APPROVED:
            extra["request"] = request.id
            request.note("request.used", {"action": event_id}, Stage.USED)
        elif request and request.stage in UNDECIDED:
            # Approving it after this would do the same thing twice.
            request.note(
                "request.withdrawn", {"reason": "The same call has since been allowed."}, Stage.WITHDRAWN
            )
        if request and only is not None and examined.declared and examined.declared.preview:
            cautions.note_skipped(request, examined.attempt, only, examined.edition.policy)
            judged = judged.with_fewer_items(len(left_out(examined.declared, only)))
        if examined.declared:
            extra |= {"undo": examined.declared.undo} if examined.declared.undo else {}
            receipts.open_receipt(self._ledger, examined.call, examined.fingerprint)
        subject, status = (f"action:{event_id}", Status.OPEN) if acts else ("", "")
        self._judge.record(judged, extra, event_id=event_id, subject=subject, status=status)
        return Answer(event_id, judged.verdict, only=only)

    def _no_room_to_wait(self, judged: Judged) -> Objection | None:
        call, policy = self._examined.call, self._examined.edition.policy
        if policy.budget.calls is None:
            return None
        refusal = partial(gates.budget_for_holds, call, judged.facts, policy.budget.calls)
        opened = self._ledger.subjects("request", run=call.run, status=Stage.PENDING)
        # Only a request's events tell whether its time is up, so they are read only where that matters.
        return refusal(len(opened)) and refusal(
            sum(Request.load(self._ledger, it).stage is Stage.PENDING for it in opened)
        )

    def _hold(self, judged: Judged, request: Request | None, touches: list[Touched]) -> Answer:
        merged = request if request and request.stage in (*UNDECIDED, Stage.APPROVED) else None
        if not merged and (refusal := self._no_room_to_wait(judged)):
            return self._deny(judged.overruled(Decision.DENY, refusal.reason, refusal.rule))
        request_id = record_hold(
            self._ledger,
            self._judge,
            judged,
            touches,
            merged,
            event_id=self._id,
            fields=self._groundwork.fields,
        )
        answer = held(request_id, judged.examined, judged.verdict)
        if not merged and (twin := approved_twin(self._ledger, self._examined.fingerprint)):
            return replace(answer, message=f"{answer.message}\n{messages.unlike(twin.id)}")
        return answer


def held(request_id: str, examined: Examined, verdict: Verdict) -> Answer:
    is_command = Original(examined.call, examined.effects, examined.declared).is_command
    has_nightlatch = examined.asker.runs_errands
    message = messages.held(
        request_id,
        examined.call,
        verdict,
        carried_out=is_command and has_nightlatch,
        has_nightlatch=has_nightlatch,
    )
    return Answer(request_id, verdict, message)


def record_hold(
    ledger: Ledger,
    judge: Judge,
    judged: Judged,
    touches: list[Touched],
    merged: Request | None,
    *,
    event_id: str,
    fields: Mapping[str, Any] | None = None,
) -> str:
    """Opens a request, or asks an open one again. Returns its id."""
    examined = judged.examined
    request_id = merged.id if merged else event_id
    named = (
        *(merged.asker.requesters if merged else ()),
        *requesters(ledger, examined),
        *editors(ledger, examined.fingerprint),
    )
    extra = {
        **(fields or {}),
        "request": request_id,
        "requesters": sorted(set(named)),
        "asked": merged.asked.body["asked"] + 1 if merged else 1,
        "expires": time.time() + examined.edition.policy.approvals.expire_seconds,
        **aim_fields(ledger, examined.declared),
        **keep_survey(ledger, judged, touches),
    }
    judge.record(judged, extra, event_id=event_id, subject=f"request:{request_id}", status=Stage.PENDING)
    return request_id


def keep_survey(ledger: Ledger, judged: Judged, touches: list[Touched]) -> dict[str, str]:
    examined = judged.examined
    original = Original(examined.call, examined.effects, examined.declared)
    return {
        "original": ledger.keep(original.encode(), KEPT_SECONDS),
        "binding": ledger.keep(judged.binding(touches).encode(), KEPT_SECONDS),
    }


def requesters(ledger: Ledger, examined: Examined) -> set[str]:
    """Nobody signs in to a hook, so here it is whoever set the workspace up or started the run."""
    if not examined.asker.is_at(Asker.here(ledger)):
        return set(examined.asker.requesters)
    members = {signed_in(), Policies(ledger).joined_by(), started_by(ledger, examined.call.run)} - {""}
    return {*examined.asker.requesters, *(members or {person()})}
