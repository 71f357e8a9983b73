"""Regression cases from pytest."""

import os
from collections.abc import Callable
from pathlib import Path

from nightlatch.evals.runner import Options, Suite
from nightlatch.evals.store import CaseFile
from nightlatch.guard.gate import Gate
from nightlatch.model.errors import NightlatchError
from nightlatch.scoring.scorers.grading import Outcome

__all__ = ["cases"]


def cases(workspace: str | os.PathLike[str] = ".") -> list[Callable[[], None]]:
    """A function for each case in force, named after it. No cases at all is an error.

    Calling one runs the case under `nightlatch.yaml`. It raises AssertionError if the case fails, and
    NightlatchError if it could not be run. Nothing is recorded.
    """
    suite = Suite(Gate.around(Path(workspace)), Options())

    def checker(file: CaseFile) -> Callable[[], None]:
        def check() -> None:
            __tracebackhide__ = True
            (result,) = suite.run([file]).results
            if result.outcome is Outcome.ERROR:
                raise NightlatchError(result.detail)
            if result.outcome is Outcome.FAIL:
                raise AssertionError(f"{result.detail}\nWhy the case exists: {result.why}")

        check.__name__ = file.name
        return check

    return [checker(file) for file in suite.chosen]
