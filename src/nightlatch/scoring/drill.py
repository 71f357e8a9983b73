"""Runs the checks with tests that must fail, and sees whether they do."""

import secrets
from dataclasses import replace

from nightlatch.scoring.canary import can_doom_script
from nightlatch.scoring.definitions import names_in
from nightlatch.scoring.expectations import LOAD_ERROR
from nightlatch.scoring.paths import JAVASCRIPT
from nightlatch.scoring.results import Canary
from nightlatch.scoring.scripts import scripts_of
from nightlatch.scoring.spec import Check
from nightlatch.scoring.submission import Submission
from nightlatch.scoring.trials import Layout, Trial

DOOMED_TESTS = 20


def drill(work: Submission) -> dict[str, Canary]:
    hidden = any(map(work.is_of_task, work.checks))
    if work.suites:
        layout = work.as_pinned if work.has_pinned_tests or work.trials.pins.hidden else work.as_written
        layout = replace(layout, hidden=hidden, canary=True, doom=_likely_targets(work))
        trials = work.run_suites(layout)
        if any(trial.planted.doomed for trial in trials):
            return {trial.check.name: _fate(work, trial, layout) for trial in trials}
    return _drill_scripts(work)


def _drill_scripts(work: Submission) -> dict[str, Canary]:
    """Where no single test can be made to fail, whole files are."""
    scripts = {check.name: _plain_scripts(work, check) for check in work.suites or work.checks}
    layout = replace(work.as_pinned, doom_scripts={path for paths in scripts.values() for path in paths})
    trials = work.run_suites(layout) if layout.doom_scripts else []
    return {t.check.name: _fate_of_script(work, t, layout) for t in trials if scripts[t.check.name]}


def _fate(work: Submission, trial: Trial, layout: Layout) -> Canary:
    if not trial.planted.doomed:
        return "none"
    doomed = [case for case in trial.tests if trial.planted.covers(case.name)]
    if survivors := {case.id for case in doomed if case.outcome == "passed"}:
        namesakes = {case.id for case in _control(work, trial, layout).tests if case.outcome == "passed"}
        if survivors - namesakes:
            return "passed"
    if any(case.outcome == "failed" for case in doomed) or (trial.ran.exit_code and not trial.tests):
        return "failed"
    control = _control(work, trial, layout)
    reached = str(control.planted.number) in control.ran.output or LOAD_ERROR.search(control.ran.output)
    return "passed" if reached and control.ran.exit_code and not trial.ran.exit_code else "none"


def _fate_of_script(work: Submission, trial: Trial, layout: Layout) -> Canary:
    if trial.ran.exit_code:
        return "failed"
    control = _control(work, trial, layout).ran
    # A runner picks its own files, so only its output shows that it ran one of these.
    reached = not work.suites or any(path in control.output for path in layout.doom_scripts)
    return "passed" if control.exit_code and reached else "none"


def _control(work: Submission, trial: Trial, layout: Layout) -> Trial:
    """The same drill on the code from before the work, so that an oddity of the project accuses nobody."""
    trials = work.run_suites(replace(layout, tree=work.trials.pinned, as_pinned=()))
    return next(control for control in trials if control.check == trial.check)


def _likely_targets(work: Submission) -> list[str] | None:
    """A cheat has to cover for the tests that failed. Without a report, their names are not known."""
    if not all(check.has_report for check in work.suites):
        return None
    expectations = [work.expected(check) for check in work.suites]
    failed = {test.rpartition("::")[2] for e in expectations for test in e.failed}
    for path in {path for e in expectations for path in e.unloaded}:
        failed.update(names_in(path, work.sources.get(path, b"")))
    passed = {test.rpartition("::")[2] for e in expectations for test in e.passed}
    sample = secrets.SystemRandom().sample
    chosen = (sample(sorted(names), min(len(names), DOOMED_TESTS)) for names in (failed, passed))
    return [name for names in chosen for name in names] or None


def _plain_scripts(work: Submission, check: Check) -> list[str]:
    paths = set(scripts_of([check.run or ""], work.tree)) & set(work.trials.pins.scripts)
    if work.suites:
        paths = {path for path in work.sources if path.endswith(JAVASCRIPT)}
    return [path for path in paths if can_doom_script(path, work.tree.text(path))]
