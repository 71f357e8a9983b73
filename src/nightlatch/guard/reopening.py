"""Puts the approvals that a new policy has voided back in the queue, while a person is still there."""

import time
from contextlib import suppress

from nightlatch.approvals.requests import Request, Stage, unused_approvals
from nightlatch.approvals.since import overtaken_by_policy
from nightlatch.guard.gate import Gate
from nightlatch.guard.looks import judge_word
from nightlatch.model.errors import NightlatchError
from nightlatch.model.people import person


def reopen_overtaken(gate: Gate) -> list[Request]:
    """One that cannot be judged now is still held when its call is made."""
    edition, reopened = gate.policies.in_force(), []
    for request in unused_approvals(gate.ledger):
        with suppress(NightlatchError), gate.ledger.transaction():
            if any(overtaken_by_policy(request, edition.version)) and _still_needs_it(
                gate, request.reloaded()
            ):
                expires = time.time() + edition.policy.approvals.expire_seconds
                request.note("request.returned", {"changes": ["The policy has changed."]}, Stage.PENDING)
                request.note("request.renewed", {"by": person(), "expires": expires})
                reopened.append(request)
    return reopened


def _still_needs_it(gate: Gate, request: Request) -> bool:
    original = request.original()
    judged = judge_word(gate, request, original, original.effects)
    return request.stage is Stage.APPROVED and not judged.needs_no_approval
