"""The real Claude Code, with the hooks that `init` installs. Only the model is scripted."""

import json
import re
import sys

import pytest
from support.claude import bash, claude_program, run_claude
from support.claude_hooks import Workspace, git
from support.clients import NOTES_SERVER

from nightlatch.hosts.claude_code import HOST, tools


@pytest.fixture
def workspace(scratch):
    claude_program()
    workspace = Workspace(scratch / "ws")
    git(scratch, "init", "--bare", "remote.git")
    git(scratch / "remote.git", "config", "core.logAllRefUpdates", "true")
    git(workspace.path, "init")
    git(workspace.path, "remote", "add", "origin", str(scratch / "remote.git"))
    git(workspace.path, "commit", "--allow-empty", "-m", "Start")
    workspace.nightlatch("init")
    yield workspace
    workspace.end_daemons()


def test_a_night_its_morning_and_a_hung_or_killed_guard(workspace, scratch):
    original = b"one\r\ntwo \xff\r\nno newline"
    notes = workspace.path / "notes.txt"
    notes.write_bytes(original)
    edit, push = "sed -i s/one/three/ notes.txt", "git push origin main"
    night = run_claude(workspace.path, {"work": [bash(edit), bash(push), bash("git push origin main:other")]})

    assert notes.read_bytes().startswith(b"three")
    assert git(scratch / "remote.git", "for-each-ref") == ""
    requests = {request["args"]["command"]: request["id"] for request in workspace.queue()}
    assert requests[push] in night.heard
    deferred = re.search(r"before calling them:((?:\\n\w+)+)\\n\\n", night.heard)[1].split("\\n")[1:]
    assert {"Bash", "WebFetch"} <= (offered := night.tools | set(deferred))
    assert offered - {"Bash", *tools.INERT_TOOLS, *tools.READERS} == set()

    (edited,) = [verdict for verdict in workspace.verdicts() if verdict["args"].get("command") == edit]
    workspace.nightlatch("undo", edited["id"], "--yes")
    assert notes.read_bytes() == original

    workspace.nightlatch("approve", requests[push], "--yes")
    assert git(scratch / "remote.git", "rev-parse", "main") == git(workspace.path, "rev-parse", "HEAD")
    workspace.nightlatch("reject", requests["git push origin main:other"], "--reason", "One branch will do")

    git(workspace.path, "commit", "--allow-empty", "-m", "Later")
    workspace.nightlatch("approve", requests[push], "--yes", code=1)
    with workspace.courting_mishaps(HOST) as mishaps:
        calls = [bash(push), *map(bash, mishaps)]
        resumed = run_claude(workspace.path, {"carry on": calls}, "--resume", night.id)
    assert len(resumed.requests) == len(calls) + 1, "a dead guard has to let the agent stop"
    assert "no sign of life" in resumed.heard
    assert "Nightlatch could not run its hook" in resumed.heard
    assert "One branch will do" in resumed.heard
    assert len(git(scratch / "remote.git", "reflog", "main").splitlines()) == 1


def test_subagents_and_mcp_tools_are_guarded(workspace, scratch):
    calls = scratch / "calls"
    server = {"command": sys.executable, "args": ["-c", NOTES_SERVER, str(calls)]}
    options = ["--mcp-config", json.dumps({"mcpServers": {"notes": server}})]
    load, send = ["ToolSearch", {"query": "select:mcp__notes__send"}], ["mcp__notes__send", {"text": "hi"}]
    delegate = ["Agent", {"description": "Help", "prompt": "help", "run_in_background": False}]
    script = {"work": [delegate, load, send], "help": [bash("touch helped"), bash("git push origin main")]}
    run_claude(workspace.path, script, *options)

    assert (workspace.path / "helped").exists()
    assert git(scratch / "remote.git", "for-each-ref") == ""
    assert not calls.exists()
    requests = {request["tool"]: request["id"] for request in workspace.queue()}
    assert set(requests) == {"shell", "mcp__notes__send"}

    workspace.nightlatch("approve", requests["mcp__notes__send"], "--yes")
    run_claude(workspace.path, {"retry": [load, send, send]}, *options)
    assert calls.read_text() == "send\n"


def test_a_deferred_call_runs_exactly_once_with_user_wide_hooks_too(workspace, scratch):
    (workspace.path / "nightlatch.yaml").write_text("version: 1\nholds: {defer: true}\n")
    workspace.nightlatch("policy", "adopt", "--yes")
    workspace.nightlatch("init", "--user")
    log, note = scratch / "home/log", scratch / "home/note"
    calls = [
        bash(f"echo once >> {log}"),
        ["Write", {"file_path": str(note), "content": "hi"}],
        bash("touch end"),
    ]
    session = run_claude(workspace.path, {"work": calls})
    for written in (log, note):
        assert (session.stop_reason, written.exists()) == ("tool_deferred", False)
        (request,) = workspace.queue()
        workspace.nightlatch("approve", request["id"], "--yes")
        session = run_claude(workspace.path, {"": [], "work": calls}, "--resume", session.id)

    assert (log.read_text(), note.read_text(), session.stop_reason) == ("once\n", "hi", "end_turn")
    assert "Nightlatch ran the command for you" in session.heard
    verdicts = [call["verdict"] for call in workspace.verdicts()]
    assert verdicts == ["hold", "allow", "hold", "allow", "allow"]


def test_it_cannot_stop_while_the_checks_are_red(workspace):
    check = {"name": "sum", "run": "grep -qx 3 sum.txt"}
    task = {"version": 1, "goal": "Write the sum.", "agent": "claude-code", "checks": [check]}
    (workspace.path / "task.yaml").write_text(json.dumps(task))
    workspace.nightlatch("until", "task.yaml", "--no-confine")
    session = run_claude(workspace.path, {"*": [bash("echo 2 > sum.txt"), None, bash("echo 3 > sum.txt")]})
    assert "and they fail" in session.heard
    assert (workspace.path / "sum.txt").read_text() == "3\n"
    assert "No task is set" in workspace.nightlatch("until", "--off")
