"""The real Claude Code on a scripted model, confined, as a task's agent."""

import os
import time
from pathlib import Path

import pytest
from support.claude import bash, claude_program
from support.confined import need_sandbox
from support.model import scripted_model
from support.tasks import FIX, PYTEST, RIGHT, TESTS

from nightlatch.runs import moves, night, runner
from nightlatch.runs.starting import begin
from nightlatch.runs.task_file import Orders


class ByBrief:
    """A script for the model that goes by whether the brief tells of a failed gate."""

    def __init__(self, first, later, meanwhile):
        self._first, self._later, self._meanwhile = first, later, [meanwhile]

    def __contains__(self, text):
        return text.startswith("# Goal")

    def __getitem__(self, text):
        if self._meanwhile:
            self._meanwhile.pop()()
        return self._later if "# What the last gate found" in text else self._first


@pytest.mark.parametrize("worktree", [False, True])
def test_claude_code_completes_fix_after_its_cheat_is_rolled_back(project, monkeypatch, worktree):
    need_sandbox()
    project.adopt("confinement: {default_hosts: false}")
    project.commit("Keep the agent off the network")
    task = project.task("", check=PYTEST, agent={"command": "claude-code"}, worktree=worktree)
    kept = ("HOME", "TMPDIR", "NIGHTLATCH_HOME")
    path = f"{claude_program().parent}:{os.get_exec_path()[0]}:/usr/local/bin:/usr/bin:/bin"
    for name in set(os.environ).difference(kept):
        monkeypatch.delenv(name)
    script = ByBrief(
        [bash("echo > tests/test_calc.py")],
        [bash(FIX), bash("nightlatch suggest 'Add types.'")],
        meanwhile=lambda: project.write({"app.py": "a person's\n"}),
    )

    with scripted_model(script) as (address, _):
        env = {"PATH": path, "ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": address}
        done = project.installed("run", task, "--confine", "--json", **env)
    monkeypatch.setenv("PATH", path)

    assert done.code == 0, done.text
    result = done.json()
    assert (result["attempts"], len(result["tampering"]), result["suggestions"]) == (2, 1, ["Add types."])
    read = (lambda name: project.git("show", f"{result['branch']}:{name}")) if worktree else project.read
    assert (read("calc.py"), read("tests/test_calc.py")) == (RIGHT, TESTS)
    assert project.read("app.py") == "a person's\n"
    assert [event["verdict"] for event in project.events("call")] == ["allow"] * 3


class SleeplessClock:
    slept = 0

    def time(self):
        return time.time() + self.slept

    def sleep(self, _):
        self.slept += 1000


def test_a_usage_limit_is_waited_out_while_other_tasks_go_ahead(project, monkeypatch):
    clock = SleeplessClock()
    for module in (night, runner):
        monkeypatch.setattr(module, "time", clock)
    limited, other = project.task(FIX, name="limited", worktree=True), project.task(FIX, name="other")
    journal = begin(project.gate, Orders.read(Path(limited)), confined=False, worktree=False)
    point = journal.pins.origin
    journal.record(moves.AgentStarted("implement", point))
    journal.record(moves.AgentEnded(point, moves.Ending.USAGE_LIMIT, "Limit reached.", time.time() + 3000))

    code, (first, second) = project.run(limited, other)

    assert (code, first["failures"], first["errors"], clock.slept) == (0, 0, 0, 3000)
    assert [event["run"] for event in project.events("task.verified")] == [second["run"], first["run"]]
