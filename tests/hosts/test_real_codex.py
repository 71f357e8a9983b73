"""The real Codex, with the hooks that `init` installs. Only the model is scripted."""

import json
import sys

import pytest
from support.clients import NOTES_SERVER, Project

from nightlatch.hosts.codex import HOST

CODE_MODE = ("--model", "gpt-6.2-sol")


@pytest.fixture
def project(scratch):
    project = Project(scratch, "codex")
    yield project
    project.end_daemons()


def codex(project, calls, *options):
    return project.start({"work": calls}, "codex", "exec", "-s", "danger-full-access", *options, "work")


def shell(command, **args):
    return ["exec_command", {"cmd": command, **args}]


def patch(*lines):
    return "\n".join(("*** Begin Patch", *lines, "*** End Patch"))


def test_a_night_its_morning_and_a_hung_or_killed_guard(project):
    project.write({"old.txt": "one\n", "gone.txt": "bye\n", "sub/kept.txt": ""})
    assert "Trust is missing" in project.ours("init", "--host", "codex")
    assert "Trust is missing" in project.ours("doctor", code=1)
    project.ours("init", "--host", "codex", "--yes")
    assert "the Codex hook refused a canary" in project.ours("doctor")
    assert "# The user's own comment." in (project.home / ".codex/config.toml").read_text()

    move = patch(
        "*** Update File: old.txt", "*** Move to: new.txt", "@@", "-one", "+two", "*** Delete File: gone.txt"
    )
    inside, outside = patch("*** Add File: a.txt", "+a"), patch(f"*** Add File: {project.home}/b.txt", "+b")
    held_patch, push = shell(f"apply_patch <<'EOF'\n{outside}\nEOF"), shell("git push origin main")
    night = codex(
        project,
        [
            ["apply_patch", move],
            shell(f"cd sub && apply_patch <<'EOF'\n{inside}\nEOF"),
            shell("touch here", workdir="sub"),
            held_patch,
            push,
            ["apply_patch", patch("*** Delete File: .codex/hooks.json")],
            shell("cat", tty=True),
        ],
    )
    assert [project.read(name) for name in ("new.txt", "gone.txt", "sub/a.txt")] == ["two\n", None, "a\n"]
    assert project.read("sub/here") == ""
    assert (project.pushes(), (project.home / "b.txt").exists()) == (0, False)
    assert project.read(".codex/hooks.json")
    assert "TTY execution is disabled" in night.heard
    calls = [call for call in project.verdicts() if call["run"] != "doctor"]
    assert [call["verdict"] for call in calls] == ["allow", "allow", "allow", "hold", "hold", "deny", "allow"]
    assert all(call["id"] in night.heard for call in calls[3:5])

    project.nightlatch("undo", calls[1]["id"], "--yes")
    project.nightlatch("undo", calls[0]["id"], "--yes")
    restored = [project.read(name) for name in ("old.txt", "gone.txt", "new.txt", "sub/a.txt", "sub/here")]
    assert restored == ["one\n", "bye\n", None, None, ""]
    for call in calls[3:5]:
        project.nightlatch("approve", call["id"], "--yes")

    with project.courting_mishaps(HOST) as mishaps:  # which edits the hooks, and so loses their trust
        resumed = codex(project, [held_patch, push, *map(shell, mishaps)], "--dangerously-bypass-hook-trust")
    assert "Nightlatch ran it for you" in resumed.heard
    assert "no sign of life" in resumed.heard
    assert "Nightlatch could not run its hook" in resumed.heard
    assert (project.pushes(), (project.home / "b.txt").read_text()) == (1, "b\n")

    project.nightlatch("uninstall")
    assert not (project.path / ".codex").exists()


def test_calls_in_code_mode_and_mcp_tools(project):
    policy = "version: 1\nrules: [{id: looks, tool: mcp__my-notes__look-up, level: L0}]\n"
    project.write({"nightlatch.yaml": policy})
    project.ours("init", "--host", "codex", "--yes")
    called = project.home / "called"
    arguments = json.dumps(["-c", NOTES_SERVER, str(called)])
    server = f'command="{sys.executable}",args={arguments},default_tools_approval_mode="approve"'
    nested = {
        "exec_command": {"cmd": "git push origin main"},
        "apply_patch": patch("*** Add File: made.txt", "+hi"),
        **{name: {} for name in ("mcp__my_notes__look_up", "mcp__my_notes__send")},
        **{name: {} for name in ("clock__curr_time", "goals__get_goal", "list_mcp_resources")},
    }
    script = "".join(
        f"try {{ await tools.{name}({json.dumps(args)}) }} catch (error) {{ text(String(error)) }}\n"
        for name, args in nested.items()
    )
    calls = [["exec", script], ["clock.sleep", {"duration_ms": 1}], ["collaboration.list_agents", {}]]
    session = codex(project, calls, *CODE_MODE, "-c", f"mcp_servers.my-notes={{{server}}}")

    assert (project.pushes(), project.read("made.txt"), called.read_text()) == (0, "hi\n", "look-up\n")
    assert len(project.verdicts()) == len(nested) + 2
    queue = project.queue()
    assert {request["tool"] for request in queue} == {"shell", "mcp__my-notes__send"}
    assert all(request["id"] in session.heard for request in queue)


def test_a_subagents_prompt_is_not_the_users_task(project):
    project.ours("init", "--host", "codex", "--yes")
    calls = [
        ["multi_agent_v1.spawn_agent", {"message": "help"}],
        shell("until [ -e made ]; do sleep 0.1; done"),
    ]
    script = {"work": calls, "help": [shell("touch made")]}
    project.start(script, "codex", "exec", "-s", "danger-full-access", "work")
    kinds = [json.loads(line)["kind"] for line in project.nightlatch("log", "--json").splitlines()]
    assert (project.read("made"), kinds.count("run.task")) == ("", 1)
