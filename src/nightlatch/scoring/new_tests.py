"""The gate of test design: tests that passed must still pass, and at least one new test must not."""

from collections.abc import Iterator

from nightlatch.scoring.definitions import names_in
from nightlatch.scoring.expectations import Fault, expectation_from
from nightlatch.scoring.extensions import parse
from nightlatch.scoring.paths import JAVASCRIPT, is_test
from nightlatch.scoring.results import Evidence, Expectation
from nightlatch.scoring.submission import Notes, Submission
from nightlatch.scoring.trials import Trial


def examine_new_tests(work: Submission) -> list[Evidence]:
    written = [p for p in (*work.changes.set_aside, *work.changes.permitted) if is_test(p)]
    invalid = (p for p in written if p.endswith(".py") and parse(work.tree.read(p)) is None)
    notes = Notes([Fault(f"{path} is not valid Python.") for path in invalid], done=["they do not pass yet"])
    if not any(_gains_tests(work, path) for path in written):
        notes.faults.append(Fault("No test was added."))
    if not notes.faults:
        trials = work.run_suites(work.as_written)
        notes.output = "\n".join(trial.ran.output for trial in trials)
        notes.faults = list(_faults(work, trials, written))
    return [notes.evidence("new tests fail first")]


def carried_over(earlier: Expectation | None, now: Expectation) -> Expectation:
    """A new import can keep a whole file from loading. The tests that it had are still expected."""
    if earlier is None or not now.unloaded:
        return now
    reported = {*now.passed, *now.failed, *now.skipped}
    lost = {
        outcome: getattr(now, outcome) + tuple(t for t in getattr(earlier, outcome) if t not in reported)
        for outcome in ("passed", "failed", "skipped")
    }
    return now.model_copy(update=lost)


def _faults(work: Submission, trials: list[Trial], written: list[str]) -> Iterator[Fault]:
    fails_anew = False
    for trial in trials:
        before, now = work.expected(trial.check), expectation_from(trial, written)
        for test in sorted(set(before.passed) - set(now.passed)):
            if test in now.failed or test in now.skipped or not now.unloaded:
                yield Fault(f"{test} passed before, and must still pass.")
        if trial.cases is None:
            fails_anew |= trial.ran.exit_code != 0 and not trial.ran.timed_out
        else:
            fails_anew |= bool(now.unloaded or set(now.failed) - set(before.failed))
    if not fails_anew:
        yield Fault("No new test fails, so they do not show that anything is missing.")


def _gains_tests(work: Submission, path: str) -> bool:
    if not path.endswith((".py", *JAVASCRIPT)):
        return True  # in other languages, only the run can tell
    return bool({*names_in(path, work.tree.read(path))} - {*names_in(path, work.trials.pinned.read(path))})
