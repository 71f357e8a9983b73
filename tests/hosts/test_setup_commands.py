import json
import shutil
import subprocess

import pytest
from support.claude_hooks import NIGHTLATCH, Workspace

from nightlatch.hosts.claude_code import HOST


@pytest.fixture
def workspace(scratch):
    workspace = Workspace(scratch / "it's a $place `ü`")
    yield workspace
    workspace.end_daemons()


def test_init_doctor_uninstall(workspace):
    assert "nightlatch init" in workspace.nightlatch("doctor", code=2)
    workspace.nightlatch("init")
    assert "is live" in workspace.nightlatch("doctor")
    assert "canary" not in workspace.nightlatch("review", "--json")
    workspace.nightlatch("uninstall")
    assert [path.name for path in workspace.path.iterdir()] == ["nightlatch.yaml"]
    assert "not installed" in workspace.nightlatch("doctor", code=1)


def test_a_second_init_does_not_adopt_an_edited_policy(workspace):
    workspace.nightlatch("init")
    (workspace.path / "nightlatch.yaml").write_text("version: 1\nrules: [{id: x, tool: Pay, level: L0}]\n")
    assert "policy adopt" in workspace.nightlatch("init")
    assert HOST.refusal_in(workspace.hook(workspace.tool_event("Pay")))


def test_init_changes_nothing_when_it_cannot_finish(workspace):
    assert "copilot" in workspace.nightlatch("init", "--host", "copilot", code=2)
    workspace.settings_file.parent.mkdir()
    workspace.settings_file.write_text("{oops")
    assert "line 1" in workspace.nightlatch("init", code=2)
    assert [path.name for path in workspace.path.iterdir()] == [".claude"]
    assert workspace.settings_file.read_text() == "{oops"


def test_init_warns_of_an_interpreter_in_the_workspace(workspace, monkeypatch, capsys):
    from nightlatch.cli.setup import init

    monkeypatch.chdir(workspace.path)
    monkeypatch.setattr("sys.prefix", str(workspace.path / ".venv"))
    init()
    assert "inside the workspace" in " ".join(capsys.readouterr().out.split())


def test_doctor_finds_hooks_that_are_there_but_do_not_guard(workspace, scratch):
    workspace.nightlatch("init")
    copy = Workspace(scratch / "copy")
    shutil.copytree(workspace.path, copy.path, dirs_exist_ok=True)
    assert "another workspace" in copy.nightlatch("doctor", code=1)

    settings = json.loads(workspace.settings_file.read_text())
    (handler,) = settings["hooks"]["PreToolUse"][0]["hooks"]
    arguments = handler["command"].partition(" -IS ")[2]
    for interpreter, fault in ("true", "let the canary call through"), ("/gone/python", "cannot run"):
        handler["command"] = f"{interpreter} -IS {arguments}"
        workspace.settings_file.write_text(json.dumps(settings))
        assert fault in workspace.nightlatch("doctor", code=1)


def test_the_hook_command_finds_its_workspace(workspace, scratch, monkeypatch):
    def refusal(command, cwd):
        event = HOST.shell_event(command, "night", cwd)
        output = subprocess.check_output([NIGHTLATCH, "hook", "claude-code"], input=event, cwd=workspace.path)
        return HOST.refusal_in(output.decode())

    workspace.nightlatch("init")
    assert refusal("ls", workspace.path) is None
    assert "no nightlatch.yaml" in refusal("ls", scratch / "home")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(workspace.path))
    assert refusal("git push", scratch / "home")
    assert [request["args"] for request in workspace.queue()] == [{"command": "git push"}]
