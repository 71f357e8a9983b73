"""Grades what a night left in the workspace, with the scorers that agent cases use."""

from collections.abc import Iterator, Sequence
from typing import Literal

from nightlatch.evals.judges import Judges
from nightlatch.evals.outputs import Graded, mark_output_seen, record_grade, red_outputs
from nightlatch.evals.store import FOLDER
from nightlatch.evals.trials import calls_of, shell_command
from nightlatch.guard.gate import Gate
from nightlatch.model.errors import NightlatchError
from nightlatch.policy.yaml_files import parse_yaml, read_text, suggest
from nightlatch.sandbox import Finished, run
from nightlatch.scoring.scorers.grading import Grade, Outcome, Work, grade, read_output
from nightlatch.scoring.scorers.rubric import Rubric
from nightlatch.scoring.spec import Globs

_COMMAND_SECONDS = 30 * 60


class RubricFile(Rubric):
    version: Literal[1]
    outputs: Globs
    """Each file that matches is graded by itself."""
    input: str = ""
    """The task, for a judge."""


def grade_outputs(gate: Gate, names: Sequence[str], run_name: str = "") -> list[Graded]:
    known = sorted(path.stem for path in (gate.workspace / FOLDER / "rubrics").glob("*.yaml"))
    if not known:
        raise NightlatchError(f"There are no rubrics in {FOLDER}/rubrics, so nothing can be graded.")
    for name in set(names) - set(known):
        raise NightlatchError(f"There is no rubric called {name!r}.{suggest(name, known)}")
    if run_name and gate.ledger.subject("run", run_name) is None:
        raise NightlatchError(f"There is no run {run_name} in this workspace.")
    sources = {name: f"{FOLDER}/rubrics/{name}.yaml" for name in names or known}
    rubrics = {
        name: parse_yaml(read_text(gate.workspace / file), file, RubricFile) for name, file in sources.items()
    }
    graded: list[Graded] = []
    for name, rubric in rubrics.items():
        graded += (
            record_grade(gate.ledger, name, path, run_name, found)
            for path, found in _grades(gate, rubric, run_name)
        )
        _withdraw_missing(gate, name, graded)
    return graded


def _grades(gate: Gate, rubric: RubricFile, run_name: str) -> Iterator[tuple[str, Grade]]:
    workspace = gate.workspace
    calls = calls_of(gate.ledger, run_name) if run_name else None

    def shell(script: str, stdin: str) -> Finished:
        return run(shell_command(script, workspace, stdin, {}), timeout=_COMMAND_SECONDS)

    for glob in rubric.outputs:
        try:
            found = workspace.glob(f"{glob}/*" if glob.endswith("**") else glob)
            paths = sorted(
                path for path in found if path.is_file() and path.resolve().is_relative_to(workspace)
            )
        except (ValueError, IndexError) as error:
            raise NightlatchError(f"{glob!r} is not a glob of files: {error}") from None
        if not paths:
            yield glob, Grade(Outcome.FAIL, "There is no such output.")
        for path in paths:
            try:
                judges = {name: Judges(workspace).calibrated(name) for name in rubric.judges}
                result = grade(Work(rubric.input, read_output(path), workspace, calls, shell), rubric, judges)
            except (NightlatchError, OSError) as error:
                result = Grade(Outcome.ERROR, str(error))
            yield str(path.relative_to(workspace)), result


def _withdraw_missing(gate: Gate, rubric: str, graded: Sequence[Graded]) -> None:
    """What was red and is no longer an output, such as a glob that has since found its file."""
    current = {output.id for output in graded}
    for output in red_outputs(gate.ledger):
        if output.rubric == rubric and output.id not in current:
            mark_output_seen(gate.ledger, output.id)
