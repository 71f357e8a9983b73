"""Outside programs that some tests need."""

import os
import shutil
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / ".tools"
"""Where `.ci/run` installs the project's own copies of agent clients and other programs."""


def missing(why):
    """Skips on a user's machine, and fails in CI, where every test must run."""
    if os.environ.get("CI"):
        pytest.fail(why)
    pytest.skip(why)


def need(program):
    return shutil.which(program) or missing(f"{program} is not installed; .ci/run installs it")
