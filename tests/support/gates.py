"""A small project with a gate in front of it."""

import os
import subprocess
import textwrap

from nightlatch.scoring import GateSpec
from nightlatch.scoring.gatekeeper import Gatekeeper
from nightlatch.undo.workspace import RestorePoints

PYTEST = "python -m pytest -q --junitxml {report}"
BROKEN = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
TESTS = """\
from calc import add


def test_add():
    assert add(2, 3) == 5


def test_zero():
    assert add(0, 0) == 0
"""
CALC = {"calc.py": BROKEN, "tests/test_calc.py": TESTS}


def write(folder, files):
    """None deletes a file."""
    for name, text in files.items():
        path = folder / name
        if text is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(text))


class Project:
    def __init__(self, scratch, files=CALC):
        self.path = scratch / "project"
        self.path.mkdir()
        write(self.path, files)
        self.points = RestorePoints(scratch / "points", self.path, max_file_bytes=1 << 20)
        self.env = dict(os.environ)

    def sh(self, script):
        done = subprocess.run(
            ["sh", "-ec", script], cwd=self.path, env=self.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def new_keeper(self):
        return Gatekeeper(self.spec, self.points, self.path, env=self.env, terms=self.terms)

    def try_start(self, run=PYTEST, terms=None, **keys):
        self.spec = GateSpec.model_validate({"checks": [{"name": "tests", "run": run}], **keys})
        self.terms = terms
        self.keeper = self.new_keeper()
        self.baseline = self.keeper.baseline(self.points.take().id)
        self.pins = self.baseline.pins
        return self.baseline

    def start(self, *args, **keys):
        assert self.try_start(*args, **keys).problems == ()
        return self

    def edit(self, files):
        write(self.path, files)
        return self.points.take().id

    def judge(self, files, **options):
        return self.keeper.judge(self.pins, self.edit(files), **options)
