"""Gathers what `decide` needs to know, and writes down what it decided."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

from nightlatch.approvals import cautions, refusals
from nightlatch.approvals.binding import Binding, Touched
from nightlatch.approvals.likeness import Attempt
from nightlatch.approvals.previews import Declared
from nightlatch.approvals.requests import Original
from nightlatch.effects.rules import plain_effect
from nightlatch.effects.scene import Scene
from nightlatch.guard.memory import RunMemory
from nightlatch.guard.named_files import Analyser, grave_file_effects
from nightlatch.guard.policies import Edition
from nightlatch.ledger.askers import Asker
from nightlatch.ledger.calls import call_fields, effect_fields, essence
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.calls import Call
from nightlatch.model.effects import Effect, Level
from nightlatch.model.events import Event
from nightlatch.model.verdicts import Decision, Verdict
from nightlatch.policy.conditions import Scope
from nightlatch.policy.decide import asks_provenance, decide, output_marks
from nightlatch.policy.entries import Approval
from nightlatch.policy.facts import Facts
from nightlatch.policy.gates import without_budgets
from nightlatch.policy.levels import demands
from nightlatch.policy.limits import Meter, charges, counts_items, meters
from nightlatch.policy.mcp import CHANGED
from nightlatch.policy.schema import Policy
from nightlatch.policy.subject import UNKNOWN_TOOL, Subject


class Examined(NamedTuple):
    """A call with all that can be found out about it before the ledger is locked."""

    call: Call
    declared: Declared | None
    edition: Edition
    effects: tuple[Effect, ...]
    fingerprint: str
    untrusted: frozenset[str]
    asker: Asker

    @property
    def attempt(self) -> Attempt:
        return Attempt(self.call, self.fingerprint, self.effects, self.declared)

    @property
    def hides_its_files(self) -> bool:
        """It is a tool that may work on this machine, where only its arguments tell on what."""
        is_remote = self.declared and self.declared.remote
        return not is_remote and any(effect.rule == UNKNOWN_TOOL for effect in self.effects)


class Judged(NamedTuple):
    examined: Examined
    facts: Facts
    meters: tuple[Meter, ...]
    verdict: Verdict
    refused_under: tuple[Facts, ...] = ()
    """The facts under which a person said no to it. Who had to approve it then still has to."""

    def binding(self, touches: list[Touched]) -> Binding:
        grave = {effect.rule for effect in self.verdict.effects if effect.level >= Level.L3}
        holding = grave if self.needs_no_approval else grave | {self.verdict.rule}
        examined, reasons = self.examined, tuple(sorted(holding))
        is_command = Original(examined.call, examined.effects, examined.declared).is_command
        exposed = bool(self.facts.tainted) and not (self.verdict.undoable or is_command)
        changed = (it.target for it in examined.effects if it.rule == CHANGED and it.target)
        gates = (*self.verdict.also_held_by, *(f"the tool's definition {it}" for it in changed))
        return Binding(examined.edition.version, reasons, tuple(touches), exposed, gates)

    @property
    def needs_no_approval(self) -> bool:
        return self.verdict.decision is Decision.ALLOW and not self.verdict.observed

    @property
    def demands(self) -> dict[str, Approval]:
        call, effects, policy = self.examined.call, self.examined.effects, self.examined.edition.policy
        found = (
            demands(Subject(call, facts), effects, policy) for facts in (self.facts, *self.refused_under)
        )
        return {rule: approval for each in found for rule, approval in each.items()}

    def with_fewer_items(self, skipped: int) -> "Judged":
        """So that a limit is charged for what runs. What would follow from the skipped still counts."""
        call, policy = self.examined.call, self.examined.edition.policy
        effects = tuple(
            replace(it, count=max(it.count - skipped, 0)) if counts_items(it) else it
            for it in self.examined.effects
        )
        metered = meters(call, effects, policy, self.facts.now)
        return self._replace(examined=self.examined._replace(effects=effects), meters=metered)

    def overruled(self, decision: Decision, reason: str, rule: str = "") -> "Judged":
        verdict = replace(self.verdict, decision=decision, reason=reason, rule=rule or self.verdict.rule)
        return self._replace(verdict=verdict)


class Judge:
    def __init__(self, ledger: Ledger, analyser: Analyser | None = None) -> None:
        """`analyser` is for an agent that does not see the workspace as this process does."""
        self._ledger = ledger
        self._analyser = analyser
        self._here = Asker.here(ledger)

    def analyse(self, call: Call, policy: Policy) -> tuple[Effect, ...]:
        if self._analyser:
            return self._analyser(call)
        if plain := plain_effect(call):
            return (plain,)
        standing = RunMemory(self._ledger, call.run).standing()
        scene = policy.scene(
            self._ledger.workspace,
            str(self._ledger.chain.state),
            standing.started or time.time(),
            standing.marked,
            standing.confined,
            call.env or os.environ,
        )
        return _analysis()(call, scene)

    def examine(
        self, call: Call, edition: Edition, declared: Declared | None = None, effects: tuple[Effect, ...] = ()
    ) -> Examined:
        """`effects` stands in for analysis, where the tool knows better."""
        policy = edition.policy
        effects = effects or self.analyse(call, policy)
        if len(effects) == 1 and effects[0].rule == UNKNOWN_TOOL and not (declared and declared.remote):
            analyser = partial(self.analyse, policy=policy)
            effects += grave_file_effects(call, effects[0], policy, self._ledger.workspace, analyser)
        return self.take_word(call, edition, declared, effects, self._here)

    def take_word(
        self,
        call: Call,
        edition: Edition,
        declared: Declared | None,
        effects: tuple[Effect, ...],
        asker: Asker,
    ) -> Examined:
        """For effects that were found where the call was made. Looks at no file."""
        untrusted: frozenset[str] = frozenset()
        if asks_provenance(edition.policy):
            untrusted = RunMemory(self._ledger, call.run).untrusted_arguments(call)
        fingerprint = self._ledger.fingerprint(*essence(call))
        return Examined(call, declared, edition, effects, fingerprint, untrusted, asker)

    def judge(
        self, examined: Examined, *, for_person: bool = False, only: Sequence[str] | None = None
    ) -> Judged:
        """A budget stops an agent, and not the person who decides what it asked for."""
        call, policy, now = examined.call, examined.edition.policy, time.time()
        memory = RunMemory(self._ledger, call.run)
        standing = memory.standing()
        scope = Scope()
        charged = charges(call, examined.effects, policy, scope)
        metered = meters(call, examined.effects, policy, now, charged)
        cautioned = {}
        if noted := standing.cautions:
            cautioned = cautions.against(
                self._ledger, noted, examined.attempt, examined.asker, only, for_person
            )
        facts = Facts(
            now=now,
            run_started=standing.started + standing.idle if standing.started else now,
            stopped=standing.stopped,
            frozen=standing.frozen,
            tainted=standing.tainted,
            untrusted=examined.untrusted,
            spent={meter.key: self._ledger.spent(meter.key, meter.since) for meter in metered},
            repeats=memory.repeats(examined.fingerprint),
            money=standing.money,
            tokens=standing.tokens,
            grants=standing.grants_at(call.run, now) if standing.granted else (),
            cautions=cautioned,
        )
        if for_person:
            facts = without_budgets(call, facts)
        verdict = decide(call, examined.effects, facts, policy, charged, scope)
        if cautions.REFUSED not in cautioned:
            return Judged(examined, facts, metered, verdict)
        refused = cautions.refused_as(self._ledger, noted, examined.attempt)
        return Judged(examined, facts, metered, verdict, tuple(map(refusals.facts_of, refused)))

    def record(
        self, judged: Judged, extra: Mapping[str, Any], *, event_id: str, subject: str = "", status: str = ""
    ) -> Event:
        """In the transaction that judged it, so that limits are checked and spent as one."""
        examined, verdict = judged.examined, judged.verdict
        call = examined.call
        memory = RunMemory(self._ledger, call.run)
        memory.note_activity(call.agent)
        body = {
            **call_fields(call),
            **verdict.to_json(),
            "policy": examined.edition.version,
            "effects": [effect_fields(effect) for effect in examined.effects],
            "facts": judged.facts.to_json(),
            "fingerprint": examined.fingerprint,
            **examined.asker.fields(),
            **extra,
        }
        if verdict.decision is Decision.ALLOW:
            if judged.meters:
                body["spent"] = [
                    (self._ledger.meter_name(meter.key), str(meter.amount)) for meter in judged.meters
                ]
            if verdict.level is Level.L2:
                body |= examined.attempt.fields(self._ledger)
            if judged.facts.cautions and not verdict.observed:
                cautions.lift_veto(self._ledger, examined.attempt)
            declared = bool(examined.declared and examined.declared.sensitive)
            if declared:
                body["sensitive"] = True
            sensitive = declared or output_marks(call, examined.edition.policy, examined.effects)[0]
            memory.note_exposure(call, verdict.effects, sensitive_output=sensitive)
        return self._ledger.append(
            "call", body, run=call.run, subject=subject, status=status, event_id=event_id
        )


@cache
def _analysis() -> Callable[[Call, Scene], tuple[Effect, ...]]:
    from nightlatch.effects.analysis import analyse  # large, and most commands judge nothing

    return analyse
