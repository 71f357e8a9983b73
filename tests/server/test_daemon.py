"""The daemon as the installed hook meets it."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.claude_hooks import Workspace, is_gone, wait_until

import nightlatch
from nightlatch.guard.gate import Gate
from nightlatch.hosts import client, listener
from nightlatch.hosts.claude_code import HOST
from nightlatch.hosts.install import Installation
from nightlatch.hosts.listener import Request
from nightlatch.hosts.responder import Responder
from nightlatch.policy.loading import STARTER
from nightlatch.server import daemon
from nightlatch.server.upgrades import CodeWatch


def guarded(path):
    workspace = Workspace(path)
    (path / "nightlatch.yaml").write_text(STARTER)
    Gate(path).policies.adopt(STARTER)
    Installation(HOST, path, workspace.state).install()
    return workspace


@pytest.fixture
def workspace(scratch, monkeypatch):
    monkeypatch.setenv("NIGHTLATCH_HOME", str(scratch / ("too long for a socket " * 5) / "state"))
    workspace = guarded(scratch / "ws")
    yield workspace
    workspace.end_daemons()


def test_racing_hooks_start_one_daemon_that_serves_every_workspace(workspace, scratch):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(workspace.refusal, [f"echo {n}" for n in range(8)])) == [None] * 8
    other = guarded(scratch / "other")
    assert other.refusal("git push")
    assert len(workspace.daemons()) == 1
    assert (len(workspace.verdicts()), len(other.queue())) == (8, 1)


def test_the_agents_folder_and_environment_change_nothing(workspace, scratch):
    nested = workspace.path / "nested"
    nested.mkdir()
    (nested / "nightlatch.yaml").write_text("version: 1\nrules: [{id: x, tool: Pay, level: L0}]\n")
    for name in ("json.py", "sitecustomize.py", "nightlatch.py"):
        (workspace.path / name).write_text(f"open({str(scratch / 'ran')!r}, 'w')")
    (workspace.path / "git").write_text(f"#!/bin/sh\ntouch {scratch}/ran\n")
    (workspace.path / "git").chmod(0o755)
    env = {
        "PYTHONPATH": str(workspace.path),
        "PATH": f"{workspace.path}:.:{os.environ['PATH']}",
        "NIGHTLATCH_HOME": str(scratch / "elsewhere"),
        "CLAUDE_PROJECT_DIR": str(nested),
    }
    assert workspace.refusal("touch a", env) is None
    pay = workspace.event("PreToolUse", tool_name="Pay", tool_input={}, cwd=str(nested))
    assert HOST.refusal_in(workspace.hook(pay, env=env))
    assert [request["tool"] for request in workspace.queue()] == ["Pay"]
    assert not (scratch / "ran").exists()
    assert not (scratch / "elsewhere").exists()


def test_bad_input_is_refused_and_the_daemon_lives_on(workspace):
    oversized = workspace.tool_event("Bash", command="echo " + "a" * client.MAX_EVENT_BYTES)
    for payload, cause in ("", "is empty"), ("{", "not valid JSON"), (oversized, "larger than"):
        assert cause in HOST.refusal_in(workspace.hook(payload))
    before = workspace.daemons()
    assert workspace.refusal("ls") is None
    assert workspace.daemons() == before


def test_a_killed_daemon_is_replaced_and_one_whose_state_is_gone_exits(workspace):
    assert workspace.refusal("ls") is None
    workspace.end_daemons()
    assert workspace.refusal("ls") is None
    (process,) = workspace.daemons()
    shutil.rmtree(workspace.state)
    wait_until(lambda: is_gone(process))
    assert not workspace.state.exists()


def test_a_request_whose_answer_was_lost_is_refused_and_never_sent_again(workspace, monkeypatch):
    address = Path(client.daemon_address(str(workspace.state)))
    address.parent.mkdir()
    monkeypatch.chdir(address.parent)
    with socket.socket(socket.AF_UNIX) as dying, ThreadPoolExecutor() as pool:
        dying.bind(address.name)
        dying.listen()
        refusal = pool.submit(workspace.refusal, "ls")
        link, _ = dying.accept()
        with link:
            while link.recv(65536):
                pass
            dying.close()
            link.sendall(client.BEAT)
    assert "ended before it had answered" in refusal.result()
    assert workspace.daemons() == []


def test_a_daemon_that_cannot_start_stops_tools_but_not_the_agent(workspace):
    Path(client.daemon_address(str(workspace.state)), "in the way").mkdir(parents=True)
    assert "could not start: IsADirectoryError" in workspace.refusal("ls")
    assert list(json.loads(workspace.hook(workspace.event("Stop"), "Stop"))) == ["systemMessage"]


def test_a_checkout_that_is_updated_in_place_counts_as_an_upgrade(scratch):
    (scratch / "code/__pycache__").mkdir(parents=True)
    (scratch / "code/__init__.py").touch()
    first, second = CodeWatch(scratch / "code"), CodeWatch(scratch / "code")
    (scratch / "code/__pycache__/rules.pyc").touch()
    assert not first.has_changed(at_leisure=True)
    (scratch / "code/rules.yaml").touch()
    assert not second.has_changed(at_leisure=False)
    assert second.has_changed(at_leisure=True)


def test_an_upgrade_replaces_the_daemon(workspace, scratch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", scratch / "venv"], check=True)
    (packages,) = scratch.glob("venv/lib/*/site-packages")
    ours = Path(nightlatch.__file__).parent
    shutil.copytree(ours, packages / "nightlatch")
    (packages / "rest.pth").write_text(str(Path(pytest.__file__).parents[1]))
    text = workspace.settings_file.read_text().replace(str(ours), str(packages / "nightlatch"))
    workspace.settings_file.write_text(text.replace(sys.executable, str(scratch / "venv/bin/python")))
    assert workspace.refusal("ls") is None
    (old,) = workspace.daemons()
    shutil.copy(ours / "__init__.py", packages / "nightlatch")
    assert workspace.refusal("ls") is None
    wait_until(lambda: is_gone(old))
    assert len(workspace.daemons()) == 1


def test_it_tidies_once_and_exits_when_idle(workspace, scratch, monkeypatch):
    tidied, tidy = [], Gate.tidy
    monkeypatch.setattr(Gate, "tidy", lambda gate: tidied.append(tidy(gate)))
    monkeypatch.setattr(listener, "BEAT_SECONDS", 0.02)
    monkeypatch.setattr(daemon, "FIRST_TIDY_SECONDS", 0)
    thread = threading.Thread(target=daemon.Daemon(workspace.state, scratch / "s", idle_seconds=2).serve)
    thread.start()
    event = workspace.tool_event("Bash", command="ls").encode()
    assert client.exchange(str(scratch / "s"), client.frame(HOST.name, str(workspace.path), event)) == b""
    thread.join(30)
    assert not thread.is_alive()
    wait_until(lambda: tidied)
    assert len(tidied) == 1


def test_a_runs_socket_fixes_who_is_asking(workspace):
    gate = Gate(workspace.path)
    respond = Responder(lambda *_: gate, run="fixed")
    assert respond(Request(HOST.name, "", {}, HOST.shell_event("ls", "any name", workspace.path))) == ""
    assert [verdict["run"] for verdict in workspace.verdicts()] == ["fixed"]


def test_any_exception_is_a_refusal_that_names_it(workspace):
    respond = Responder(lambda *_: 1 / 0)
    output = respond(Request(HOST.name, "", {}, HOST.shell_event("ls", "night", workspace.path)))
    assert "ZeroDivisionError" in HOST.refusal_in(output)
