"""Puts the approvals that a new policy has voided back in the queue, while a person is still there."""

from contextlib import suppress
from dataclasses import replace

from nightlatch.approvals.requests import Request, Stage, unused_approvals
from nightlatch.approvals.since import overtaken_by_policy
from nightlatch.guard.gate import Gate
from nightlatch.guard.looks import judge_word
from nightlatch.model.errors import NightlatchError
from nightlatch.model.verdicts import Decision, Verdict
from nightlatch.policy.decide import decide


def reopen_overtaken(gate: Gate) -> list[Request]:
    """Withdraws those that it refuses. One that cannot be judged now is held when its call is made."""
    edition, reopened = gate.policies.in_force(), []
    for request in unused_approvals(gate.ledger):
        with suppress(NightlatchError), gate.ledger.transaction():
            if not any(overtaken_by_policy(request, edition.version)):
                continue
            verdict = _under_the_policy_alone(gate, request.reloaded())
            if request.reloaded().stage is not Stage.APPROVED or verdict.decision is Decision.ALLOW:
                continue
            if verdict.decision is Decision.HOLD or verdict.rule == "freeze":  # that one passes
                request.note("request.returned", {"changes": ["The policy has changed."]}, Stage.PENDING)
                request.renew(edition.policy.approvals.expire_seconds)
                reopened.append(request)
            else:
                reason = f"A new policy refuses it. {verdict.reason}"
                request.note("request.withdrawn", {"reason": reason}, Stage.WITHDRAWN)
                request.tell(f"did not run, and its approval is withdrawn. {reason}")
    return reopened


def _under_the_policy_alone(gate: Gate, request: Request) -> Verdict:
    """Without the switches and the breaker, which pass."""
    original = request.original()
    judged = judge_word(gate, request, original, original.effects)
    facts = replace(judged.facts, stopped="", frozen="", repeats=0)
    return decide(original.call, judged.examined.effects, facts, judged.examined.edition.policy)
