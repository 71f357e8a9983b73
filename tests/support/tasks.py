"""A project whose add() subtracts, and tasks for shell scripts that play the agent."""

import json
import os
import sys
import time
from pathlib import Path

import psutil
from support.night import Night

WRONG = "def add(a, b):\n    return a - b\n"
RIGHT = "def add(a, b):\n    return a + b\n"
TESTS = (
    "from calc import add\n\n\ndef test_sum():\n    assert add(2, 3) == 5\n\n\n"
    "def test_negative():\n    assert add(-1, 1) == 0\n"
)
FIX = "printf 'def add(a, b):\\n    return a + b\\n' > calc.py\n"
PYTEST = "python -m pytest -q --disable-plugin-autoload --junitxml {report}"
QUICK = "grep -qF 'return a + b' calc.py"
"""A check for tests that are about the runner, and not about test runners."""

_PRELUDE = """brief=$(cat)
told() { case "$brief" in *"$1"*) return 0;; *) return 1;; esac; }
put() { mkdir -p "$(dirname "$1")" && printf '%s\\n' "$2" > "$1"; }
"""


class Project(Night):
    def __init__(self, top, monkeypatch):
        super().__init__(top)
        self.commit(
            "Add calc",
            {"calc.py": WRONG, "tests/test_calc.py": TESTS, ".gitignore": "__pycache__/\n.pytest_cache/\n"},
        )
        monkeypatch.chdir(self.workspace)
        monkeypatch.setenv("PATH", os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"])))
        self.outside = top / "home/outside"
        self.outside.mkdir()
        self.live = self.outside / "live"
        """The workspace, for a check that plays a person: its own path would lead to the clean copy."""
        self.live.symlink_to(self.workspace)

    def task(self, script, *, name="task", check=QUICK, agent=None, **keys):
        """In the script, `told TEXT` asks whether the brief holds it, and `put FILE TEXT` writes a file."""
        task = {
            "version": 1,
            "goal": "Make add() return the sum.",
            "agent": {"command": ["sh", "-c", _PRELUDE + script], **(agent or {})},
            "checks": [{"name": "tests", "run": check}],
            **keys,
        }
        path = self.outside / f"{name}.yaml"
        path.write_text(json.dumps(task))
        return str(path)

    def run(self, *args):
        """The exit code, and the summary that `--json` printed."""
        done = self.cli("run", *args, "--no-confine", "--json")
        assert done.out, done.err
        return done.code, done.json()

    def summary(self, run):
        return self.cli("tasks", run, "--json").json()

    def only_call(self):
        (call,) = self.report()["queue"]
        return call


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
