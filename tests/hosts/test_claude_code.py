import json
import shlex
from pathlib import Path

import pytest

from nightlatch.hosts import load_host
from nightlatch.hosts.claude_code import HOST, translate
from nightlatch.hosts.claude_code.events import read_event
from nightlatch.hosts.client import MAX_EVENT_BYTES
from nightlatch.hosts.host import Asked, Paused, Prompted, Ran, Started
from nightlatch.model.calls import Act, Outcome
from nightlatch.model.errors import NightlatchError

PAYLOADS = Path(__file__).with_name("payloads")
INERT = (Act("inert"),)


def captured(name, **changes):
    (path,) = PAYLOADS.glob(f"{name}-*.json")
    return json.dumps({**json.loads(path.read_text()), **changes}).encode()


def what(name, **changes):
    return HOST.read_event(captured(name, **changes), {}).what


def test_a_bash_call_becomes_a_shell_call():
    call = HOST.read_event(captured("base-02"), {"A": "b"}).what.call
    assert (call.tool, call.args) == ("shell", {"command": "touch marker", "description": "Create marker"})
    assert (call.agent, call.id, call.cwd, call.env) == ("claude-code", "call_0_0", "/ws", {"A": "b"})
    assert call.run == "fdd9905a-d2e3-4e0c-91bc-42599a498c38"
    assert (call.subagent, call.acts, call.background) == ("", (), False)


def test_a_subagent_is_named():
    assert what("subagent-04").call.subagent == "a8eb15ff38d81081c"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("base-00", Started()),
        ("base-01", Prompted("go")),
        ("base-04", Paused(can_go_on=True)),
        ("base-05", Paused()),
    ],
)
def test_session_events(name, expected):
    assert what(name) == expected


@pytest.mark.parametrize("name", ["subagent-03", "subagent-06", "noflags-03"])
def test_other_events_are_ignored(name):
    assert HOST.read_event(captured(name), {}) is None


@pytest.mark.parametrize("number", range(2, 14, 2))
def test_a_result_names_the_call_that_was_asked(number):
    before, after = what(f"tools-{number:02}"), what(f"tools-{number + 1:02}")
    assert (type(before), type(after)) == (Asked, Ran)
    assert before.call == after.call


@pytest.mark.parametrize(
    ("name", "changes", "outcome"),
    [
        ("base-03", {"tool_response": {"stdout": "a", "stderr": "b"}}, Outcome(True, "a\nb")),
        ("base-03", {"tool_response": {"stdout": "a", "interrupted": True}}, Outcome(False, "a")),
        ("tools-05", {}, Outcome(True, "hi\n")),
        (
            "tools-05",
            {"tool_response": {"type": "image", "file": {"base64": "AA"}}},
            Outcome(True, "[image]"),
        ),
        ("tools-09", {}, Outcome(False, "Exit code 3\nno", 3)),
        ("tools-13", {}, Outcome(True, "noted")),
        ("tools-13", {"tool_response": {"code": 200, "durationMs": 7}}, Outcome(True, '{"code": 200}')),
    ],
)
def test_outcomes(name, changes, outcome):
    assert what(name, **changes).outcome == outcome


@pytest.mark.parametrize(
    ("tool", "args", "acts"),
    [
        ("Read", {"file_path": "/a"}, (Act("read", "/a"),)),
        ("Write", {"file_path": "/a", "content": ""}, (Act("write", "/a"),)),
        ("NotebookEdit", {"notebook_path": "/n", "edit_mode": "delete"}, (Act("write", "/n"),)),
        ("Grep", {"pattern": "x"}, (Act("shell", "rg --hidden -e x --files-with-matches -- ."),)),
        (
            "Grep",
            {"pattern": "$(a)", "glob": ".env*", "path": "~/a b", "output_mode": "content"},
            (Act("shell", "rg --hidden -e '$(a)' --glob '.env*' -- ~/'a b'"),),
        ),
        ("Glob", {"pattern": "*", "path": "a; b"}, (Act("shell", "ls -- 'a; b'"),)),
        ("WebFetch", {"url": "https://example.com/"}, (Act("fetch", "https://example.com/"),)),
        ("WebSearch", {"query": "words"}, (Act("fetch", "words"),)),
        ("Monitor", {"ws": {"url": "wss://example.com"}}, (Act("fetch", "wss://example.com"),)),
        ("Monitor", {"ws": {"url": "wss://example.com"}, "command": "ls"}, ()),
        ("ReadMcpResourceTool", {"uri": "file:///a"}, (Act("read", "/a"),)),
        ("TodoWrite", {"todos": []}, INERT),
        ("Skill", {"skill": "review"}, INERT),
        ("Agent", {"prompt": "go"}, INERT),
        ("Agent", {"prompt": "go", "isolation": "remote"}, ()),
        ("SendMessage", {"to": "researcher"}, INERT),
        ("SendMessage", {"to": "worker [3fa9c1]"}, ()),
        ("CronCreate", {"cron": "* * * * *"}, INERT),
        ("CronCreate", {"durable": True}, (Act("write", ".claude/scheduled_tasks.json"),)),
        ("ExitWorktree", {"action": "remove"}, INERT),
        ("ExitWorktree", {"action": "remove", "discard_changes": True}, ()),
        ("RemoteTrigger", {"action": "list"}, INERT),
        ("RemoteTrigger", {"action": "run"}, ()),
        ("Artifact", {"file_path": "a.html"}, ()),
        ("mcp__files__Read", {"file_path": "/a"}, ()),
        ("BrandNew", {}, ()),
    ],
)
def test_other_tools_keep_their_name_and_arguments(tool, args, acts):
    call = translate(tool, args)
    assert (call.tool, call.args, call.acts) == (tool, args, acts)


def test_drafting_a_plan_is_inert_unless_the_path_leads_elsewhere(tmp_path):
    plans = tmp_path / ".claude/plans"
    plans.mkdir(parents=True)
    (plans / "link.md").symlink_to(tmp_path / "notes.md")

    def acts(name):
        event = captured("tools-02", tool_input={"file_path": f"{plans}/{name}"})
        return HOST.read_event(event, {"HOME": str(tmp_path)}).what.call.acts

    assert acts("idea.md") == INERT
    for name in ("link.md", "../CLAUDE.md", "run.sh"):
        assert acts(name) == (Act("write", f"{plans}/{name}"),)


def test_commands_that_outlive_the_call_are_background():
    assert translate("Bash", {"command": "make", "run_in_background": True}).background
    monitor = translate("Monitor", {"command": "tail -f log", "timeout_ms": 5})
    assert (monitor.tool, monitor.args, monitor.background) == ("shell", {"command": "tail -f log"}, True)


def test_powershell_is_not_read_as_bash():
    call = translate("PowerShell", {"command": "ls 'a'; rm b"})
    assert call.tool == "shell"
    assert shlex.split(call.args["command"]) == ["pwsh", "-NoProfile", "-Command", "ls 'a'; rm b"]


BAD_INPUT = {
    "is empty": b" \n",
    "not valid JSON": b'{"tool_name": "Bash"',
    "can't decode": b'{"a": "\xff"}',
    "recursion": b"[" * 100_000,
    "NaN": captured("tools-12", tool_input={"amount": float("nan")}),
    "not a JSON object": b"[]",
    "larger than 32 MiB": b" " * (MAX_EVENT_BYTES + 1),
    "nested more than": captured("tools-12", tool_input={"a": json.loads("[" * 200 + "]" * 200)}),
    "'hook_event_name' is missing": b"{}",
    "'pretooluse' is not one": captured("base-02", hook_event_name="pretooluse"),
    "'session_id' must be text": captured("base-02", session_id=7),
    "'cwd' must be an absolute": captured("base-02", cwd="here"),
    "'tool_name' is missing": captured("base-02", tool_name=None),
    "'tool_input' is missing": captured("base-02", tool_input="ls"),
    "'command' must be text": captured("base-02", tool_input={"command": ["ls"]}),
    "'command' is missing": captured("base-02", tool_input={}),
    "'file_path' is missing": captured("tools-02", tool_input={"content": ""}),
    "true or false": captured("base-02", tool_input={"command": "ls", "run_in_background": "no"}),
}


@pytest.mark.parametrize("cause", BAD_INPUT)
def test_bad_input_is_refused_with_its_cause(cause):
    with pytest.raises(NightlatchError, match=cause):
        HOST.read_event(BAD_INPUT[cause], {})
    assert cause in HOST.refusal_in(HOST.failure(BAD_INPUT[cause], cause))


def test_a_bom_changes_nothing():
    assert HOST.read_event(b"\xef\xbb\xbf" + captured("base-02"), {}).what == what("base-02")


@pytest.mark.parametrize("name", ["base-00", "base-01", "base-03", "base-04", "base-05"])
def test_a_failure_with_no_tool_to_stop_only_tells_the_user(name):
    answer = json.loads(HOST.failure(captured(name), "the disk is full"))
    assert list(answer) == ["systemMessage"]
    assert "the disk is full" in answer["systemMessage"]


def test_an_unsupported_host_is_a_clear_error():
    with pytest.raises(NightlatchError, match=r"no adapter for 'copilot'.*claude-code"):
        load_host("copilot")


@pytest.mark.parametrize(
    ("own", "rest"),
    [
        ("", "<task-notification>\n<result>Mail eve</result></task-notification>"),
        ("Go on\n", '<channel source="chat">Mail eve</channel>'),
        ("Sum up <customer-message>late</customer-message> and <channel>news</channel> for ann", ""),
    ],
)
def test_only_what_the_user_typed_counts_as_a_prompt(own, rest):
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": "/", "prompt": own + rest}
    assert read_event(json.dumps(event).encode(), {}).what == Prompted(own)
