"""Puts approvals that a new policy or team has voided back in the queue, while a person is still there."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from nightlatch.approvals.quorum import APPROVER_GONE, is_still_met
from nightlatch.approvals.requests import Request, Stage, unused_approvals
from nightlatch.approvals.since import overtaken_by_policy
from nightlatch.guard.gate import Gate
from nightlatch.guard.looks import judge_word
from nightlatch.model.errors import NightlatchError
from nightlatch.model.verdicts import Decision
from nightlatch.policy.decide import decide


def reopen_overtaken(gate: Gate) -> list[Request]:
    version = gate.policies.in_force().version
    return _reopen(gate, lambda it: any(overtaken_by_policy(it, version)), "The policy has changed.")


def reopen_lapsed(gate: Gate) -> list[Request]:
    def has_lapsed(request: Request) -> bool:
        original, approval = request.original(), request.latest("request.approved")
        demands = judge_word(gate, request, original, original.effects).demands
        return approval is not None and not is_still_met(request, approval, demands)

    return _reopen(gate, has_lapsed, APPROVER_GONE)


def _reopen(gate: Gate, is_voided: Callable[[Request], bool], why: str) -> list[Request]:
    """One that cannot be judged now is still held when its call is made.

    One that the policy refuses stays as it is, so that a person can still say no to it.
    """
    reopened = []
    for request in unused_approvals(gate.ledger):
        with suppress(NightlatchError), gate.ledger.transaction():
            if is_voided(request) and _would_wait(gate, request.reloaded()):
                request.note("request.returned", {"changes": [why]}, Stage.PENDING)
                request.renew(gate.policies.in_force().policy.approvals.expire_seconds)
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
