"""What results are compared with: a file that a person saved, or else the best seen on this machine."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from nightlatch.evals.results import Result
from nightlatch.evals.store import FOLDER, write_whole
from nightlatch.model.errors import NightlatchError
from nightlatch.scoring.scorers.grading import Outcome

BASELINE_FILE = f"{FOLDER}/baseline.json"
_ROUNDING = 1e-6


class Mark(BaseModel, frozen=True, defer_build=True):
    digest: str
    rate: float
    overall: float | None = None


class Baseline(BaseModel, frozen=True, defer_build=True):
    version: Literal[1]
    cases: dict[str, Mark]

    def compare(self, result: Result) -> Result:
        """A case that now asks for something else has no baseline, and an error is not a score."""
        mark = self.cases.get(result.name)
        if mark is None or mark.digest != result.digest or result.outcome is Outcome.ERROR:
            return result
        if result.rate + _ROUNDING < mark.rate:
            was = (
                "passed" if result.trials == 1 and mark.rate == 1 else f"passed {mark.rate:.0%} of its trials"
            )
            return replace(result, worse=f"It {was} before.")
        if result.overall is not None and result.overall + _ROUNDING < (mark.overall or 0):
            return replace(result, worse=f"It scored {mark.overall:.2f} before.")
        return result

    def updated(self, results: Sequence[Result]) -> "Baseline":
        marks = {
            result.name: Mark(digest=result.digest, rate=result.rate, overall=result.overall)
            for result in results
            if result.outcome is not Outcome.ERROR
        }
        return Baseline(version=1, cases=dict(sorted((self.cases | marks).items())))


def no_baseline() -> Baseline:
    return Baseline(version=1, cases={})


def read_baseline(workspace: Path) -> Baseline | None:
    try:
        return Baseline.model_validate_json((workspace / BASELINE_FILE).read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return None
    except (ValidationError, UnicodeDecodeError):
        advice = "Bring it back, or delete it and run `nightlatch eval --save-baseline`."
        raise NightlatchError(f"{BASELINE_FILE} is damaged, or from a newer Nightlatch. {advice}") from None


def save_baseline(workspace: Path, results: Sequence[Result]) -> None:
    baseline = (read_baseline(workspace) or no_baseline()).updated(results)
    write_whole(workspace / BASELINE_FILE, baseline.model_dump_json(indent=2, exclude_none=True) + "\n")
