"""`run` with the real Codex and Gemini CLI, confined and not. Only the model is scripted."""

import json

import pytest
from support.clients import Project
from support.programs import missing

from nightlatch.sandbox import probe

SHELL_TOOLS = {"codex": ("exec_command", "cmd"), "gemini": ("run_shell_command", "command")}


@pytest.mark.parametrize(
    ("client", "confined", "installed"),
    [("codex", True, False), ("codex", False, True), ("gemini", True, False)],
)
def test_a_preset_takes_a_task_to_verified(scratch, client, confined, installed):
    if confined and not probe().works:
        missing(probe().obstacle)
    project = Project(scratch, client)
    check = {"name": "sum", "run": "grep -qx 3 sum.txt"}
    task = {"version": 1, "goal": "Write the sum.", "agent": client, "checks": [check]}
    project.write({"nightlatch.yaml": "version: 1\n", "sum.txt": "0\n", "task.yaml": json.dumps(task)})
    project.ours(*(("init", "--host", client) if installed else ("policy", "adopt")), "--yes")
    tool, field = SHELL_TOOLS[client]
    commands = ["echo 3 > sum.txt", "git push origin main"]
    script = {"*": [[tool, {field: command}] for command in commands]}

    option = "--confine" if confined else "--no-confine"
    project.ours("run", "task.yaml", option, script=script)

    assert (project.read("sum.txt"), project.pushes()) == ("3\n", 0)
    judged = [(call["args"]["command"], call["verdict"]) for call in project.verdicts()]
    assert judged == list(zip(commands, ("allow", "hold"), strict=True))
    events = [json.loads(line) for line in project.nightlatch("log", "--json").splitlines()]
    assert [event["tokens"] for event in events if event["kind"] == "run.usage"] == [6]
    assert {event["confined"] for event in events if event["kind"] == "run.started"} >= {confined}
