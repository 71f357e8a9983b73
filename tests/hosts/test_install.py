import json
import subprocess

import pytest
from support.claude_hooks import git

from nightlatch.hosts import settings
from nightlatch.hosts.claude_code import HOST
from nightlatch.hosts.install import Installation
from nightlatch.model.errors import NightlatchError

THEIR_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "echo it's mine"}]}
THEIRS = {"env": {"NAME": "Zoë"}, "hooks": {"PreToolUse": [THEIR_HOOK], "Notification": []}}
PLAIN = json.dumps(THEIRS, indent="\t", ensure_ascii=False)


@pytest.fixture
def file(scratch):
    (scratch / "ws").mkdir()
    return scratch / "ws" / HOST.settings_file


def installation(file, state="state"):
    return Installation(HOST, file.parents[1], file.parents[2] / state)


def write(file, data):
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(data)


@pytest.mark.parametrize(
    "original",
    [
        PLAIN.encode(),
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        json.dumps(THEIRS).encode(),
    ],
    ids=["tabs", "bom-crlf", "utf-16", "one-line"],
)
def test_install_merges_once_and_uninstall_restores_the_bytes(file, original):
    write(file, original)
    assert installation(file).install()
    once = file.read_bytes()
    merged = json.loads(once.decode())
    assert merged["env"] == THEIRS["env"]
    assert merged["hooks"]["PreToolUse"][0] == THEIR_HOOK
    assert merged["hooks"]["PreToolUse"][1]["hooks"][0]["onFailure"] == "block"
    assert (b"\r\n" in once) == (b"\r\n" in original)
    assert not installation(file).install()
    assert file.read_bytes() == once
    assert installation(file).uninstall()
    assert file.read_bytes() == original
    assert not installation(file).uninstall()


@pytest.mark.parametrize("original", [b"", b"\xef\xbb\xbf\r\n", b'{"hooks": {}}', b'{"a": "\\ud800"}'])
def test_nearly_empty_files_come_back(file, original):
    write(file, original)
    assert installation(file).install()
    assert installation(file).uninstall()
    assert file.read_bytes() == original


def test_uninstall_removes_what_install_created_even_after_an_upgrade(file, monkeypatch):
    installation(file).install()
    monkeypatch.setattr("sys.executable", "/another/python")
    assert installation(file).install()
    assert file.read_text().count("PreToolUse") == file.read_text().count("onFailure") == 1
    installation(file).uninstall()
    assert list(file.parents[1].iterdir()) == []


@pytest.mark.parametrize("state", ["state", "another-state"])
def test_uninstall_keeps_the_users_later_changes(file, state):
    installation(file).install()
    changed = {**json.loads(file.read_text()), "model": "opus"}
    changed["hooks"]["Stop"][0]["hooks"] += THEIR_HOOK["hooks"]
    file.write_text(json.dumps(changed))
    installation(file, state).uninstall()
    assert json.loads(file.read_text()) == {
        "model": "opus",
        "hooks": {"Stop": [{"hooks": THEIR_HOOK["hooks"]}]},
    }


def test_a_handwritten_hook_is_replaced_so_that_no_call_is_judged_twice(file):
    handler = {"type": "command", "command": "/usr/bin/nightlatch hook claude-code"}
    write(file, json.dumps({"hooks": {"PreToolUse": [{"hooks": [handler]}]}}).encode())
    installation(file).install()
    (group,) = json.loads(file.read_text())["hooks"]["PreToolUse"]
    assert handler not in group["hooks"]


@pytest.mark.parametrize("broken", [b'{"a": 1,}', b"[]", b'{"hooks": []}', b'{"hooks": {"Stop": ["x"]}}'])
def test_settings_that_cannot_be_understood_are_named_and_left_alone(file, broken):
    write(file, broken)
    with pytest.raises(NightlatchError, match=r"settings\.local\.json"):
        installation(file).install()
    assert file.read_bytes() == broken


def test_a_symlink_and_a_private_mode_survive(file, scratch):
    real = scratch / "dotfiles.json"
    real.write_text("{}")
    real.chmod(0o600)
    file.parent.mkdir()
    file.symlink_to(real)
    installation(file).install()
    assert file.is_symlink()
    assert "PreToolUse" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o600


def test_git_does_not_see_the_hooks(scratch):
    git(scratch, "init", "repository")
    workspace = scratch / "repository/an [odd] part"
    workspace.mkdir()
    exclude = scratch / "repository/.git/info/exclude"
    before = exclude.read_bytes()
    Installation(HOST, workspace, scratch / "state").install()
    assert git(workspace, "status", "--porcelain") == ""
    Installation(HOST, workspace, scratch / "state").uninstall()
    assert exclude.read_bytes() == before


@pytest.mark.parametrize("part", ["sys.executable", "nightlatch.hosts.settings.HOOK_SCRIPT"])
def test_a_removed_installation_blocks_tools_and_nothing_else(scratch, monkeypatch, part):
    monkeypatch.setattr(part, str(scratch / "gone"))
    for event, handler in HOST.hooks(settings.hook_command(HOST.name, scratch, scratch / "state")).items():
        done = subprocess.run(handler["command"], shell=True, input=b"{}", capture_output=True)
        assert done.returncode == (2 if event == "PreToolUse" else 1)
        assert done.stderr
