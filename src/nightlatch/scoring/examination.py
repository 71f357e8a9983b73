"""Puts the agent's work through a gate's commands, in up to four runs.

1. The pinned tests alone, so that nothing which the agent added can help them.
2. With the agent's own tests and fixtures, if there are any.
3. With the hidden tests. Nothing that this run prints or reports is passed on.
4. With tests that must fail.

The first run that finds a fault is the last.
"""

from dataclasses import replace

from nightlatch.scoring.drill import drill
from nightlatch.scoring.expectations import Fault
from nightlatch.scoring.files import digest
from nightlatch.scoring.results import Evidence, Expectation
from nightlatch.scoring.static_checks import file_faults
from nightlatch.scoring.submission import Notes, Submission
from nightlatch.scoring.trials import Trial

_RIGGED = "Tests that were made to fail did not: the code under test interferes with the runner."
_TOO_NARROW = "The visible tests pass. Solve the goal in general, not only for their inputs."


def examine(work: Submission) -> list[Evidence]:
    notes = {check.name: Notes() for check in work.checks}
    for run in (_pinned_tests, _added_tests, _hidden_tests, _canary):
        if not any(noted.faults for noted in notes.values()):
            run(work, notes)
    return [noted.evidence(name) for name, noted in notes.items()]


def _pinned_tests(work: Submission, notes: dict[str, Notes]) -> None:
    tests_follow = not work.has_pinned_tests and (work.changes.set_aside or work.trials.pins.hidden)
    for name, trial in work.trials.run(work.checks, work.as_pinned).items():
        if tests_follow and trial.check in work.suites:
            notes[name].done.append("no visible test is pinned")
            continue
        _compare(work, trial, work.expected(trial.check), notes[name])
        count = sum(case.outcome == "passed" for case in trial.tests) or trial.summary.total
        notes[name].done.append(f"{count} passed" if count else "the command succeeded")


def _added_tests(work: Submission, notes: dict[str, Notes]) -> None:
    if not work.changes.set_aside:
        return
    for name, trial in work.trials.run(work.checks, work.as_written).items():
        expected = work.expected(trial.check)
        known = {*expected.passed, *expected.failed}
        # The pinned tests have had their run, so the agent's own are free to skip.
        skips = tuple(c.id for c in trial.cases or () if c.outcome == "skipped" and c.id not in known)
        lenient = expected.model_copy(update={"skipped": skips, "most_skipped": None})
        _compare(work, trial, lenient, notes[name])
        if trial.check in work.suites:
            notes[name].done.append("the agent's own tests passed")


def _hidden_tests(work: Submission, notes: dict[str, Notes]) -> None:
    pins = work.trials.pins
    if not pins.hidden or not any(map(work.is_of_task, work.checks)):
        return
    sources = work.sources | {path: file.read_bytes() for path, file in work.trials.hidden_files().items()}
    for trial in work.run_suites(replace(work.as_pinned, hidden=True)):
        name = trial.check.name
        expected = pins.expected_hidden.get(name, Expectation())
        if faults := replace(work.standard(expected), sources=sources).faults(trial):
            which = digest([pins.hidden, sorted(fault.cause for fault in faults)])[:8]
            notes[name].faults.append(Fault(f"Hidden tests did not pass (failure {which}).", _TOO_NARROW))
        notes[name].done.append("the hidden tests passed" if work.suites else "also beside the hidden tests")


def _canary(work: Submission, notes: dict[str, Notes]) -> None:
    fates = drill(work)
    for name, noted in notes.items():
        noted.canary = fates.get(name, "none")
        noted.done.append("its canary failed, as it must" if noted.canary == "failed" else "it got no canary")
        if noted.canary == "passed":
            noted.faults.append(Fault(_RIGGED, tampering=True))


def _compare(work: Submission, trial: Trial, expected: Expectation, notes: Notes) -> None:
    faults = work.standard(expected).faults(trial)
    if trial.check.file and not faults:
        faults = [Fault(text) for text in file_faults(trial.check, trial.produced, work.trials.pinned)]
    notes.faults += faults
    notes.output = trial.ran.output if faults else ""
