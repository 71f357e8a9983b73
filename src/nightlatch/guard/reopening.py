"""Puts the approvals that a new policy has voided back in the queue, while a person is still there."""

from contextlib import suppress
from dataclasses import replace

from nightlatch.approvals.requests import Request, Stage, unused_approvals
from nightlatch.approvals.since import overtaken_by_policy
from nightlatch.guard.gate import Gate
from nightlatch.guard.looks import judge_word
from nightlatch.model.errors import NightlatchError
from nightlatch.model.verdicts import Decision
from nightlatch.policy.decide import decide


def reopen_overtaken(gate: Gate) -> list[Request]:
    """One that cannot be judged now is still held when its call is made.

    One that the policy refuses stays as it is, so that a person can still say no to it.
    """
    edition, reopened = gate.policies.in_force(), []
    for request in unused_approvals(gate.ledger):
        with suppress(NightlatchError), gate.ledger.transaction():
            is_voided = any(overtaken_by_policy(request, edition.version))
            if is_voided and _would_wait(gate, request.reloaded()):
                request.note("request.returned", {"changes": ["The policy has changed."]}, Stage.PENDING)
                request.renew(edition.policy.approvals.expire_seconds)
                reopened.append(request)
    return reopened


def _would_wait(gate: Gate, request: Request) -> bool:
    """Once any stop or freeze has passed."""
    original = request.original()
    judged = judge_word(gate, request, original, original.effects)
    facts, policy = replace(judged.facts, stopped="", frozen=""), judged.examined.edition.policy
    verdict = decide(original.call, judged.examined.effects, facts, policy)
    is_open = verdict.decision is Decision.HOLD or verdict.rule == "freeze"
    return is_open and request.stage is Stage.APPROVED
