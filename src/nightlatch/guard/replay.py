"""Recorded history, decided again under another policy. Nothing is run or recorded."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from nightlatch.effects.analysis import analyse
from nightlatch.guard.memory import exposure
from nightlatch.guard.sql_levels import regraded, standing_under
from nightlatch.ledger.calls import read_call, read_verdict
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.calls import SHELL, Call
from nightlatch.model.effects import Effect
from nightlatch.model.events import Event
from nightlatch.model.verdicts import Decision, Verdict
from nightlatch.policy.decide import asks_provenance, decide, output_marks
from nightlatch.policy.facts import Facts
from nightlatch.policy.hyphens import respelt
from nightlatch.policy.limits import meters
from nightlatch.policy.schema import Policy


@dataclass(frozen=True)
class Replayed:
    event: Event
    before: Verdict
    after: Verdict

    @property
    def differs(self) -> bool:
        return _outcome(self.before) != _outcome(self.after)


class _History:
    """The limits and taint that one policy would have built up."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._names = policy.model_dump_json(
            include={"rules", "limits", "templates", "agents"}, warnings=False
        )
        self._totals: defaultdict[str, list[tuple[float, Decimal]]] = defaultdict(
            lambda: [(-1.0, Decimal(0))]
        )
        self._tainted: dict[str, str] = {}
        self._requests: set[str] = set()

    def decide(self, call: Call, effects: tuple[Effect, ...], facts: Facts) -> Verdict:
        call = respelt(call, self._names)
        metered = meters(call, effects, self._policy, facts.now)
        spent = {meter.key: self._spent(meter.key, meter.since) for meter in metered}
        tainted = self._tainted.get(call.run, "")
        return decide(call, effects, replace(facts, spent=spent, tainted=tainted), self._policy)

    def note_run(self, call: Call, effects: tuple[Effect, ...], event: Event) -> None:
        if request := event.body.get("request"):
            if request in self._requests:  # the same call, asked again or carried out
                return
            self._requests.add(request)
        call = respelt(call, self._names)
        now, declared = event.body["facts"]["now"], bool(event.body.get("sensitive"))
        for meter in meters(call, effects, self._policy, now):
            self._totals[meter.key].append((now, self._totals[meter.key][-1][1] + meter.amount))
        sensitive = declared or output_marks(call, self._policy, effects)[0]
        if source := exposure(call, effects, sensitive_output=sensitive):
            self._tainted.setdefault(call.run, source)

    def _spent(self, key: str, since: float) -> Decimal:
        totals = self._totals[key]
        return totals[-1][1] - totals[max(bisect_left(totals, (since,)) - 1, 0)][1]


def replay(ledger: Ledger, old: Policy, new: Policy) -> Iterator[Replayed]:
    """Both policies meet the same calls, so a verdict that differs does so because of the edit.

    Limits and taint follow what really ran, under whatever policy and mode, but for what the edit changes.
    """
    as_it_was, as_edited = _History(old), _History(new)
    state = str(ledger.chain.state)
    for event in map(ledger.whole, ledger.events(kind="call")):
        if "facts" not in event.body or "bulky" in event.body:
            continue
        call = replace(read_call(event.body, event.run), env=os.environ)
        facts, recorded = Facts.from_json(event.body["facts"]), read_verdict(event)
        effects = [recorded.effects, recorded.effects]
        scenes = [
            policy.scene(ledger.workspace, state, facts.run_started, env=os.environ) for policy in (old, new)
        ]
        if scenes[0] != scenes[1] and (call.tool == SHELL or call.acts):
            # The edit changes what the analyser sees, and all it can look at is the workspace as it is now.
            fresh = [analyse(call, scene) for scene in scenes]
            effects = fresh if fresh[0] != fresh[1] else effects
        standings = [standing_under(policy, call, recorded.effects) for policy in (old, new)]
        if standings[0] != standings[1]:
            effects = [(regraded(call, recorded.effects[0], standing),) for standing in standings]
        before, after = as_it_was.decide(call, effects[0], facts), as_edited.decide(call, effects[1], facts)
        ran = recorded.decision is Decision.ALLOW
        approved = ran and "request" in event.body
        if ran:
            as_it_was.note_run(call, effects[0], event)
        if _would_run(before.decision, after.decision, ran=ran, approved=approved):
            as_edited.note_run(call, effects[1], event)
        if not approved:  # it was already listed when it was held
            yield Replayed(event, before, after)


def blind_spots(old: Policy, new: Policy) -> Iterator[str]:
    """What the edit changes and the record cannot show."""
    marking = [
        [(it.tool, it.program, it.effect, it.when) for it in policy.rules if "untrusted" in it.output]
        for policy in (old, new)
    ]
    if asks_provenance(new) and not (asks_provenance(old) and marking[0] == marking[1]):
        yield "Which arguments were untrusted is replayed as it was recorded, so more verdicts may change."
    if set(old.sensitive) != set(new.sensitive):
        yield "`sensitive` is not replayed for the files that Python and MCP tools name, so more may change."


def _would_run(before: Decision, after: Decision, *, ran: bool, approved: bool) -> bool:
    if after is before or (before, after) == (Decision.DENY, Decision.HOLD):
        return ran
    return after is Decision.ALLOW or (approved and after is Decision.HOLD)


def _outcome(verdict: Verdict) -> tuple[Decision, Decision | None]:
    return verdict.decision, verdict.observed
