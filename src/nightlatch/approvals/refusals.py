"""How far a person's no to a request reaches, once the reason for the hold has passed."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from nightlatch.approvals import cautions, grants
from nightlatch.approvals.binding import Touched
from nightlatch.approvals.likeness import Attempt
from nightlatch.approvals.requests import NOES, Request, get_request
from nightlatch.approvals.survey import scripts_among
from nightlatch.ledger.calls import read_verdict
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.calls import Call
from nightlatch.model.effects import Effect
from nightlatch.model.events import Event
from nightlatch.model.verdicts import Decision
from nightlatch.policy.decide import decide
from nightlatch.policy.facts import NO_FACTS, Facts, Grant
from nightlatch.policy.gates import ADVISE_ONLY
from nightlatch.policy.limits import meters, under_new_names
from nightlatch.policy.mcp import CHANGED, is_classified
from nightlatch.policy.schema import Policy
from nightlatch.policy.subject import UNKNOWN_TOOL

_MOST_NOES = 200


def hold_in_other_runs(request: Request, reason: str, policy: Policy, held_under: Policy | None) -> None:
    """For a call that only the moment held, as a total or taint does. Another run would just make it.

    The policy in force may be stricter only for now, so the one that held the call is asked too.
    """
    if (held := _as_held(request)) is None:
        return
    effects = [replace(it, count=0, critical=False) for it in _once_adopted(held.effects)]
    granted = tuple(it.grant for it in grants.in_force(request.ledger))
    afresh = replace(NO_FACTS, grants=granted)
    policies = [it for it in (policy, held_under) if it]
    # One that is over a total by itself would pass as soon as that is raised for the sake of others.
    totals = {limit.id for it in policies for limit in it.limits if limit.total is not None}
    # And a proposal would as soon as another agent took it up.
    if request.asked.body["rule"] in {*totals, ADVISE_ONLY} or any(
        _allows(it, held.call, effects, afresh) or _annotations_could_allow(it, held) for it in policies
    ):
        cautions.note_refusal(request, held, reason, policy.approvals.no_seconds)


def may_pass(attempt: Attempt, facts: Facts, policy: Policy) -> bool:
    """Whether a held call would run in a fresh run, with no total spent and its tool's definition adopted."""
    afresh = replace(NO_FACTS, grants=facts.grants, cautions=facts.cautions)
    has_changed = any(effect.rule == CHANGED for effect in attempt.effects)
    if has_changed and not facts.cautions and _annotations_could_allow(policy, attempt):
        return True
    return _allows(policy, attempt.call, _once_adopted(attempt.effects), afresh)


def _annotations_could_allow(policy: Policy, attempt: Attempt) -> bool:
    """Those of an MCP tool count only once they are adopted, so a held call's effects do not show them."""
    call = attempt.call
    is_trusted = call.agent in (f"mcp:{server}" for server in policy.mcp.trust_annotations)
    is_unknown = any(effect.rule == UNKNOWN_TOOL for effect in attempt.effects)
    return is_trusted and is_unknown and not is_classified(call.tool, policy.rules)


def _once_adopted(effects: Sequence[Effect]) -> list[Effect]:
    return [effect for effect in effects if effect.rule != CHANGED]


def outlasts_its_time(request: Request, no: Event, call: Call, *, would_run: bool) -> bool:
    """For the very call that was held, as in a run that resumes. Once told, it may ask again, but not run."""

    def is_among(subject: str, after: int = 0) -> bool:
        events = request.ledger.events(subject=subject, kind="call", run=call.run, after=after)
        return any(event.body.get("call_id") == call.id for event in events)

    is_same = bool(call.id) and is_among(f"request:{request.id}") and _as_held(request) is not None
    return is_same and (would_run or not is_among(f"refusal:{call.run}", no.seq))


def is_mended(request: Request, command: Attempt, touches: Sequence[Touched]) -> bool:
    """Whether the code that it runs has changed since it was held."""
    held = _as_held(request)
    if held is None or not (held.runs_code or command.runs_code):
        return False
    has_other_deeds = {it.rule for it in held.effects} != {it.rule for it in command.effects}
    then = request.binding(request.surveyed).touches
    return has_other_deeds or scripts_among(then) != scripts_among(touches)


def is_overridden(
    request: Request, no: Event, attempt: Attempt, granted: Iterable[Grant], policy: Policy
) -> bool:
    """Whether this policy, with any later grant, would have let the call run when it was held."""
    then = facts_of(request)
    effects = list(_as_large_as(read_verdict(request.asked).effects, attempt.effects))
    later = (it for it in granted if (given := request.ledger.event(id=it.id)) and given.seq > no.seq)
    spent = under_new_names(then.spent, meters(attempt.call, effects, policy, then.now))
    return _allows(policy, attempt.call, effects, replace(then, spent=spent, grants=(*then.grants, *later)))


def lifted(ledger: Ledger, old: Policy, new: Policy, grant: Grant | None = None) -> Iterator[Request]:
    """The recent noes whose calls a fresh run could make under the new policy, or with this grant."""
    granted, now = tuple(it.grant for it in grants.in_force(ledger) if not it.run), time.time()
    noes = (event for kind in NOES for event in ledger.events(kind=kind, newest_first=True, limit=_MOST_NOES))
    recent = (no.subject for no in noes if now - no.at < old.approvals.no_seconds)
    for subject in dict.fromkeys(recent):
        request = get_request(ledger, subject.partition(":")[2])
        if (held := _as_held(request)) and not _was_approved_since(request):
            standing = cautions.refused_as(ledger, cautions.standing(ledger), held)
            before = replace(NO_FACTS, grants=granted, cautions={cautions.REFUSED: ""} if standing else {})
            after = replace(before, grants=(*granted, grant)) if grant else before
            if _allows(new, held.call, held.effects, after) and not _allows(
                old, held.call, held.effects, before
            ):
                yield request


def _was_approved_since(request: Request) -> bool:
    ledger = request.ledger
    twins = ledger.requests_for(request.asked.body["fingerprint"])
    later = (Request.load(ledger, it) for it in twins if it.opened > request.subject.opened)
    return any(
        it.latest("request.approved") and it.asked.body.get("aim") == request.asked.body.get("aim")
        for it in later
    )


def _as_large_as(held: Sequence[Effect], effects: Sequence[Effect]) -> Iterator[Effect]:
    """The policy bears on which effects are found, so they are today's, with the counts that were refused."""
    for kind in dict.fromkeys(effect.kind for effect in effects):
        (first, *rest), then = ([it for it in side if it.kind is kind] for side in (effects, held))
        gone = sum(it.count for it in then) - sum(it.count for it in (first, *rest))
        was_critical = any(it.critical for it in then)
        yield replace(first, count=first.count + max(gone, 0), critical=first.critical or was_critical)
        yield from rest


def _as_held(request: Request) -> Attempt | None:
    it = request.original_if_kept()
    return Attempt(it.call, request.asked.body["fingerprint"], it.effects, it.declared) if it else None


def facts_of(request: Request) -> Facts:
    """As they were when it was held."""
    return Facts.from_json(request.asked.body["facts"])


def _allows(policy: Policy, call: Call, effects: Sequence[Effect], facts: Facts) -> bool:
    return decide(call, effects, facts, policy).decision is Decision.ALLOW
