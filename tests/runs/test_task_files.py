from pathlib import Path

import pytest
from support.tasks import FIX, WRONG

from nightlatch.runs.task_file import Orders

PLAIN = "version: 1\ngoal: Add.\nagent: {agent}\nchecks:\n  - name: tests\n    run: make test\n"


@pytest.mark.parametrize(
    ("agent", "preset", "command"),
    [
        ("claude-code", "claude-code", ()),
        ("{preset: claude-code}", "claude-code", ()),
        ("{command: claude-code}", "claude-code", ()),
        ("{command: [sleep, 30]}", "", ("sleep", "30")),
        ("{command: python 'my agent.py'}", "", ("python", "my agent.py")),
    ],
)
def test_an_agent_as_people_write_it(tmp_path, agent, preset, command):
    (tmp_path / "t.yaml").write_bytes(
        b"\xef\xbb\xbf" + PLAIN.format(agent=agent).replace("\n", "\r\n").encode()
    )
    read = Orders.read(tmp_path / "t.yaml").task.agent
    assert (read.preset, read.command) == (preset, command)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"scoop": ["a"]}, "Did you mean 'scope'"),
        ({"checks": []}, "needs a check with `run`"),
        ({"goal": " "}, "Say what the agent is to achieve"),
        ({"workflow": "deliver"}, "Did you mean 'delivery'"),
        ({"agent": {"command": ["no-such-agent"]}}, "'no-such-agent' is not there"),
        ({"route": "full"}, "has no routes"),
        ({"workflow": "delivery", "route": "thin"}, "needs `thin`"),
        ({"workflow": "delivery", "thin": {"coupling": ["n/a"], "risk_skipped": "-"}}, "says too little"),
        ({"holdout": "nowhere"}, "no hidden tests"),
        ({"setup": "exit 1"}, "cannot work as they are set up"),
        ({"check": "no-such-runner"}, "cannot work as they are set up"),
    ],
)
def test_a_mistake_in_any_task_shows_before_an_agent_starts(project, keys, message):
    done = project.cli(
        "run", project.task(FIX, name="good"), project.task(FIX, **keys), "--json", "--no-confine"
    )
    assert (done.code, done.out, project.read("calc.py")) == (2, "", WRONG)
    assert message in done.err


def test_a_mistake_in_an_edit_leaves_the_waiting_run_as_it_was(project):
    task = project.task("put calc.py half; nightlatch ask 'Which?'")
    project.run(task)
    Path(task).write_text("version: 1\n")
    assert project.cli("run", task).code == 2
    assert (project.read("calc.py"), len(project.queue())) == ("half\n", 1)


def test_a_what_if(project):
    printed = project.cli("reliability", "--steps", "20", "--rate", "0.95", "--checkpoints", "4").out
    assert ("36%" in printed, "81%" in printed) == (True, True)
