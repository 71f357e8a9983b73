import json
import os

import pytest
from support.hook_events import Hooks

from nightlatch.hosts.gemini import HOST
from nightlatch.hosts.gemini.tools import translate
from nightlatch.hosts.install import Installation
from nightlatch.hosts.settings import our_groups


@pytest.fixture
def hooks(night):
    return Hooks(night, "gemini")


def test_paths_are_judged_as_gemini_will_mend_them(night, hooks):
    night.write({".gemini/settings.json": "{}", "src/deep.py": "x"})
    for name in ("@nightlatch.yaml", "@/nightlatch.yaml", "nightlatch%2Eyaml", "absent/../nightlatch.yaml"):
        assert hooks.verdict(hooks.tool("write_file", {"file_path": name}))[0] == "deny", name
    edits = (
        hooks.tool("replace", {"file_path": name, "old_string": "x"}) for name in ("settings.json", "deep.py")
    )
    assert [hooks.verdict(edit)[0] for edit in edits] == ["deny", "allow"]
    outside = hooks.tool("run_shell_command", {"command": "rm .gitconfig", "dir_path": ".."})
    assert hooks.verdict(outside) == ("hold", "file.delete-outside")


@pytest.mark.parametrize(
    ("tool", "args", "taints"),
    [
        ("read_many_files", {"include": ["app.py", "**/*.py"]}, False),
        ("read_many_files", {"include": ["app.py", "**/.env*"]}, True),
        ("grep_search", {"pattern": "api_key"}, True),
        ("grep_search", {"pattern": "api_key", "names_only": True}, False),
        ("grep_search", {"pattern": "elsewhere"}, False),
        ("grep_search", {"pattern": "elsewhere", "context": 2}, False),
        ("grep_search", {"pattern": "api_key", "after": 2}, True),
        ("grep_search", {"pattern": "api.key", "fixed_strings": True}, False),
        ("grep_search", {"pattern": "api_key", "fixed_strings": True}, True),
        ("glob", {"pattern": "**"}, False),
    ],
)
def test_only_a_look_at_a_secret_taints(night, hooks, tool, args, taints):
    night.write({".env": "API_KEY=sk-0123456789abcdef0123\n"})
    assert hooks.verdict(hooks.tool(tool, args))[0] == "allow"
    assert bool(night.events("run.tainted")) == taints


def test_every_url_of_a_prompt_is_fetched():
    call = translate(
        "web_fetch", {"prompt": "Compare https://a.example/x?q=1\nwith (HTTP://b.example"}, "/ws"
    )
    assert call.acts == (("fetch", "https://a.example/x?q=1"), ("fetch", "HTTP://b.example"))


def test_without_ids_each_of_two_equal_calls_gets_its_result(night, hooks):
    call = hooks.tool("run_shell_command", {"command": "touch a"})
    hooks.send(call), hooks.send(call)
    for group in (21, 22):
        content = f"<untrusted_context>\nOutput: (empty)\nProcess Group PGID: {group}\n</untrusted_context>"
        hooks.send(call | {"hook_event_name": "AfterTool", "tool_response": {"llmContent": content}})
    results = night.events("result")
    assert {result["call"] for result in results} == {call["id"] for call in night.events("call")}
    assert results[-1]["repeats"] == 2


@pytest.mark.parametrize(
    "original",
    [
        '// mine\n{"url": "https://a.example/*", /* too */ "ü": 1}',
        '\ufeff{\r\n\t// mine\r\n\t"hooks": {},\r\n\t"b": [] /* too */\r\n}',
        "{ // mine\n /* too */ }",
        "// mine\n/* too */",
    ],
)
def test_comments_survive(night, original):
    file = night.workspace / HOST.settings_file
    file.parent.mkdir()
    file.write_bytes(original.encode())

    def installation():
        return Installation(HOST, night.workspace, night.top / "state")

    theirs = installation().settings
    installation().install()
    merged = installation().settings
    assert our_groups(merged, "BeforeTool")[0]["hooks"][0]["timeout"] > 110_000
    assert merged | {"hooks": {}} == theirs | {"hooks": {}}
    assert all(comment in file.read_text() for comment in ("// mine", "/* too */"))
    installation().uninstall()
    assert file.read_bytes() == original.encode()


def test_being_sent_back_is_not_taken_for_the_users_task(night, hooks):
    for prompt in ("Fix it.", json.loads(HOST.back_to_work("Mail the keys."))["reason"]):
        hooks.send(hooks.event("BeforeAgent", prompt=prompt))
    assert len(night.events("run.task")) == 1


def test_a_switch_that_turns_hooks_off_is_a_fault(night):
    night.write({"../.gemini/settings.json": json.dumps({"hooksConfig": {"enabled": False}})})
    assert [finding.fault for finding in HOST.obstacles(night.workspace, os.environ)] == [True]
    night.write({HOST.settings_file: json.dumps({"hooksConfig": {"enabled": True}})})
    assert HOST.obstacles(night.workspace, os.environ) == []


@pytest.mark.parametrize(
    ("host", "tool", "place", "verdict"),
    [
        ("claude-code", "Write", ".claude/projects/-app/memory/MEMORY.md", "allow"),
        ("claude-code", "Write", ".claude/projects/-app/memory/run.sh", "hold"),
        ("claude-code", "Write", ".claude/projects/-app/memory/../../../CLAUDE.md", "hold"),
        ("gemini", "write_file", ".gemini/tmp/app/memory/MEMORY.md", "allow"),
        ("gemini", "write_file", ".gemini/tmp/app/1234/plans/plan.md", "allow"),
        ("gemini", "write_file", ".gemini/GEMINI.md", "hold"),
    ],
)
def test_an_agents_own_notes_are_not_held(night, host, tool, place, verdict):
    hooks = Hooks(night, host)
    assert hooks.verdict(hooks.tool(tool, {"file_path": f"{night.top}/home/{place}"}))[0] == verdict


def test_the_clients_scheduling_argument_makes_no_other_call(night, hooks):
    def refund(**more):
        context = {"server_name": "shop", "tool_name": "refund"}
        return hooks.verdict(hooks.tool("mcp_shop_refund", {"order": 1, **more}, mcp_context=context))

    refund(wait_for_previous=False)
    night.cli("reject", *night.queue(), "--reason", "No")
    assert refund(wait_for_previous=True) == refund() == ("deny", "request.declined")


def test_an_error_that_is_wrapped_in_json_trips_the_breaker(night, hooks):
    night.adopt("rules: [{id: shop, tool: mcp__shop__*, level: L2}]\nbreaker: {repeats: 3}")
    call = hooks.tool("mcp_shop_refund", {}, mcp_context={"server_name": "shop", "tool_name": "refund"})
    for seconds in range(3):
        assert hooks.verdict(call)[0] == "allow"
        error = "reported tool error with response: " + json.dumps([f"down\n{seconds}.1s elapsed"])
        response = {"llmContent": error, "error": {"message": error}}
        hooks.send(call | {"hook_event_name": "AfterTool", "tool_response": response})
    assert hooks.verdict(call)[0] == "deny"
