"""What a card adds about the time since its call was held, and about what deciding it would change."""

from collections.abc import Iterator
from contextlib import suppress

from nightlatch.approvals.cautions import REFUSED, VETOED, ended_by
from nightlatch.approvals.items import left_out, not_left_out
from nightlatch.approvals.likeness import Attempt
from nightlatch.approvals.previews import Declared
from nightlatch.approvals.requests import Request, Stage
from nightlatch.ledger.ledger import Ledger
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.errors import Refusal
from nightlatch.model.text import one_line
from nightlatch.model.verdicts import Decision, Verdict
from nightlatch.policy.mcp import CHANGED


def what_may_pass(verdict: Verdict) -> str:
    if CHANGED in verdict.rules:
        return "Unless you reject it, it may run once you adopt the tool's new definition."
    return "Only a total or this run's state holds it. Unless you reject it, it may run once that has passed."


def reason_gone(request: Request, now: Verdict) -> Iterator[str]:
    """For a call that the policy would let run by now, as when a limit's window has passed."""
    then = request.asked.body["reason"]
    if then != redact_text(now.reason):
        yield f"Nothing holds it any more, so the agent may make it without your yes. The reason was: {then}"


def reason_covered(request: Request, now: Verdict) -> Iterator[str]:
    """A refusal, as by a freeze or the stop button, gives no reason but its own."""
    then = request.asked.body["reason"]
    if now.decision is Decision.DENY and then != redact_text(now.reason):
        yield f"It cannot be approved for now. It was held for this: {then}"


def earlier_approval(request: Request, declared: Declared | None) -> Iterator[str]:
    if approval := request.latest("request.approved"):
        skipped = _skipped(request, declared)
        less = f" What was left out then stays out, unless you name it: {skipped}" if skipped else ""
        who = " and ".join(approval.body["approvers"])
        returned = request.latest("request.returned")
        changes = returned.body["changes"] if returned and returned.seq > approval.seq else ()
        why = f" {one_line(redact_text(' '.join(changes)), 600)}" if changes else ""
        yield f"{who} approved it before, but that has expired or no longer fits.{why}{less}"


def _skipped(request: Request, declared: Declared | None) -> str:
    return one_line(redact_text(", ".join(left_out(declared, not_left_out(request, declared)))), 600)


def ends_a_no(ledger: Ledger, attempt: Attempt, verdict: Verdict) -> Iterator[str]:
    for rule, no in ((VETOED, "your veto of what it does"), (REFUSED, "the earlier no")):
        if rule in verdict.rules and rule in ended_by(ledger, attempt):
            yield f"Approving it ends {no}: once it has run, the policy alone judges repeats."
        elif rule in verdict.rules:
            yield "Approving it lets it run once. The no that it may repeat stands."


def left_out_of(request: Request) -> Iterator[str]:
    original = request.original_if_kept() if request.stage in (Stage.APPROVED, Stage.USED) else None
    if original and (skipped := _skipped(request, original.declared)):
        yield f"Left out: {skipped}"


def outcome(request: Request) -> Iterator[str]:
    """What became of a request, beyond its stage."""
    yield from left_out_of(request)
    if rejection := request.latest("request.rejected"):
        yield f"Rejected by {rejection.body['by']}: {rejection.body['reason']}"
    if edit := request.latest("request.edited"):
        yield f"Edited by {edit.body['by']}. {edit.body['told']}"
    if withdrawal := request.latest("request.withdrawn"):
        yield withdrawal.body["reason"]
    if request.latest("request.prompted") and request.stage is Stage.WITHDRAWN:
        yield "It was put to the agent's prompt, and has not reported back. If you said yes, check by hand."
    if mistake := request.latest("request.mistaken"):
        yield f"{mistake.body['by']} says that it was approved by mistake ({mistake.body['cause']})."
    if request.is_undone:
        yield "It ran, and has been undone."


def overtaken_by_policy(request: Request, version: str) -> Iterator[str]:
    approval = request.latest("request.approved")
    with suppress(Refusal):  # it is too old to be kept
        if approval and request.binding(approval).policy != version:
            yield "The policy has changed since its approval. Unless it allows the call, that does not run."
