"""The real Claude Code as a preset, confined, against a scripted model on loopback."""

import json
import os
import time
from http.server import BaseHTTPRequestHandler

import pytest
from support.claude import bash, claude_program
from support.confined import need_sandbox, web_server
from support.model import scripted_model
from support.night import Night

from nightlatch.guard.memory import RunMemory
from nightlatch.runs.supervision import How, Job, supervise


@pytest.fixture
def night(scratch, monkeypatch):
    need_sandbox()
    kept = {name: os.environ[name] for name in ("HOME", "TMPDIR", "NIGHTLATCH_HOME")}
    path = f"{claude_program().parent}:/usr/local/bin:/usr/bin:/bin"
    night = Night(scratch)
    night.adopt("confinement: {default_hosts: false}")
    monkeypatch.chdir(night.workspace)
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in {**kept, "PATH": path, "ANTHROPIC_API_KEY": "dummy"}.items():
        monkeypatch.setenv(name, value)
    return night


def claude(night, address, *options, **env):
    env["ANTHROPIC_BASE_URL"] = address
    job = Job("night", night.workspace, True, options, "claude-code", brief="Ship it", timeout=120, env=env)
    return supervise(night.gate, job)


@pytest.mark.parametrize("installed", [False, True])
def test_it_completes_a_run_and_its_held_push_goes_through_on_approval(night, installed):
    if installed:
        night.cli("init")
    else:
        night.write({".claude/settings.json": '{"disableAllHooks": true}'})
    write = ["Write", {"file_path": str(night.workspace / "new.py"), "content": "y = 1\n"}]
    steps = [write, bash("git add new.py && git commit -m Night"), bash("git push")]
    with scripted_model({"Ship it": steps}) as (address, requests):
        ending = claude(night, address)
    assert (ending.how, ending.exit_code, ending.summary, ending.tampering) == (How.EXITED, 0, "done", ())
    assert [event["verdict"] for event in night.events("call")] == ["allow", "allow", "hold"]
    assert "Nightlatch held this call" in json.dumps(requests[-1]["messages"])
    standing = RunMemory(night.gate.ledger, "night").standing()
    assert (standing.tokens, standing.money) == (ending.tokens, ending.money)
    assert ending.tokens > 0 < ending.money
    assert night.pushed() == ["Start"]
    (request,) = night.queue()
    assert night.cli("approve", request, "--yes").code == 0
    assert night.pushed() == ["Night", "Start"]


def test_it_is_stopped_when_its_hooks_never_report(night):
    with scripted_model({"Ship it": [bash("sleep 30; touch ran")]}) as (address, _):
        ending = claude(night, address, "--bare")
    assert (ending.how, night.read("ran")) == (How.NO_HOOKS, None)


def test_a_usage_limit_is_told_apart_with_its_reset_time(night):
    resets = int(time.time()) + 7200

    class Limited(BaseHTTPRequestHandler):
        def send_response(self, _):
            super().send_response(429)
            self.send_header("anthropic-ratelimit-unified-status", "rejected")
            self.send_header("anthropic-ratelimit-unified-reset", str(resets))
            self.send_header("anthropic-ratelimit-unified-representative-claim", "five_hour")

    del os.environ["ANTHROPIC_API_KEY"]
    with web_server(Limited) as (port, _):
        address = f"http://127.0.0.1:{port}"
        ending = claude(night, address, CLAUDE_CODE_OAUTH_TOKEN="dummy", CLAUDE_CODE_MAX_RETRIES="0")
    assert (ending.how, ending.resets_at) == (How.USAGE_LIMIT, resets)
