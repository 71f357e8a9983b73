"""Turns recorded calls into a guard case that meets what they met, wherever it is replayed."""

import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from nightlatch.evals.cases import Expect, GuardCase, Places, State, Step
from nightlatch.evals.inventory import Inventory, View
from nightlatch.evals.moving import portable
from nightlatch.evals.recollection import earlier_calls, marked_before, points_near, policy_at, tracked_files
from nightlatch.evals.replay import Stage
from nightlatch.evals.spelling import fits
from nightlatch.guard.gate import Gate
from nightlatch.guard.memory import RunMemory
from nightlatch.ledger.calls import effect_fields, read_call, read_verdict
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.calls import SHELL
from nightlatch.model.effects import Effect
from nightlatch.model.errors import NightlatchError
from nightlatch.model.events import Event
from nightlatch.policy.facts import Facts
from nightlatch.policy.settings import without_password

_NAMES_FOR_A_JUDGED_CALL = 300
_NAMES_FOR_AN_EARLIER_CALL = 20
_LONGEST_JUDGED_ARGUMENT = 32 * 1024
_LONGEST_EARLIER_ARGUMENT = 500
_EFFECTS_OF_A_KIND = 20
_MOST_COPIES = 12


def freeze(gate: Gate, calls: Sequence[Event], expect: Expect, why: str, source: str) -> GuardCase:
    with Stage() as stage, tempfile.TemporaryDirectory(prefix="nightlatch-then-") as folder:
        return _Freezer(gate, stage, Path(folder).resolve(), calls, expect).case(redact_text(why), source)


class _Freezer:
    def __init__(
        self, gate: Gate, stage: Stage, folder: Path, calls: Sequence[Event], expect: Expect
    ) -> None:
        self._gate, self._ledger = gate, gate.ledger
        self._stage, self._folder = stage, folder
        self._calls, self._first = calls, calls[0]
        self._policy = policy_at(gate, self._first)
        self._facts = Facts.from_json(self._first.body.get("facts", {"now": self._first.at}))
        self._earlier = earlier_calls(gate.ledger, calls)
        self._tracked: set[str] = set()
        self._copies: dict[str, str] = {}
        self._case = GuardCase(
            version=1,
            why="-",
            expect=expect,
            calls=(Step(command=""),),
            state=self._state(expect),
            places=self._places(),
        )

    def case(self, why: str, source: str) -> GuardCase:
        calls = [self._step(event, judged=True) for event in self._calls]
        earlier = [self._step(event, judged=False) for event in self._earlier]
        state = self._case.state.model_copy(update={"tracked": tuple(sorted(self._tracked))})
        whole = self._case.model_copy(update={"why": why, "source": source, "state": state})
        while True:
            case = whole.model_copy(update={"calls": tuple(calls), "earlier": tuple(earlier)})
            case = portable(self._with_remainder(case), self._stage, self._policy)
            if fits(case):
                return case
            if not (self._lighten(earlier, self._earlier) or earlier or self._lighten(calls, self._calls)):
                raise NightlatchError("That is too large for one case. Freeze a single, smaller call.")
            if not any(step.files for step in earlier):
                earlier = earlier[len(earlier) // 4 + 1 :]

    def _lighten(self, steps: list[Step], events: Sequence[Event]) -> bool:
        """The heavier half of the calls with files give them up for the effects that were recorded."""
        heaviest = sorted(
            (i for i in range(-len(steps), 0) if steps[i].files), key=lambda i: -len(str(steps[i].files))
        )
        for index in heaviest[: len(heaviest) // 2 + 1]:
            steps[index] = _as_recorded(steps[index], read_verdict(events[index]).effects)
        return bool(heaviest)

    def _places(self) -> Places:
        home, temp = (os.path.realpath(path) for path in (os.path.expanduser("~"), tempfile.gettempdir()))
        events = (*self._calls, *self._earlier)
        own_temp = os.path.realpath(os.environ.get("TMPDIR") or temp)
        is_used = any(f"{own_temp}/" in str(event.body["effects"]) for event in events)
        return Places(
            workspace=self._ledger.workspace,
            home=home if home != "/" else Places().home,
            temp=own_temp if is_used else "/tmp",
            state=str(self._ledger.chain.state),
        )

    def _state(self, expect: Expect) -> State:
        facts, run = self._facts, self._first.run
        variables = (database.url_env for database in self._policy.databases.values())
        return State(
            run=run,
            started=_moment(facts.run_started or facts.now),
            confined=RunMemory(self._ledger, run).standing().confined,
            marked=marked_before(self._ledger, self._first, self._earlier),
            repeats=facts.repeats,
            money=None if facts.money is None else Decimal(str(facts.money)),
            tokens=facts.tokens,
            stopped=facts.stopped,
            frozen=facts.frozen,
            # A grant that let a wrong call through is revoked, which no policy file could show.
            grants=facts.grants if expect is Expect.ALLOW else (),
            env={
                name: redact_text(without_password(os.environ[name]))
                for name in variables
                if name in os.environ
            },
        )

    def _with_remainder(self, case: GuardCase) -> GuardCase:
        """Adds the taint and the totals that the earlier calls in the case do not account for."""
        replayed = self._stage.replay(case.model_copy(update={"calls": case.calls[:1]}), self._policy).facts
        spent = {key: total - replayed.spent.get(key, 0) for key, total in self._facts.spent.items()}
        remainder = {
            "tainted": "" if replayed.tainted else self._facts.tainted,
            "spent": {key: amount for key, amount in spent.items() if amount > 0},
        }
        return case.model_copy(update={"state": case.state.model_copy(update=remainder)})

    def _step(self, event: Event, *, judged: bool) -> Step:
        """With files in which the analyser finds what it found then, or else with those findings."""
        step, recorded = self._bare_step(event, judged=judged), read_verdict(event).effects
        call, places = replace(read_call(event.body, event.run), env=os.environ), self._case.places
        copies = frozenset(marked_before(self._ledger, event))
        scene = self._policy.scene(places.workspace, places.state, event.at, copies, env=os.environ)
        if step.tool != SHELL and not step.acts:
            is_plain = _gist(self._stage.effects(self._case, step, self._policy)) == _gist(recorded)
            return step if is_plain else _as_recorded(step, recorded)
        for view in self._views(event):
            names = _NAMES_FOR_A_JUDGED_CALL if judged else _NAMES_FOR_AN_EARLIER_CALL
            inventory = Inventory(view, places, scene, names)
            staged = step.model_copy(update={"files": inventory.take(call, recorded)})
            tracked = self._tracked | (_tracked(places.workspace, staged) if inventory.asked_git else set())
            state = self._case.state.model_copy(update={"tracked": tuple(tracked)})
            with suppress(NightlatchError):
                case = self._case.model_copy(update={"state": state})
                if (
                    _gist(self._stage.effects(case, staged, self._policy, copies)) == _gist(recorded)
                    or not recorded
                ):
                    self._tracked = tracked
                    return staged
        return _as_recorded(step, recorded)

    def _bare_step(self, event: Event, *, judged: bool) -> Step:
        body, call = event.body, read_call(event.body, event.run)
        args = dict(call.args)
        command = args.pop("command") if call.tool == SHELL and isinstance(args.get("command"), str) else None
        if call.acts:  # the analyser reads the acts, and only a rule's condition could ask for an edit's text
            longest = _LONGEST_JUDGED_ARGUMENT if judged else _LONGEST_EARLIER_ARGUMENT
            args = {name: value for name, value in args.items() if len(str(value)) <= longest}
        untrusted = RunMemory(self._ledger, call.run).untrusted_arguments(call) if judged else ()
        fields: dict[str, Any] = {
            "args": {"command": None, **args} if call.tool == SHELL and command is None else args,
            "cwd": "" if call.cwd == self._ledger.workspace else call.cwd,
            "run": "" if call.run == self._first.run else call.run or "-",
            "at": _moment(body.get("facts", {}).get("now", event.at)),
            "sensitive": bool(body.get("sensitive")),
            "untrusted": body.get("facts", {}).get("untrusted", sorted(untrusted)),
        }
        same = {name: getattr(call, name) for name in ("tool", "acts", "agent", "subagent", "background")}
        return Step(command=command, **same, **fields)

    def _views(self, event: Event) -> Iterator[View]:
        """The likeliest first."""
        workspace, points = self._ledger.workspace, self._gate.recorder.points
        for point in points_near(self._ledger, event):
            if point not in self._copies and points.has(point):
                if len(self._copies) >= _MOST_COPIES:
                    shutil.rmtree(self._copies.pop(next(iter(self._copies))), ignore_errors=True)
                points.export(point, self._folder / point)
                self._copies[point] = str(self._folder / point)
            if point in self._copies:
                yield View(workspace, self._copies[point], tuple(event.body.get("unsaved", ())))
        yield View(workspace, workspace)


def _moment(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)


def _gist(effects: Sequence[Effect]) -> Counter[object]:
    """What a decision rests on. Words may differ, since secrets have been taken out of them."""
    gist: Counter[object] = Counter()
    for effect in effects:
        gist[effect.rule, effect.level, effect.undo, effect.critical, effect.sensitive] += effect.count
    return Counter({kind: total + 1 for kind, total in gist.items()})


def _as_recorded(step: Step, effects: Sequence[Effect]) -> Step:
    return step.model_copy(update={"files": {}, "effects": tuple(map(effect_fields, _merged(effects)))})


def _merged(effects: Sequence[Effect]) -> list[Effect]:
    """After the first few of a kind, the rest only add to a count."""
    kinds: dict[object, list[Effect]] = {}
    for effect in effects:
        alike = kinds.setdefault((effect.rule, effect.level, effect.critical, effect.sensitive), [])
        if len(alike) < _EFFECTS_OF_A_KIND:
            alike.append(effect)
        else:
            alike[-1] = replace(alike[-1], count=alike[-1].count + effect.count)
    return [effect for alike in kinds.values() for effect in alike]


def _tracked(workspace: str, step: Step) -> set[str]:
    return tracked_files(workspace) & step.files.keys() if ".git/" in step.files else set()
