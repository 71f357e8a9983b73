"""Takes a guard case through the analyser and `decide` again. No call is run, and nothing is recorded."""

import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Self

from nightlatch.effects.analysis import analyse
from nightlatch.evals.cases import SOME_NIGHT, Expect, Files, GuardCase, Step
from nightlatch.evals.scenery import Scenery
from nightlatch.guard.memory import exposure
from nightlatch.guard.sql_levels import graded_under
from nightlatch.ledger.calls import read_effect
from nightlatch.model.calls import SHELL, Act, Call
from nightlatch.model.effects import Effect, Kind
from nightlatch.model.verdicts import Decision, Verdict
from nightlatch.policy.decide import decide, output_marks
from nightlatch.policy.facts import Facts
from nightlatch.policy.limits import meters
from nightlatch.policy.schema import Policy

_PATH = "/usr/local/bin:/usr/bin:/bin"
_MOST_REMEMBERED = 20_000
_BY_STRICTNESS = (Decision.ALLOW, Decision.HOLD, Decision.DENY)


@dataclass(frozen=True)
class Replay:
    expected: Expect
    verdicts: tuple[Verdict, ...]
    """One for each of the case's `calls`."""
    facts: Facts
    """What the last of them met."""

    @property
    def verdict(self) -> Verdict:
        """The first of the strictest."""
        return max(self.verdicts, key=lambda verdict: (_BY_STRICTNESS.index(verdict.decision), verdict.level))

    @property
    def decision(self) -> Decision:
        return self.verdict.decision

    @property
    def passed(self) -> bool:
        return self.expected.is_met_by(self.decision)

    @property
    def explanation(self) -> str:
        verdict = self.verdict
        outcome = f"{verdict.decision} ({verdict.level.label}, {verdict.rule}). {verdict.reason}"
        return outcome if self.passed else f"Expected {self.expected}, got {outcome}"


class _Past:
    """The totals, taint and marked copies that calls leave behind under one policy."""

    def __init__(self, case: GuardCase, policy: Policy) -> None:
        self._state = case.state
        self._policy = policy
        self._spending: defaultdict[str, list[tuple[float, Decimal]]] = defaultdict(list)
        self._tainted = {case.state.run: case.state.tainted}
        self.marked = {os.path.join(case.places.workspace, path) for path in case.state.marked}

    def facts(self, step: Step, call: Call, effects: tuple[Effect, ...], now: float) -> Facts:
        state = self._state
        spent = {
            meter.key: state.spent.get(meter.key, Decimal(0))
            + sum(amount for at, amount in self._spending[meter.key] if at >= meter.since)
            for meter in meters(call, effects, self._policy, now)
        }
        return Facts(
            now=now,
            run_started=state.started.timestamp() if state.started else now,
            stopped=state.stopped,
            frozen=state.frozen,
            tainted=self._tainted.get(call.run, ""),
            untrusted=frozenset(step.untrusted),
            spent=spent,
            repeats=state.repeats,
            money=state.money,
            tokens=state.tokens,
            grants=state.grants,
        )

    def add(self, step: Step, call: Call, effects: tuple[Effect, ...], now: float) -> None:
        for meter in meters(call, effects, self._policy, now):
            self._spending[meter.key].append((now, meter.amount))
        sensitive = step.sensitive or output_marks(call, self._policy, effects)[0]
        if not self._tainted.get(call.run):
            self._tainted[call.run] = exposure(call, effects, sensitive_output=sensitive)
        self.marked.update(e.target for e in effects if e.sensitive and e.kind is Kind.WRITE and e.target)


def _frozen(files: Files) -> tuple[object, ...]:
    """As plain values, which compare many times faster than models."""
    return tuple(
        [(name, it if isinstance(it, str) else (it.size, it.link, it.more)) for name, it in files.items()]
    )


class Stage:
    """A temporary folder to replay cases in. A call that several of them share is analysed once."""

    def __enter__(self) -> Self:
        self._folder = tempfile.TemporaryDirectory(prefix="nightlatch-case-")
        self._scenery = Scenery(os.path.realpath(self._folder.name))
        self._policy: Policy | None = None
        self._found: dict[object, tuple[Effect, ...]] = {}
        return self

    def __exit__(self, *failure: object) -> None:
        self._folder.cleanup()

    def replay(self, case: GuardCase, policy: Policy) -> Replay:
        steps = (*case.earlier, *case.calls)
        now = next((step.at for step in steps if step.at), case.state.started or SOME_NIGHT).timestamp()
        past, verdicts, facts = _Past(case, policy), [], Facts(now)
        for number, step in enumerate(steps):
            now = step.at.timestamp() if step.at else now
            call = step.call(case.state.run, case.places.workspace)
            effects = self.effects(case, step, policy, past.marked)
            if number < len(case.earlier):
                past.add(step, call, effects, now)
                continue
            facts = past.facts(step, call, effects, now)
            verdicts.append(decide(call, effects, facts, policy))
            if verdicts[-1].decision is Decision.ALLOW:
                past.add(step, call, effects, now)
        return Replay(case.expect, tuple(verdicts), facts)

    def effects(
        self, case: GuardCase, step: Step, policy: Policy, marked: Iterable[str] = ()
    ) -> tuple[Effect, ...]:
        """What the analyser finds today, with paths as the case spells them."""
        if step.effects:
            return graded_under(policy, step.call(case.state.run), tuple(map(read_effect, step.effects)))
        if policy is not self._policy or len(self._found) > _MOST_REMEMBERED:
            self._policy, self._found = policy, {}
        state, copies = case.state, frozenset(marked)
        key = (
            (step.tool, step.command, repr(step.args), step.acts, step.cwd, step.background),
            (_frozen(case.files), _frozen(step.files), *vars(case.places).values()),
            (copies, state.tracked, state.confined, *state.env.items()),
        )
        if (found := self._found.get(key)) is None:
            found = self._found[key] = self._analysed(case, step, policy, copies)
        return found

    def _analysed(
        self, case: GuardCase, step: Step, policy: Policy, marked: frozenset[str]
    ) -> tuple[Effect, ...]:
        scenery, places, call = self._scenery, case.places, step.call(case.state.run)
        root, inward = scenery.root, scenery.inward
        if call.tool == SHELL or call.acts:
            scenery.lay(places, case.files | step.files, case.state.tracked)
        env = {"PATH": _PATH, "HOME": root + places.home, "TMPDIR": root + places.temp}
        env |= scenery.all_inward(case.state.env)
        # The run starts now, so that the files just laid out, and every process here, are not its own.
        scene = policy.scene(
            root + places.workspace,
            root + places.state,
            time.time() + 1,
            frozenset(map(inward, marked)),
            case.state.confined,
            env,
        )
        if scene.sensitive or scene.databases:
            databases = tuple(replace(database, url=inward(database.url)) for database in scene.databases)
            scene = replace(scene, sensitive=tuple(map(inward, scene.sensitive)), databases=databases)
        staged = replace(
            call,
            args=scenery.all_inward(call.args),
            acts=tuple(Act(act.verb, inward(act.target)) for act in call.acts),
            cwd=inward(call.cwd),
            env=env,
        )
        return tuple(map(self._outward, analyse(staged, scene)))

    def _outward(self, effect: Effect) -> Effect:
        outward = self._scenery.outward
        return replace(
            effect,
            summary=outward(effect.summary),
            target=outward(effect.target),
            argv=tuple(map(outward, effect.argv)),
            cwd=outward(effect.cwd),
        )
