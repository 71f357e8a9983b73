"""How far a person's no to a request reaches, once the reason for the hold has passed."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

from nightlatch.approvals import cautions, grants
from nightlatch.approvals.likeness import Attempt
from nightlatch.approvals.requests import Request
from nightlatch.ledger.calls import read_verdict
from nightlatch.model.calls import SHELL, Call
from nightlatch.model.effects import Effect
from nightlatch.model.events import Event
from nightlatch.model.verdicts import Decision
from nightlatch.policy.decide import decide
from nightlatch.policy.facts import NO_FACTS, Facts, Grant
from nightlatch.policy.schema import Policy


def hold_in_other_runs(request: Request, reason: str, policy: Policy) -> None:
    """For a call that only the moment held, as a total or taint does. Another run would just make it."""
    if (original := request.original_if_kept()) is None:
        return
    now, effects = time.time(), [replace(it, count=0, critical=False) for it in original.effects]
    granted = tuple(it.grant for it in grants.unrevoked(request.ledger) if it.covers(it.run, now))
    if _allows(policy, original.call, effects, replace(NO_FACTS, grants=granted)):
        attempt = Attempt(
            original.call, request.asked.body["fingerprint"], original.effects, original.declared
        )
        cautions.note_refusal(request, attempt, reason, policy.approvals.expire_seconds)


def may_pass(attempt: Attempt, facts: Facts, policy: Policy) -> bool:
    """Whether a held call would run in a fresh run, with no total spent."""
    afresh = replace(NO_FACTS, grants=facts.grants, cautions=facts.cautions)
    return _allows(policy, attempt.call, attempt.effects, afresh)


def is_overridden(
    request: Request, no: Event, attempt: Attempt, granted: Iterable[Grant], policy: Policy
) -> bool:
    """Whether a new policy, a later grant or a mended script would have let it run when it was held."""
    then, effects = facts_of(request), list(attempt.effects)
    if attempt.call.tool != SHELL and effects and (held := read_verdict(request.asked).effects):
        effects[0] = replace(effects[0], count=held[0].count, critical=held[0].critical)
    later = (it for it in granted if (given := request.ledger.event(id=it.id)) and given.seq > no.seq)
    return _allows(policy, attempt.call, effects, replace(then, grants=(*then.grants, *later)))


def facts_of(request: Request) -> Facts:
    """As they were when it was held."""
    return Facts.from_json(request.asked.body["facts"])


def _allows(policy: Policy, call: Call, effects: Sequence[Effect], facts: Facts) -> bool:
    return decide(call, effects, facts, policy).decision is Decision.ALLOW
