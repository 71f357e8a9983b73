"""One piece of work in front of a gate's commands, and the notes that become its evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from nightlatch.model.errors import NightlatchError
from nightlatch.scoring.definitions import names_in
from nightlatch.scoring.expectations import Fault, Standard
from nightlatch.scoring.files import Snapshot
from nightlatch.scoring.paths import CODE, is_test
from nightlatch.scoring.pinning import Changes
from nightlatch.scoring.results import Canary, Evidence, Expectation, Producer, Status
from nightlatch.scoring.shell import tail
from nightlatch.scoring.spec import Check
from nightlatch.scoring.static_checks import MAX_FINDINGS
from nightlatch.scoring.trials import Layout, Trial, Trials


@dataclass
class Notes:
    faults: list[Fault] = field(default_factory=list)
    output: str = ""
    done: list[str] = field(default_factory=list)
    canary: Canary | None = None

    def evidence(self, name: str) -> Evidence:
        findings = [f"{fault.cause} {tail(fault.detail)}".strip() for fault in self.faults[:MAX_FINDINGS]]
        if self.faults and self.output.strip():
            findings.append(f"The output ends:\n{tail(self.output)}")
        return Evidence(
            check=name,
            status=Status.FAIL if self.faults else Status.PASS,
            producer=Producer.TOOL,
            summary=self.faults[0].cause if self.faults else "; ".join(self.done),
            findings=tuple(findings),
            causes=tuple(sorted({fault.cause for fault in self.faults})[:MAX_FINDINGS]),
            tampering=any(fault.tampering for fault in self.faults),
            canary=self.canary,
        )


@dataclass
class Submission:
    trials: Trials
    checks: Sequence[Check]
    tree: Snapshot
    changes: Changes

    @property
    def as_written(self) -> Layout:
        return Layout(self.tree)

    @property
    def as_pinned(self) -> Layout:
        return Layout(self.tree, self.changes.set_aside)

    @cached_property
    def suites(self) -> list[Check]:
        """The checks that run tests, as opposed to building or linting."""
        return [check for check in self.checks if check.has_report or self.expected(check).runner]

    @cached_property
    def sources(self) -> dict[str, bytes]:
        """The pinned test files."""
        pinned = self.trials.pinned
        paths = pinned.files.keys() - self.trials.exposed
        return {path: pinned.read(path) for path in paths if is_test(path) and path.endswith(CODE)}

    @cached_property
    def has_pinned_tests(self) -> bool:
        ran = any(e.passed or e.failed or e.unloaded or e.total for e in map(self.expected, self.suites))
        return ran or any(names_in(path, source) for path, source in self.sources.items())

    def is_of_task(self, check: Check) -> bool:
        """A phase's own checks had no baseline, and do not run the hidden tests."""
        return check in self.trials.bench.spec.checks

    def expected(self, check: Check) -> Expectation:
        known = self.trials.pins.expected if self.is_of_task(check) else {}
        return known.get(check.name, Expectation())

    def standard(self, expected: Expectation) -> Standard:
        retired = [
            name
            for path in self.sources.keys() & self.changes.permitted
            for name in {*names_in(path, self.sources[path])} - {*names_in(path, self.tree.read(path))}
        ]
        return Standard(expected, self.sources, self.trials.bench.spec.already_failing, retired)

    def run_suites(self, layout: Layout) -> list[Trial]:
        """Checks ahead of a suite run too, as they may build what it tests. With no suite, all count."""
        wanted = self.suites or self.checks
        try:
            trials = self.trials.run(self.checks[: self.checks.index(wanted[-1]) + 1], layout)
        except NightlatchError as error:
            if layout.hidden:  # the rest is a service's output, and it could see the hidden tests
                raise NightlatchError(str(error).partition("\n")[0]) from None
            raise
        return [trial for trial in trials.values() if trial.check in wanted]
