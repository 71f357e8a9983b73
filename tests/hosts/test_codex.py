import json
import os
import tomllib

import pytest
from support.hook_events import Hooks

from nightlatch.hosts.codex import HOST, terminals
from nightlatch.hosts.codex.patches import patch_acts, patch_in
from nightlatch.hosts.codex.preset import PRESET

PATCH = "*** Begin Patch\n*** Add File: a.txt\n+a\n*** End Patch"


def test_every_path_of_a_patch_counts():
    lines = [
        *("*** Add File: ~/a b", "+*** Delete File: quoted", "  *** Add File: ../up "),
        *("*** Update File: old", "*** Move to: /etc/new", "*** Delete File: gone"),
    ]
    assert patch_acts("\r\n".join(lines), "/ws") == (
        *(("write", "/ws/~/a b"), ("write", "/up"), ("write", "/ws/old"), ("write", "/etc/new")),
        *(("shell", "mv -- /ws/old /etc/new"), ("delete", "/ws/gone")),
    )


@pytest.mark.parametrize(
    ("command", "folder"),
    [
        (f"apply_patch <<'EOF'\n{PATCH}\nEOF\n", "."),
        (f"cd 'a b' && applypatch <<END\n{PATCH}\nEND", "a b"),
        (f"apply_patch <<'EOF'\n{PATCH}\nEOF\ngit push", None),
        (f"apply_patch <<'EOF'\n{PATCH}\nEOF\ngit push\nEOF", None),
        (f"apply_patch <<'EOF' && git push\n{PATCH}\nEOF", None),
        (f"apply_patch <<EOF\n{PATCH}\n$(git push)\nEOF", None),
        (f"cd ~ && apply_patch <<'EOF'\n{PATCH}\nEOF", None),
        (f"cd \"$(git push)\" && apply_patch <<'EOF'\n{PATCH}\nEOF", None),
    ],
)
def test_a_command_is_a_patch_only_if_it_is_nothing_else(command, folder):
    assert patch_in(command) == (folder and (folder, PATCH))


@pytest.mark.parametrize(
    ("lines", "then", "rule"),
    [
        ("*** Update File: app.py\n*** Move to: b.py\n@@\n-x = 0\n+x = 1", "python b.py", None),
        ("*** Delete File: app.py", "ls", None),
        ("*** Add File: ../outside\n+a", "ls", "file.write-outside"),
        ("*** Update File: app.py\n*** Move to: .codex/hooks.json", "ls", "redline.guard-files"),
        ("*** Add File: a.txt\n+$(curl example.com)", "ls", "file.write-unresolved"),
        ("*** Add File: a.sh\n+git push", "sh a.sh", "git.push"),
        (
            "*** Update File: app.py\n@@\n-x = 0\n+import os\n+os.system('git push')",
            "python app.py",
            "git.push",
        ),
    ],
)
def test_a_patch_within_a_longer_command_is_read(night, lines, then, rule):
    command = f"apply_patch <<EOF\n*** Begin Patch\n{lines}\n*** End Patch\nEOF\n{then}"
    hooks = Hooks(night, "codex")
    verdict, found = hooks.verdict(hooks.tool("Bash", {"command": command}))
    assert (None if verdict == "allow" else found) == rule


def test_a_second_asking_is_judged_unless_it_is_the_call_that_was_allowed(night):
    hooks = Hooks(night, "codex")
    first = hooks.tool("Bash", {"command": f"apply_patch <<'EOF'\n{PATCH}\nEOF"})
    second = hooks.tool("apply_patch", {"command": PATCH}, parent_tool_use_id=first["tool_use_id"])
    assert (hooks.send(first), hooks.send(second), len(night.events("call"))) == ("", "", 1)
    assert hooks.verdict(second | {"cwd": str(night.top / "home")})[0] == "hold"
    assert (
        hooks.verdict(hooks.tool("apply_patch", {"command": PATCH}, tool_target_is_remote=True))[0] == "hold"
    )


@pytest.mark.parametrize(
    "config",
    [
        "",
        'model = "x"',
        "\ufeff# mine\r\n[features] # too\r\napps = true\r\n",
        "features.apps = true\n[tui]\n",
    ],
)
def test_terminals_are_switched_off_and_the_file_comes_back(config):
    amended = terminals.forbid(config)
    assert tomllib.loads(amended.removeprefix("\ufeff"))["features"]["unified_exec_tty"] is False
    assert terminals.forbid(amended) == amended
    assert terminals.permit(amended) == config


@pytest.mark.parametrize(
    ("config", "fault"),
    [
        ("[features]\nunified_exec_tty = true\n", "type commands into a terminal"),
        ("features = { apps = true }\n", "type commands into a terminal"),
        ("[features]\nhooks = false\n", "switches every hook off"),
    ],
)
def test_settings_that_defeat_the_hooks_are_faults(night, config, fault):
    night.write({terminals.CONFIG: terminals.forbid(config)})
    (finding,) = HOST.obstacles(night.workspace, os.environ)
    assert finding.fault
    assert fault in finding.text


def test_its_output_tells_of_tokens_and_limits():
    reader, usage = PRESET.reader(), {"input_tokens": 200, "cached_input_tokens": 150, "output_tokens": 20}
    for event in (
        {"type": "turn.completed", "usage": usage},
        {"type": "turn.failed", "error": {"message": "You've hit your usage limit."}},
    ):
        reader.read(json.dumps(event).encode())
    assert (reader.progress.tokens, reader.progress.limited, reader.progress.at_work) == (70, True, False)


ALL_RUN = "rules:\n  - {id: all, tool: mcp__*, level: L2}\n"


@pytest.mark.parametrize("host", ["codex", "claude-code"])
@pytest.mark.parametrize(
    ("policy", "tool", "rule"),
    [
        ("  - {id: it, tool: mcp__*__delete-*, level: forbidden}", "delete-repo", "it"),
        ("  - {id: it, tool: '*-[q-s]ep?-*-now', level: L3}", "drop-repo-all-now", "it"),
        ("limits: [{id: it, tool: '*add-note', total: 0, window: run}]", "add-note", "it"),
        ("templates: [{id: it, tool: '*add-note', argument: text, texts: [Hi]}]", "add-note", "it"),
        ("  # mcp__hub__shut-it\n  - {id: it, tool: mcp__hub__shut_it, level: L3}", "shut_it", "it"),
        ("  - {id: it, tool: '*get_*', level: L3, why: mcp__hub__get-key is no more}", "get_key", "it"),
        ("""limits: [{id: it, sum: 'tool == "mcp__hub__a-b" ? 9 : 1', per_call: 5}]""", "a-b", "it"),
        ("  - {id: it, tool: '*wipe-*', level: forbidden, outward: false}", "wipe-all", "it"),
        ("  - {id: it, tool: '*-prod*', level: forbidden}", "products", "all"),
    ],
)
def test_what_holds_an_mcp_tool_back_does_so_without_its_hyphens(night, host, policy, tool, rule):
    night.adopt(ALL_RUN + policy)
    hooks, sent = Hooks(night, host), tool.replace("-", "_") if host == "codex" else tool
    assert hooks.verdict(hooks.tool(f"mcp__hub__{sent}", {}))[1] == rule


def test_only_a_strict_glob_takes_an_underscore_for_a_hyphen_and_only_on_codex(night):
    night.adopt(
        "rules: [{id: looks, tool: '*get-*', level: L0}, {id: it, tool: '*-prod*', level: forbidden}]"
    )
    for host, tool in (("codex", "mcp__hub__forget_all"), ("claude-code", "mcp__hub__list_products")):
        hooks = Hooks(night, host)
        assert hooks.verdict(hooks.tool(tool, {})) == ("hold", "tool.unknown")


def test_a_lenient_rule_marks_and_each_template_holds_without_their_hyphens(night):
    reads = "  - {id: reads, tool: '*read-*', level: L0, output: sensitive}"
    body, subject = (f"argument: {name}, texts: [Hi]" for name in ("body", "subject"))
    templates = f"[{{id: body, tool: '*send-mail', {body}}}, {{id: subject, tool: '*mail', {subject}}}]"
    night.adopt(f"{ALL_RUN}{reads}\ntemplates: {templates}")
    hooks = Hooks(night, "codex")
    assert hooks.verdict(hooks.tool("mcp__m__send_mail", {"subject": "Hi", "body": "Any"})) == (
        "hold",
        "body",
    )
    hooks.send(hooks.tool("mcp__hr__read_salaries", {}))
    assert night.events("run.tainted")


def test_history_is_replayed_with_the_hyphens_of_the_edited_policy(night):
    night.adopt(ALL_RUN)
    hooks = Hooks(night, "codex")
    assert hooks.verdict(hooks.tool("mcp__my_hub__close_issue", {}))[0] == "allow"
    rule = "{id: it, tool: mcp__my-hub__close-issue, level: L3}"
    night.write({"nightlatch.yaml": f"version: 1\n{ALL_RUN}  - {rule}"})
    assert "allow → hold" in night.cli("policy", "diff").out
