"""Real workers, each a machine of its own that has the database's URL and no copy of the project."""

import os
import signal
import subprocess
import sys
import time
from contextlib import chdir, suppress
from unittest import mock

import psutil
from support.night import NIGHTLATCH
from support.supervised import PRELUDE
from support.tasks import Project

from nightlatch.model.errors import Unavailable
from nightlatch.runs.journal import Journal

_HELPERS = """
mark() {{ echo "${{2:-$WORKER}}" >> {marks}/$1; }}
marked() {{ [ -e {marks}/$1 ]; }}
await() {{ until marked $1; do sleep 0.05; done; }}
hook() {{ {python} -IS {hook} "$@"; }}
"""
_HOOK = r'sys.exit(reply(sys.argv[1], json.loads(sys.argv[2])).lstrip(".") != "=\0")'
_PATIENCE_SECONDS = 90


class Worker:
    def __init__(self, top, name, options, env):
        self.label, self.top = name, top / name
        for folder in ("home", "tmp"):
            (self.top / folder).mkdir(parents=True, exist_ok=True)
        self._log = self.top / "log"
        own = {"HOME": "home", "TMPDIR": "tmp", "NIGHTLATCH_HOME": "state", "XDG_DATA_HOME": "home/data"}
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [NIGHTLATCH, "worker", *options],
                cwd=self.top,
                env=os.environ | {key: str(self.top / part) for key, part in own.items()} | env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    @property
    def said(self):
        return self._log.read_text()

    @property
    def machine(self):
        return (self.top / "state/machine").read_text()

    @property
    def name(self):
        return f"{self.machine}/{self.process.pid}"

    @property
    def clones(self):
        return sorted(self.top.glob("home/data/nightlatch-work/*/*"))

    def send(self, number):
        self.process.send_signal(number)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def shut_down(self):
        self.send(signal.SIGTERM)
        assert self.process.wait(_PATIENCE_SECONDS) == 0, self.said

    def errand_runners(self):
        """They outlive the worker that started them, and are known by its state folder."""
        command = ["nightlatch.guard.errand_runner", str(self.top / "state")]
        return [
            each for each in psutil.process_iter(["cmdline"]) if (each.info["cmdline"] or [])[2:4] == command
        ]


class Fleet(Project):
    """The person's checkout, with NIGHTLATCH_DATABASE_URL already set. Call `close` at the end."""

    def __init__(self, top, monkeypatch):
        super().__init__(top, monkeypatch)
        self.workers = []
        self._marks = top / "marks"
        self._marks.mkdir()
        (self.outside / "hook.py").write_text(PRELUDE + _HOOK)

    def close(self):
        for worker in self.workers:
            worker.kill()
            for runner in worker.errand_runners():
                with suppress(psutil.NoSuchProcess):
                    runner.kill()
            print(f"--- {worker.label}\n{worker.said}")

    def worker(self, name, *, lease="10s", confine=False, **env):
        options = ["--confine" if confine else "--no-confine", "--lease", lease]
        self.workers.append(Worker(self.top, name, options, {"WORKER": name, **env}))
        return self.workers[-1]

    def task(self, script, **keys):
        """The script also has $WORKER, `mark NAME [WORD]`, `marked NAME`, `await NAME`,
        and `hook TOOL JSON`, which succeeds if the call may run."""
        helpers = _HELPERS.format(marks=self._marks, python=sys.executable, hook=self.outside / "hook.py")
        return super().task(helpers + script, **keys)

    def mark(self, name):
        (self._marks / name).touch()

    def marks(self, name):
        """The words that agents have put under that mark, in order: as a rule, their workers."""
        file = self._marks / name
        return file.read_text().split() if file.exists() else []

    def ok(self, *args, **env):
        with mock.patch.dict(os.environ, env):
            done = self.cli(*args)
        assert done.code == 0, done.text
        return done

    def afar(self, *args, code=0, **env):
        """On a machine that has only the URL."""
        desk = self.top / "desk"
        desk.mkdir(exist_ok=True)
        with chdir(desk), mock.patch.dict(os.environ, NIGHTLATCH_HOME=str(desk / "state"), **env):
            done = self.cli(*args)
        assert done.code == code, done.text
        return done

    def enqueue(self, script, *, env=None, **keys):
        return self.ok("queue", self.task(script, **keys), "--json", **env or {}).json()["run"]

    def journal(self, run):
        return Journal(self.gate.ledger, run)

    def steps(self, run, kind):
        return [event.body for event in self.journal(run).events(f"task.{kind}")]

    def until(self, condition):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            with suppress(Unavailable):
                if found := condition():
                    return found
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.05)

    def settled(self, run):
        """Its summary, once it has ended or waits for a person, and its worker has let go."""
        ledger = self.gate.ledger
        self.until(lambda: ledger.subject("task", run).status != "running")
        self.until(lambda: not ledger.subjects("lease", name=run, status="held"))
        return self.afar("tasks", run, "--json").json()

    def fetched(self, run, path):
        self.ok("fetch", run)
        return self.git("show", f"nightlatch/{run}:{path}")
