"""A scratch workspace with a remote, an agent that goes through the gate, and a person at the CLI."""

import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from unittest import mock

import pytest

from nightlatch.cli import main
from nightlatch.guard.gate import Gate
from nightlatch.model.calls import SHELL, Call, Outcome

NIGHTLATCH = str(Path(sys.executable).with_name("nightlatch"))
_TEMP = tempfile.gettempdir()  # before a test points it at a folder of its own


@dataclass
class Printed:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    def json(self):
        return json.loads(self.out)


@cache
def _repositories():
    """Made once and copied, which takes a third of the time."""
    folder = tempfile.TemporaryDirectory(dir=_TEMP)
    script = """
        git init -q --bare remote.git && git init -q app && cd app
        rm .git/hooks/*.sample ../remote.git/hooks/*.sample
        echo 'x = 0' > app.py && echo 'version: 1' > nightlatch.yaml
        git add -A && git commit -qm Start && git remote add origin ../remote.git && git push -qu origin main
    """
    subprocess.run(["sh", "-ec", script], cwd=folder.name, check=True)
    return folder


class Night:
    def __init__(self, top):
        self.top = top
        self.workspace = top / "home/app"
        self.remote = top / "home/remote.git"
        shutil.copytree(_repositories().name, top / "home", copy_function=shutil.copy, dirs_exist_ok=True)
        self.git("remote", "set-url", "origin", str(self.remote))
        self.git("update-index", "--refresh")
        self.gate = Gate(self.workspace)
        self.adopt("")
        self._calls = 0

    def write(self, files):
        for name, text in files.items():
            (self.workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (self.workspace / name).write_text(text)

    def read(self, name):
        path = self.workspace / name
        return path.read_text() if path.exists() else None

    def git(self, *args):
        return subprocess.run(
            ["git", *args], cwd=self.workspace, check=True, capture_output=True, text=True
        ).stdout

    def commit(self, message, files=None):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-qm", message)

    def pushed(self):
        """The subjects of the commits that the remote has, newest first."""
        return self.git("-C", str(self.remote), "log", "--format=%s", "main").splitlines()

    def adopt(self, policy):
        self.write({"nightlatch.yaml": f"version: 1\n{policy}"})
        self.gate.policies.adopt(self.read("nightlatch.yaml"), lower_floors=True)

    def call(self, tool, args, **fields):
        self._calls += 1
        base = Call(
            tool, args, "night", "agent", id=f"c{self._calls}", cwd=str(self.workspace), env=dict(os.environ)
        )
        return replace(base, **fields)

    def ask(self, command, **fields):
        """Only asks, so the command may be anything."""
        return self.gate.ask(self.call(SHELL, {"command": command}, **fields))

    def start(self, command, **fields):
        """Asks, and returns the action's id with a function that runs the command and reports."""
        call = self.call(SHELL, {"command": command}, **fields)
        answer = self.gate.ask(call)
        assert answer.allowed, answer.message

        def finish():
            done = subprocess.run(["bash", "-c", command], cwd=self.workspace, capture_output=True, text=True)
            self.gate.report(call, Outcome(done.returncode == 0, done.stdout + done.stderr, done.returncode))

        return answer.id, finish

    def do(self, command, **fields):
        action_id, finish = self.start(command, **fields)
        finish()
        return action_id

    def hold(self, command, **fields):
        answer = self.ask(command, **fields)
        assert answer.verdict.decision == "hold", answer.verdict
        return answer.id

    def cli(self, *args, stdin=b""):
        """The command, in this process, which spares each test its start-up time."""
        out, err = io.StringIO(), io.StringIO()
        streams = mock.patch.multiple(
            sys, argv=["nightlatch", *args], stdin=io.TextIOWrapper(io.BytesIO(stdin))
        )
        with streams, redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
            main()
        return Printed(ended.value.code or 0, out.getvalue(), err.getvalue())

    def installed(self, *args, **env):
        """The installed command, in a process of its own."""
        done = subprocess.run(
            [NIGHTLATCH, *args],
            env=os.environ | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        return Printed(done.returncode, done.stdout, done.stderr)

    def report(self):
        return self.cli("review", "--json").json()

    def queue(self):
        return [request["id"] for request in self.report()["queue"]]

    def events(self, kind):
        events = map(json.loads, self.cli("log", "--json").out.splitlines())
        return [event for event in events if event["kind"] == kind]
