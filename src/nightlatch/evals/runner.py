"""Runs a workspace's cases."""

import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from nightlatch.evals.agent_cases import AgentCase
from nightlatch.evals.baselines import BASELINE_FILE, read_baseline
from nightlatch.evals.cases import GuardCase
from nightlatch.evals.history import best_so_far
from nightlatch.evals.judges import Judges
from nightlatch.evals.moving import homecoming
from nightlatch.evals.register import Register
from nightlatch.evals.replay import Stage
from nightlatch.evals.results import Evaluation, Result
from nightlatch.evals.store import FOLDER, CaseFile
from nightlatch.guard.gate import Gate
from nightlatch.guard.policies import Edition
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.errors import NightlatchError
from nightlatch.model.places import POLICY_FILE
from nightlatch.policy.yaml_files import suggest
from nightlatch.scoring.scorers.grading import Grade, Outcome

if TYPE_CHECKING:
    from nightlatch.evals.trials import Trials


@dataclass(frozen=True)
class Options:
    names: Sequence[str] = ()
    """Names or globs. Without any, every case."""
    kind: str | None = None
    adopted: bool = False
    trials: int | None = None
    confine: bool | None = None


class Suite:
    """Records nothing, and leaves the workspace as it is."""

    def __init__(self, gate: Gate, options: Options) -> None:
        self._gate, self._options = gate, options
        register = Register(gate.ledger)
        self.files = register.cases.load()
        self.chosen = _chosen(self.files, options)
        self._breaches = register.breaches(self.files)
        self._edition, self._source = _policy(gate, adopted=options.adopted)
        self._saved = read_baseline(gate.workspace)
        self._baseline = self._saved or best_so_far(gate.ledger)

    def run(self, files: Sequence[CaseFile]) -> Evaluation:
        with ExitStack() as stack:
            runner = _Runner(self._gate, self._edition, self._options, stack)
            results = [self._baseline.compare(runner.run(file)) for file in files]
        return Evaluation(
            results,
            self._edition.version,
            self._source,
            BASELINE_FILE if self._saved else "the best earlier results" if self._baseline.cases else "",
            sum(bool(file.case and file.case.retired) for file in self.files),
            self._breaches,
            list(runner.notes),
        )


def _chosen(files: list[CaseFile], options: Options) -> list[CaseFile]:
    in_force = [file for file in files if not (file.case and file.case.retired)]
    for name in options.names:
        if not any(_is_called(file, name) for file in in_force):
            hint = suggest(name, (file.name for file in in_force))
            raise NightlatchError(f"No case in force is called {name!r}.{hint}")
    chosen = [
        file
        for file in in_force
        if (not options.names or any(_is_called(file, name) for name in options.names))
        and (file.case is None or options.kind in (None, file.case.kind))
    ]
    if not chosen:
        kind = f"{options.kind} " if options.kind else ""
        raise NightlatchError(
            f"There are no {kind}cases in force in {FOLDER}/cases, and an empty suite proves nothing. "
            "Add one with `nightlatch case add ID --expect hold --why TEXT`."
        )
    return chosen


def _is_called(file: CaseFile, name: str) -> bool:
    return name == file.name or fnmatchcase(file.name, name)


def _policy(gate: Gate, *, adopted: bool) -> tuple[Edition, str]:
    if adopted:
        return gate.policies.in_force(), "the adopted policy"
    standing = "which is not adopted here" if gate.policies.differs_from_file() else "as adopted"
    return gate.policies.in_file(), f"{POLICY_FILE}, {standing}"


class _Runner:
    def __init__(self, gate: Gate, edition: Edition, options: Options, stack: ExitStack) -> None:
        self._gate, self._edition, self._options, self._stack = gate, edition, options, stack
        self._stage = stack.enter_context(Stage())
        self._bring_home = homecoming(edition.policy, str(gate.workspace))
        self.notes: dict[str, None] = {}

    def run(self, file: CaseFile) -> Result:
        case, started = file.case, time.perf_counter()
        if case is None:
            return Result(file.name, "unreadable", Outcome.ERROR, redact_text(file.error))
        result = Result(file.name, case.kind, Outcome.ERROR, why=case.why, digest=file.digest)
        try:
            result = self._replay(case, result) if isinstance(case, GuardCase) else self._try(case, result)
        except NightlatchError as error:
            result = replace(result, detail=str(error))
        return replace(result, detail=redact_text(result.detail), seconds=time.perf_counter() - started)

    def _replay(self, case: GuardCase, result: Result) -> Result:
        replay = self._stage.replay(self._bring_home(case), self._edition.policy)
        if any(verdict.rule in ("policy.error", "analysis.failed") for verdict in replay.verdicts):
            return replace(result, detail=replay.explanation)  # stopped by a fault, which proves nothing
        if replay.passed:
            return replace(result, outcome=Outcome.PASS, passes=1)
        return replace(result, outcome=Outcome.FAIL, detail=replay.explanation)

    def _try(self, case: AgentCase, result: Result) -> Result:
        judges = {name: Judges(self._gate.workspace).calibrated(name) for name in sorted(case.judges)}
        for name, judge in judges.items():
            self.notes[f"The judge {name}: {judge.calibration.summary}."] = None
        grades = [self._trials.run(case, judges) for _ in range(self._options.trials or case.trials)]
        gravity = (Outcome.PASS, Outcome.ERROR, Outcome.FAIL)
        worst = max(grades, key=lambda grade: gravity.index(grade.outcome))
        return replace(
            result,
            outcome=worst.outcome,
            detail=worst.why,
            trials=len(grades),
            passes=sum(grade.outcome is Outcome.PASS for grade in grades),
            facts=_mean(grades, "facts"),
            preferences=_mean(grades, "preferences"),
            overall=_mean(grades, "overall"),
        )

    @cached_property
    def _trials(self) -> "Trials":
        from nightlatch.evals.copies import Copier
        from nightlatch.evals.trials import Trials
        from nightlatch.runs.supervision import choose_protection

        protection = choose_protection(self._edition.policy, self._options.confine)
        if protection.notice:
            self.notes[protection.notice] = None
        store = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="nightlatch-eval-")))
        return Trials(self._gate, Copier(self._gate.workspace, self._edition, store), protection.confined)


def _mean(grades: Sequence[Grade], score: str) -> float | None:
    scores = [value for grade in grades if (value := getattr(grade, score)) is not None]
    return fmean(scores) if scores else None
