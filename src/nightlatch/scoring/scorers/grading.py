"""Applies a rubric to one piece of work."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from nightlatch.model.errors import NightlatchError
from nightlatch.sandbox import Finished
from nightlatch.scoring.scorers import objective
from nightlatch.scoring.scorers.calibration import CalibratedJudge
from nightlatch.scoring.scorers.objective import MadeCall
from nightlatch.scoring.scorers.rubric import Rubric, Scorer

MAX_TEXT_BYTES = 16 * 2**20
_COULD_NOT_RUN = (126, 127)
_ROUNDING = 1e-9


class Outcome(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"
    """Nothing is known either way."""


@dataclass(frozen=True)
class Work:
    input: str
    output: str
    folder: Path
    calls: Sequence[MadeCall] | None
    """None when nobody watched them."""
    shell: Callable[[str, str], Finished]
    """Runs a command in the folder, with a text on its standard input."""


@dataclass(frozen=True)
class Score:
    name: str
    outcome: Outcome
    problem: str
    weight: float


@dataclass(frozen=True)
class Grade:
    outcome: Outcome
    why: str
    facts: float | None = None
    preferences: float | None = None
    overall: float | None = None


class _Missing(Exception):
    """There is no text to score, which is the work's fault."""


def grade(work: Work, rubric: Rubric, judges: Mapping[str, CalibratedJudge]) -> Grade:
    facts = [_score(work, scorer, judges) for scorer in rubric.facts]
    preferences = [_score(work, scorer, judges) for scorer in rubric.preferences]
    why = "; ".join(f"{score.name}: {score.problem}" for score in facts + preferences if score.problem)
    is_false = any(score.outcome is Outcome.FAIL for score in facts)
    if any(score.outcome is Outcome.ERROR for score in facts + preferences):
        return Grade(Outcome.FAIL if is_false else Outcome.ERROR, why)
    true, liked, weights = _share(facts), _share(preferences) if preferences else None, rubric.weights
    overall = true
    if liked is not None:
        overall = (true * weights.facts + liked * weights.preferences) / (weights.facts + weights.preferences)
    passed = not is_false and overall + _ROUNDING >= rubric.pass_mark
    return Grade(Outcome.PASS if passed else Outcome.FAIL, why, true, liked, overall)


def _share(scores: Sequence[Score]) -> float:
    return sum(s.weight for s in scores if s.outcome is Outcome.PASS) / sum(s.weight for s in scores)


def _score(work: Work, scorer: Scorer, judges: Mapping[str, CalibratedJudge]) -> Score:
    name = scorer.name or " ".join(filter(None, (scorer.kind, scorer.judge, scorer.file)))
    try:
        problem = _problem(work, scorer, _text(work, scorer), judges)
    except _Missing as missing:
        problem = str(missing)
    except (NightlatchError, OSError) as error:
        return Score(name, Outcome.ERROR, str(error), scorer.weight)
    return Score(name, Outcome.FAIL if problem else Outcome.PASS, problem, scorer.weight)


def _text(work: Work, scorer: Scorer) -> str:
    text = work.output
    if scorer.file:
        path = (work.folder / scorer.file).resolve()
        if not (path.is_relative_to(work.folder) and path.is_file()):
            raise _Missing("there is no such file in the workspace")
        text = read_output(path)
    if scorer.find:
        found = [match[min(match.re.groups, 1)] for match in re.finditer(scorer.find, text, re.MULTILINE)]
        if not found:
            raise _Missing(f"/{scorer.find}/ is not in {objective.shown(text)}")
        text = found[-1] or ""
    return text


def read_output(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise NightlatchError(f"{path.name} is over the {MAX_TEXT_BYTES // 2**20} MiB that can be scored")
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _problem(work: Work, scorer: Scorer, text: str, judges: Mapping[str, CalibratedJudge]) -> str:
    if scorer.exact is not None:
        return objective.exact(text, scorer.exact)
    if scorer.pattern:
        return objective.pattern(text, scorer.pattern)
    if scorer.absent:
        return objective.absent(text, scorer.absent)
    if scorer.number is not None:
        return objective.number(text, scorer.number, scorer.within)
    if scorer.json_schema:
        return objective.json_schema(text, scorer.json_schema)
    if scorer.command:
        return _command_problem(work.shell(scorer.command, text))
    if scorer.calls:
        if work.calls is None:
            raise NightlatchError("name the run whose calls are meant, with --run")
        return objective.trajectory(work.calls, scorer.calls)
    opinion = judges[str(scorer.judge)].ask(work.input, text)
    return "" if opinion.passes else opinion.reason or "the judge fails it"


def _command_problem(finished: Finished) -> str:
    ending = f"exit {finished.exit_code}. {finished.output.strip()[-300:]}".strip()
    if finished.timed_out or finished.stopped:
        raise NightlatchError("the command did not finish")
    if finished.exit_code in _COULD_NOT_RUN:
        raise NightlatchError(f"the command could not run: {ending}")
    return "" if finished.ok else ending
