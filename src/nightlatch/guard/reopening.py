"""Puts the approvals that a new policy has voided back in the queue, while a person is still there."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from nightlatch.approvals.requests import Request, Stage, unused_approvals
from nightlatch.approvals.since import overtaken_by_policy
from nightlatch.guard.gate import Gate
from nightlatch.guard.looks import judge_word
from nightlatch.model.errors import NightlatchError
from nightlatch.model.verdicts import Decision, Verdict
from nightlatch.policy.decide import decide
from nightlatch.policy.facts import NO_FACTS


def reopen_overtaken(gate: Gate) -> list[Request]:
    """Withdraws those that it refuses. One that cannot be judged now is held when its call is made."""
    edition, reopened = gate.policies.in_force(), []
    for request in unused_approvals(gate.ledger):
        with suppress(NightlatchError), gate.ledger.transaction():
            if not any(overtaken_by_policy(request, edition.version)):
                continue
            if request.reloaded().stage is not Stage.APPROVED:
                continue
            verdict, in_any_run = _verdicts(gate, request)
            if verdict.decision is Decision.HOLD or verdict.rule == "freeze":  # that one passes
                request.note("request.returned", {"changes": ["The policy has changed."]}, Stage.PENDING)
                request.renew(edition.policy.approvals.expire_seconds)
                reopened.append(request)
            elif verdict.decision is in_any_run.decision is Decision.DENY:  # or else it may still need a no
                reason = f"A new policy refuses it. {in_any_run.reason}"
                request.note("request.withdrawn", {"reason": reason}, Stage.WITHDRAWN)
                request.tell(f"did not run, and its approval is withdrawn. {reason}")
    return reopened


def _verdicts(gate: Gate, request: Request) -> tuple[Verdict, Verdict]:
    """In its own run, less the switches and the breaker, which pass; and in a fresh run."""
    original = request.original()
    judged = judge_word(gate, request, original, original.effects)
    under = partial(decide, original.call, judged.examined.effects, policy=judged.examined.edition.policy)
    return under(replace(judged.facts, stopped="", frozen="", repeats=0)), under(NO_FACTS)
