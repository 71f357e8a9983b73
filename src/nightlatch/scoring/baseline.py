"""The run of the checks before the agent's work: what to expect of them, and whether they can work at all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from nightlatch.scoring.belongings import is_venv
from nightlatch.scoring.diagnosis import missing_modules, why_broken
from nightlatch.scoring.expectations import expectation_from, is_declared
from nightlatch.scoring.files import Snapshot
from nightlatch.scoring.paths import is_test, matches
from nightlatch.scoring.results import Baseline, Evidence, Expectation, Producer, Status
from nightlatch.scoring.spec import Check
from nightlatch.scoring.static_checks import validator_for
from nightlatch.scoring.trials import Layout, Trial, Trials


def take_baseline(trials: Trials, *, choose_python: bool = True) -> Baseline:
    spec, tree = trials.bench.spec, trials.pinned
    for check in spec.checks:
        if check.json_schema is not None:
            validator_for(check, tree)
    commands = [check for check in spec.checks if check.run]
    visible = trials.run(commands, Layout(tree))
    if choose_python:
        trials, visible = _with_best_python(trials, commands, visible)
    tests = [path for path in tree.files if is_test(path)]
    expected = {name: expectation_from(trial, tests) for name, trial in visible.items()}
    problems = _problems(trials, visible)
    hidden: dict[str, Expectation] = {}
    if trials.pins.hidden:
        hidden, more = _hidden_expectations(trials, commands, expected)
        problems = problems or more
    scripts = tuple(sorted({*trials.pins.scripts, *_other_test_files(tree, visible)}))
    return Baseline(
        pins=trials.pins.model_copy(
            update={"expected": expected, "expected_hidden": hidden, "scripts": scripts}
        ),
        problems=tuple(problems),
        warnings=tuple(_warnings(trials, list(visible.values()))),
        evidence=tuple(_evidence(trial, expected[name]) for name, trial in visible.items()),
    )


def _other_test_files(tree: Snapshot, found: dict[str, Trial]) -> Iterator[str]:
    """Python tests under unusual names. A doctest's name has a dot, and its file is the work itself."""
    groups = {
        c.group
        for trial in found.values()
        for c in trial.tests
        if "." not in c.name.partition("[")[0] and c.name != c.group
    }
    for group in groups:
        paths = (f"{module.replace('.', '/')}.py" for module in (group, group.rpartition(".")[0]))
        yield from (path for path in paths if path in tree.files and not is_test(path))


def _with_best_python(
    trials: Trials, commands: Sequence[Check], first: dict[str, Trial]
) -> tuple[Trials, dict[str, Trial]]:
    """The caller's PATH comes first, unless the project's own virtual environment has what it lacks."""

    def trouble(found: dict[str, Trial]) -> tuple[int, int]:
        return len(_problems(trials, found)), sum(len(missing_modules(trial)) for trial in found.values())

    borrowed = trials.bench.shelf.get(trials.pins.borrowed)
    if trouble(first) == (0, 0) or not any(is_venv(borrowed.folder / part) for part in borrowed.parts):
        return trials, first
    activated = replace(trials, pins=trials.pins.model_copy(update={"activate": True}))
    second = activated.run(commands, Layout(trials.pinned))
    return (activated, second) if trouble(second) < trouble(first) else (trials, first)


def _problems(trials: Trials, found: dict[str, Trial]) -> list[str]:
    borrowed = trials.bench.shelf.get(trials.pins.borrowed).folder
    return [
        f"{name}: {why}"
        for name, trial in found.items()
        if (why := why_broken(trial, trials.pinned, borrowed))
    ]


def _hidden_expectations(
    trials: Trials, commands: Sequence[Check], visible: dict[str, Expectation]
) -> tuple[dict[str, Expectation], list[str]]:
    files = trials.hidden_files()
    found = trials.run(commands, Layout(trials.pinned, hidden=True))
    tests = [*filter(is_test, trials.pinned.files), *files]
    expected = {name: expectation_from(trial, tests) for name, trial in found.items()}
    # A run that stopped early or could not load its tests may just not have reached them.
    unclear = any(
        t.ran.exit_code and (not t.tests or "stopping after" in t.ran.output) for t in found.values()
    )
    if expected == visible and not unclear and not files.keys() & trials.pinned.files.keys():
        counted = any(trial.check.has_report or trial.summary.runner for trial in found.values())
        advice = "Give `holdout` an `into` folder that the checks search, and name the files as tests."
        return expected, [f"holdout: No check runs the hidden tests. {advice}"] if counted else []
    return expected, _problems(trials, found)


def _warnings(trials: Trials, found: list[Trial]) -> Iterator[str]:
    spec = trials.bench.spec
    if trials.exposed:
        yield "The hidden tests lie in the workspace, where the agent can read them."
    carried = trials.bench.shelf.get(trials.pins.borrowed).parts
    for glob in spec.carry:
        if not any(matches(part, [glob]) or matches(f"{part}/", [glob]) for part in carried):
            yield f"carry: Nothing matches {glob}."
    failing = [case for trial in found for case in trial.cases or () if case.outcome == "failed"]
    for name in spec.already_failing:
        if not any(is_declared(case, [name]) for case in failing):
            yield f"already_failing: No failing test is named {name}."
    for trial in found:
        if modules := ", ".join(sorted(missing_modules(trial))):
            yield f"{trial.check.name}: {modules} cannot be imported, so the task has to write it."
        elif trial.ran.timed_out:
            yield f"{trial.check.name}: The command {trial.ran.ending}."
        elif trial.cases == ():
            yield f"{trial.check.name}: There are no tests yet."
    if found and not trials.pins.hidden and all(trial.ran.exit_code == 0 for trial in found):
        yield "The checks pass already, so they can show only that nothing was broken."


def _evidence(trial: Trial, expected: Expectation) -> Evidence:
    failing = (*expected.failed, *expected.unloaded)
    counts = f"{len(expected.passed)} passed, {len(failing)} failed"
    return Evidence(
        check=trial.check.name,
        status=Status.PASS if trial.ran.exit_code == 0 and not failing else Status.FAIL,
        producer=Producer.TOOL,
        summary=counts if trial.cases else f"the command {trial.ran.ending}",
        findings=tuple(f"{test} fails." for test in failing),
    )
