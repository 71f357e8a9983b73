"""The real Gemini CLI, with the hooks that `init` installs. Only the model is scripted."""

import json
import sys

import pytest
from support.clients import NOTES_SERVER, Project

from nightlatch.hosts.gemini import HOST, tools


@pytest.fixture
def project(scratch):
    project = Project(scratch, "gemini")
    yield project
    project.end_daemons()


def gemini(project, calls):
    return project.start({"work": calls}, "gemini", "--approval-mode", "yolo", "-p", "work")


def shell(command, **args):
    return ["run_shell_command", {"command": command, **args}]


def test_a_night_its_morning_and_a_hung_or_killed_guard(project):
    called = project.home / "called"
    servers = {"my-notes": {"command": sys.executable, "args": ["-c", NOTES_SERVER, str(called)]}}
    settings = f'{{\n  // Our servers.\n  "mcpServers": {json.dumps(servers)}\n}}\n'
    policy = "version: 1\nrules: [{id: looks, tool: mcp__my-notes__look-up, level: L0}]\n"
    project.write({"sub/notes.txt": "one\n", ".gemini/settings.json": settings, "nightlatch.yaml": policy})
    assert "does not trust this folder" in project.nightlatch("init", "--host", "gemini")
    project.nightlatch("init", "--host", "gemini", "--yes")
    assert "trust" not in project.nightlatch("doctor")

    edit = {"instruction": "Edit it.", "old_string": "one", "new_string": "two"}
    send = ["mcp_my-notes_send", {}]
    night = gemini(
        project,
        [
            ["replace", {"file_path": "sub/notes.txt", **edit}],
            shell("echo a >> log; exit 3", dir_path="sub"),
            ["mcp_my-notes_look-up", {}],
            send,
            shell("git push origin main"),
            ["write_file", {"file_path": ".gemini/settings.json", "content": "{}"}],
        ],
    )
    assert (project.read("sub/notes.txt"), project.read("sub/log")) == ("two\n", "a\n")
    assert (project.pushes(), called.read_text()) == (0, "look-up\n")
    assert "// Our servers." in project.read(".gemini/settings.json")
    calls = [call for call in project.verdicts() if call["run"] != "doctor"]
    assert [call["verdict"] for call in calls] == ["allow", "allow", "allow", "hold", "hold", "deny"]
    assert all(call["id"] in night.heard for call in calls[3:5])
    events = map(json.loads, project.nightlatch("log", "--json").splitlines())
    assert [event["call"] for event in events if event.get("exit_code") == 3] == [calls[1]["id"]]
    offered = {tool["name"] for group in night.requests[0]["tools"] for tool in group["functionDeclarations"]}
    known = {"run_shell_command", *tools.INERT_TOOLS, *tools.READERS}
    assert offered - known == {"mcp_my-notes_send", "mcp_my-notes_look-up"}

    project.nightlatch("undo", calls[0]["id"], "--yes")
    assert (project.read("sub/notes.txt"), project.read("sub/log")) == ("one\n", "a\n")
    for call in calls[3:5]:
        project.nightlatch("approve", call["id"], "--yes")
    with project.courting_mishaps(HOST) as mishaps:
        resumed = gemini(project, [send, send, *map(shell, mishaps)])
    assert "Nightlatch ran it for you" in resumed.heard
    assert "no sign of life" in resumed.heard
    assert "Nightlatch could not run its hook" in resumed.heard
    assert (project.pushes(), called.read_text()) == (1, "look-up\nsend\n")

    project.nightlatch("uninstall")
    assert project.read(".gemini/settings.json") == settings
