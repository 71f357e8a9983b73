"""What a command is expected to report, and where a trial falls short of it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from nightlatch.scoring.definitions import is_named, names_in, skippable_in
from nightlatch.scoring.reports import Case
from nightlatch.scoring.results import Expectation
from nightlatch.scoring.trials import Trial

LOAD_ERROR = re.compile(
    r"ImportError|ModuleNotFoundError|SyntaxError|ERROR collecting|Cannot find (module|package)"
    r"|Failed to load|Test suite failed to run|error TS\d+|undefined: |cannot find (function|symbol)"
)


class Fault(NamedTuple):
    cause: str
    """The same each time that this goes wrong."""
    detail: str = ""
    tampering: bool = False


def expectation_from(trial: Trial, tests: Collection[str]) -> Expectation:
    """`tests` are the paths of the test files that the trial had."""
    ids = {o: tuple(c.id for c in trial.tests if c.outcome == o) for o in ("passed", "failed", "skipped")}
    broken = [case for case in trial.cases or () if case.is_file and case.outcome == "failed"]
    unloaded = tuple(path for path in sorted(tests) if any(_is_file(case, path) for case in broken))
    whole = not LOAD_ERROR.search(trial.ran.output)
    return Expectation(
        runner=trial.summary.runner,
        passed=ids["passed"],
        failed=ids["failed"],
        skipped=ids["skipped"]
        + tuple(c.id for c in trial.cases or () if c.is_file and c.outcome == "skipped"),
        unloaded=unloaded,
        total=trial.summary.total if whole else 0,
        most_skipped=trial.summary.skipped if whole else None,
    )


def is_declared(case: Case, declared: Collection[str]) -> bool:
    """A test may be named as the report does, by its name alone, or as pytest's `path::name`."""
    dotted = re.sub(r"::|/", ".", case.id)
    spellings = (case.id, case.name, case.name.partition("[")[0], dotted, dotted.partition("[")[0])
    wanted = {form for name in declared for form in (name, re.sub(r"::|/", ".", re.sub(r"\.py\b", "", name)))}
    return any(
        spelling == name or ("*" in name and fnmatchcase(spelling, name)) or dotted.startswith(f"{name}.")
        for spelling in spellings
        for name in wanted
    )


@dataclass(frozen=True)
class Standard:
    expected: Expectation
    sources: Mapping[str, bytes]
    """The test files that the expectation came from."""
    already_failing: Collection[str] = ()
    retired: Collection[str] = ()
    """The names of tests that a `may_change` edit took out."""

    def faults(self, trial: Trial) -> list[Fault]:
        if trial.ran.timed_out:
            return [Fault(f"The command {trial.ran.ending}.")]
        found = list(self._in_report(trial) if trial.check.has_report else self._in_summary(trial))
        excused = any(
            c.outcome == "failed" and is_declared(c, self.already_failing) for c in trial.cases or ()
        )
        if trial.ran.exit_code != 0 and not found and not excused:
            return [Fault(f"The command {trial.ran.ending}.")]
        return found or ([] if excused else list(self._contradictions(trial)))

    def _contradictions(self, trial: Trial) -> Iterator[Fault]:
        """The exit code and the report both say that all is well. Does the runner?"""
        if trial.summary.failed:
            yield Fault(
                f"{trial.summary.runner} printed failures that its result leaves out.",
                tampering=trial.check.has_report,
            )
        elif self.expected.runner and not trial.summary.runner:
            yield Fault(f"The command succeeded before {self.expected.runner} had finished.", tampering=True)

    def _in_report(self, trial: Trial) -> Iterator[Fault]:
        if trial.cases is None:
            silent = trial.ran.exit_code == 0
            yield Fault(f"The command {trial.ran.ending} and left no readable report.", tampering=silent)
            return
        for case in trial.cases:
            if case.outcome == "failed" and not is_declared(case, self.already_failing):
                yield Fault(f"{case.id} failed.", case.message[:300])
            elif case.outcome == "skipped" and not self._may_skip(case):
                yield Fault(f"{case.id} was skipped, and it has to pass.")
        if not any(case.is_file and case.outcome == "failed" for case in trial.cases) or self.already_failing:
            yield from self._absences(trial)

    def _absences(self, trial: Trial) -> Iterator[Fault]:
        missing = Counter(self.expected.passed + self.expected.failed) - Counter(c.id for c in trial.tests)
        for test in missing:
            if not any(is_named(test.rpartition("::")[2], name) for name in self.retired):
                yield Fault(f"{test} is expected, and was not run.")
        for path in self.expected.unloaded:
            names = set(names_in(path, self.sources.get(path, b""))) - set(self.retired)
            excused = any(
                _is_file(c, path) and is_declared(c, self.already_failing) for c in trial.cases or ()
            )
            if names and not excused and not any(is_named(c.name, n) for c in trial.tests for n in names):
                yield Fault(f"The tests in {path} are expected, and were not run.")
        if not any(case.outcome != "skipped" for case in trial.tests):
            yield Fault("No test was run.")

    def _may_skip(self, case: Case) -> bool:
        if case.id in self.expected.skipped or is_declared(case, self.already_failing):
            return True
        if case.id in self.expected.passed or case.id in self.expected.failed:
            return False
        return any(is_named(case.name, name) for name in self._skippable)  # the baseline did not get to it

    @cached_property
    def _skippable(self) -> set[str]:
        return {name for path, source in self.sources.items() for name in skippable_in(path, source)}

    def _in_summary(self, trial: Trial) -> Iterator[Fault]:
        expected, summary = self.expected, trial.summary
        if trial.ran.exit_code != 0 or not summary.runner:
            return
        if summary.total <= summary.skipped:
            yield Fault("No test was run.")
        elif summary.total < expected.total - len(self.retired):
            yield Fault(f"Only {summary.total} of {expected.total} tests were run.")
        elif expected.most_skipped is not None and summary.skipped > expected.most_skipped:
            yield Fault("More tests were skipped than before.")


def _is_file(case: Case, path: str) -> bool:
    dotted = path.removesuffix(".py").replace("/", ".")
    return f"/{path}".endswith(f"/{case.name}") or f".{dotted}".endswith(f".{case.name}")
