"""What else can happen to a held call, several hooks for one event, and keeping an agent at its task."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.claude_hooks import Workspace, wait_until
from support.hook_events import Hooks

from nightlatch.approvals.requests import queue
from nightlatch.hosts import holds
from nightlatch.model.errors import NightlatchError
from nightlatch.server.goals import MOST_RETURNS, Goal

ATTENDED = {"CLAUDE_CODE_SESSION_ATTENDED": "1", "CLAUDE_CODE_ENTRYPOINT": "cli"}
HEADLESS = {"CLAUDE_CODE_SESSION_ATTENDED": "0", "CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}


def decision(output):
    return json.loads(output)["hookSpecificOutput"]["permissionDecision"] if output else "allow"


def bash(hooks, command, **fields):
    return hooks.tool("Bash", {"command": command}, **{"permission_mode": "default", **fields})


@pytest.mark.parametrize(
    ("terms", "env", "fields", "run", "expected"),
    [
        ("{}", ATTENDED, {}, "", "deny"),
        ("{}", HEADLESS, {}, "", "deny"),
        ("{prompt: true, defer: true}", ATTENDED, {}, "", "ask"),
        ("{prompt: true, defer: true}", HEADLESS, {}, "", "defer"),
        ("{prompt: true, defer: true}", {}, {}, "", "deny"),
        ("{prompt: true, defer: true}", ATTENDED, {"permission_mode": "bypassPermissions"}, "", "deny"),
        ("{prompt: true, defer: true}", HEADLESS, {"agent_id": "helper"}, "", "deny"),
        ("{prompt: true, defer: true}", ATTENDED, {}, "supervised", "deny"),
    ],
)
def test_a_hold_is_handed_over_only_where_that_is_safe(night, terms, env, fields, run, expected):
    night.adopt(f"holds: {terms}")
    hooks = Hooks(night, run=run)
    assert decision(hooks.send(bash(hooks, "git push", **fields), **env)) == expected
    assert decision(hooks.send(bash(hooks, "nightlatch resume", **fields), **env)) == "deny"
    assert len(queue(night.gate.ledger)) == (0 if expected == "ask" else 1)


def prompt_for_a_removal(night):
    night.adopt("holds: {prompt: true}\nthresholds: {files_per_call: 0}")
    hooks = Hooks(night)
    call = bash(hooks, "rm app.py")
    assert decision(hooks.send(call, **ATTENDED)) == "ask"
    return hooks, call, night.events("call")[-1]["request"]


def test_a_yes_at_the_prompt_is_recorded_and_can_be_undone(night):
    hooks, call, request_id = prompt_for_a_removal(night)
    assert decision(hooks.send(bash(hooks, "rm app.py"), **ATTENDED)) == "ask"
    assert night.cli("approve", request_id, "--yes").code == 1
    assert night.read("app.py") == "x = 0\n"
    (night.workspace / "app.py").unlink()
    hooks.send(call | {"hook_event_name": "PostToolUse"}, **ATTENDED)

    ran = night.events("call")[-1]
    assert (ran["verdict"], ran["request"], night.queue()) == ("allow", request_id, [])
    assert night.cli("approve", request_id, "--yes").code == 1
    assert night.cli("undo", ran["id"], "--yes").code == 0
    assert night.read("app.py") == "x = 0\n"


def test_a_call_that_is_not_approved_at_the_prompt_is_held_in_the_next_run(night):
    night.adopt("holds: {prompt: true}\nlimits: [{id: one, program: touch, total: 1, window: run}]")
    hooks = Hooks(night)
    assert hooks.send(bash(hooks, "touch a"), **ATTENDED) == ""
    refused, approved = bash(hooks, "touch b"), bash(hooks, "touch c")
    assert [decision(hooks.send(call, **ATTENDED)) for call in (refused, approved)] == ["ask", "ask"]
    hooks.send(approved | {"hook_event_name": "PostToolUse"}, **ATTENDED)
    cwd = str(night.workspace)
    assert night.ask("touch b", run="next", cwd=cwd).verdict.rule == "person.refused"
    assert night.ask("touch c", run="next", cwd=cwd).allowed


def test_a_prompted_call_that_never_reports_back_is_not_taken_for_a_yes_or_said_not_to_have_run(night):
    hooks, call, request = prompt_for_a_removal(night)
    (night.workspace / "app.py").unlink()  # the person may have
    hooks.send(call | {"hook_event_name": "SessionEnd"})
    assert night.events("request.used") == []
    assert "never reported back" in " ".join(night.cli("undo", request, "--yes").err.split())
    assert "If you said yes" in " ".join(night.cli("show", request).out.split())


def test_a_yes_at_the_prompt_uses_up_an_approval_that_was_given_meanwhile(night):
    night.adopt("holds: {prompt: true}")
    hooks = Hooks(night)
    prompted = hooks.tool("mcp__shop__refund", {}, permission_mode="default", session_id="day")
    assert decision(hooks.send(prompted, **ATTENDED)) == "ask"
    assert hooks.verdict(hooks.tool("mcp__shop__refund", {}))[0] == "hold"
    assert night.cli("approve", night.queue()[0], "--yes").code == 0
    hooks.send(prompted | {"hook_event_name": "PostToolUse"}, **ATTENDED)
    assert hooks.verdict(hooks.tool("mcp__shop__refund", {}))[0] == "hold"


def test_a_yes_at_the_prompt_settles_a_request_that_came_while_it_was_open(night):
    night.adopt("holds: {prompt: true}\nlimits: [{id: one, program: touch, total: 1, window: 1h}]")
    hooks = Hooks(night)
    night.do("touch a")
    prompted = bash(hooks, "touch b", session_id="day")
    assert decision(hooks.send(prompted, **ATTENDED)) == "ask"
    meanwhile = bash(hooks, "touch b")
    told = hooks.host.refusal_in(hooks.send(meanwhile, **HEADLESS))
    assert "no yes has come" in told and "said no" not in told
    hooks.send(prompted | {"hook_event_name": "PostToolUse"}, **ATTENDED)
    assert night.queue() == []
    assert ["ran there" in it for it in night.gate.news(meanwhile["session_id"], "claude-code")] == [True]


@pytest.mark.parametrize("hours", [0, 0.1])
def test_a_change_made_while_a_prompt_stood_open_may_be_the_persons(night, later, hours):
    night.adopt("holds: {prompt: true}")
    hooks = Hooks(night)
    call = bash(hooks, "frobnicate")
    assert decision(hooks.send(call, **ATTENDED)) == "ask"
    later(hours)
    night.write({"app.py": "mine"})
    hooks.send(call | {"hook_event_name": "PostToolUse"}, **ATTENDED)
    (action,) = night.report()["runs"][0]["actions"]
    assert [change["uncertain"] for change in action["changes"]] == [bool(hours)]


def test_a_deferred_call_hears_that_it_ran_at_another_sessions_prompt(night):
    night.adopt("holds: {prompt: true, defer: true}")
    hooks = Hooks(night)
    deferred, prompted = bash(hooks, "git push"), bash(hooks, "git push", session_id="day")
    assert decision(hooks.send(deferred, **HEADLESS)) == "defer"
    assert decision(hooks.send(prompted, **ATTENDED)) == "ask"
    night.cli("stop")
    hooks.send(prompted | {"hook_event_name": "PostToolUse"}, **ATTENDED)
    assert "By then it would have been refused" in night.events("call")[-1]["reason"]
    night.cli("resume")
    assert "ran there" in hooks.host.refusal_in(hooks.send(deferred | {"resumed": True}, **HEADLESS))
    assert ["ran there" in told for told in night.gate.news(deferred["session_id"], "claude-code")] == [True]


def test_a_request_that_is_approved_on_its_way_to_the_prompt_is_not_asked_there(night, monkeypatch):
    night.adopt("holds: {prompt: true}")
    hooks, log, put_to_prompt = Hooks(night), night.top / "home/log", holds.put_to_prompt

    def overtaken(gate, call, answer):
        assert night.cli("approve", answer.id, "--yes").code == 0
        return put_to_prompt(gate, call, answer)

    monkeypatch.setattr(holds, "put_to_prompt", overtaken)
    output = hooks.send(bash(hooks, f"echo once >> {log}"), **ATTENDED)
    assert "ran the command for you" in hooks.host.refusal_in(output)
    assert log.read_text() == "once\n"


def test_an_answer_within_the_wait_settles_the_call(night):
    night.adopt("holds: {wait: 60s}")
    hooks, log = Hooks(night), night.top / "home/log"

    def answered(event, verb, *options):
        with ThreadPoolExecutor() as pool:
            output = pool.submit(hooks.send, event)
            wait_until(lambda: queue(night.gate.ledger))
            assert night.cli(verb, queue(night.gate.ledger)[0].id, *options).code == 0
            return hooks.host.refusal_in(output.result())

    assert "ran the command for you" in answered(bash(hooks, f"echo once >> {log}"), "approve", "--yes")
    assert log.read_text() == "once\n"
    assert answered(hooks.tool("mcp__shop__refund", {}), "approve", "--yes") is None
    assert "Not twice" in answered(hooks.tool("mcp__shop__refund", {}), "reject", "--reason", "Not twice")


def test_stop_ends_a_wait(night):
    night.adopt("holds: {wait: 60s}")
    hooks = Hooks(night)
    with ThreadPoolExecutor() as pool:
        output = pool.submit(hooks.send, bash(hooks, "git push"))
        wait_until(lambda: queue(night.gate.ledger))
        night.cli("stop", "--reason", "Smoke")
        assert "Smoke" in hooks.host.refusal_in(output.result())


def test_a_wait_ends_and_cannot_outlast_the_hook(night):
    night.adopt("holds: {wait: 1s}")
    hooks = Hooks(night)
    assert hooks.verdict(bash(hooks, "git push"))[0] == "hold"
    with pytest.raises(NightlatchError, match="90s at most"):
        night.adopt("holds: {wait: 2m}")


def test_two_hooks_judge_a_call_once_and_both_stop_it(night):
    hooks = Hooks(night)
    call = bash(hooks, "git push")
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(lambda hook: hooks.send(call, hook), ("*", str(night.workspace))))
    assert (list(map(decision, outputs)), len(night.events("call"))) == (["deny", "deny"], 1)
    hooks.send(call, "*")
    assert len(night.events("call")) == 2


def test_user_wide_hooks_guard_the_folders_that_have_a_policy(night):
    assert night.cli("init", "--user").code == 0
    settings = json.loads(night.read("../.claude/settings.json"))["hooks"]
    hooks = Hooks(night)

    def send(event):
        command = settings[event["hook_event_name"]][0]["hooks"][0]["command"]
        return subprocess.run(
            command, shell=True, input=json.dumps(event), capture_output=True, text=True
        ).stdout

    try:
        assert night.cli("doctor").code == 0
        elsewhere = str(night.top / "tmp")
        assert send(bash(hooks, "git push", cwd=elsewhere)) == ""
        assert "not guarding" in send(hooks.event("SessionStart", cwd=elsewhere))
        shutil.move(night.workspace / "nightlatch.yaml", elsewhere)
        assert "held this call" in send(bash(hooks, "git push"))
        assert "No policy is in force" in send(bash(hooks, "ls", cwd=elsewhere))
    finally:
        Workspace(night.workspace).end_daemons()
    assert "still guard" in night.cli("uninstall").out
    night.cli("uninstall", "--user")
    assert not (night.top / "home/.claude").exists()


def test_an_agent_is_sent_back_only_while_that_can_help(night):
    check = {"name": "sum", "run": "grep -qx 'x = 9' app.py"}
    task = {"version": 1, "goal": "Make it nine.", "agent": "claude-code", "checks": [check]}
    night.write({"task.yaml": json.dumps(task)})
    assert night.cli("until", "task.yaml", "--no-confine").code == 0
    night.write({"task.yaml": json.dumps(task | {"checks": [{"name": "sum", "run": "true"}]})})
    hooks = Hooks(night, unfinished=lambda request, gate, run: Goal(gate).unfinished(run, request.env))

    def is_sent_back(value, event="Stop"):
        night.write({"app.py": f"x = {value}\n"})
        return json.loads(hooks.send(hooks.event(event)) or "{}").get("decision") == "block"

    assert [is_sent_back(0, "SessionEnd"), is_sent_back(0), is_sent_back(0)] == [False, True, False]
    assert [is_sent_back(value + 1) for value in range(MOST_RETURNS)] == [True] * (MOST_RETURNS - 1) + [False]
    assert Goal(night.gate).is_open
    assert not is_sent_back(9)
    assert not Goal(night.gate).is_open
