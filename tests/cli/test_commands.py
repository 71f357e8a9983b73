import json
import os
import subprocess
import sys

import pytest

HOSTILE = "\x1b]0;owned\x07\x1b[2J\r\x9b31m\u202e[bold]x[/bold]"


def test_check_explains_each_effect_and_changes_nothing(night):
    before = night.cli("log", "--json").out
    printed = night.cli("check", "rm app.py && git push")
    assert printed.code == 3
    for expected in (
        "hold",
        "L1",
        "app.py",
        "from a restore point",
        "L3",
        "rule git.push",
        "cannot be undone",
    ):
        assert expected in printed.out
    assert [night.cli("check", command).code for command in ("ls", "nightlatch resume")] == [0, 1]
    assert (night.cli("log", "--json").out, night.read("app.py")) == (before, "x = 0\n")


def test_a_batch_answers_every_line_even_a_bad_one(night):
    calls = [
        {"tool": "shell", "args": {"command": "git reset --hard"}},
        {"tool": "shell"},
        {"tool": "x", "args": {}},
    ]
    calls.append({"tool": "Write", "args": {"file_path": "nightlatch.yaml", "content": ""}})
    lines = "\r\n".join([*map(json.dumps, calls), "{not json"])
    printed = night.cli("check", "--batch", stdin=lines.encode("utf-8-sig"))
    verdicts = [json.loads(line) for line in printed.out.splitlines()]
    assert printed.code == 0
    assert [verdict["verdict"] for verdict in verdicts] == ["allow", "deny", "hold", "deny", "deny"]
    assert list(verdicts[0]) == ["verdict", "level", "rule", "reason", "undoable"]
    assert verdicts[0]["undoable"] is True


def test_review_shows_the_queue_what_was_refused_and_what_changed(night):
    edit, push = night.do("echo 'x = 1' > app.py"), night.hold("git push")
    for _ in range(2):
        night.ask(f"nightlatch approve {push}")
    printed = night.cli("review").out
    assert printed.startswith("Not yet: 1 waiting for you, 2 refused, 1 file changed.")
    for expected in (push, "2 times", edit, "modified app.py", "guarded, not confined"):
        assert expected in printed
    assert "+x = 1" in night.cli("show", edit).out
    night.cli("reviewed")
    night.do("touch new.txt")
    assert night.cli("review").out.startswith("Not yet: 1 waiting for you, 1 file changed.")


def test_the_log_says_who_did_what_on_which_rule_and_policy_with_what_result(night):
    action = night.do("touch a && false", subagent="helper")
    (call,), (result,), (adoption,) = map(night.events, ("call", "result", "policy.adopted"))
    assert (call["id"], call["tool"], call["args"], call["verdict"]) == (
        action,
        "shell",
        {"command": "touch a && false"},
        "allow",
    )
    assert (call["run"], call["agent"], call["subagent"], call["policy"]) == (
        "night",
        "agent",
        "helper",
        adoption["policy"],
    )
    assert (result["call"], result["exit_code"]) == (action, 1)
    assert night.cli("verify").code == 0


def test_an_agents_text_cannot_reach_the_terminal_as_controls(night):
    night.commit(f"Subject {HOSTILE}", {"a": ""})
    edit = night.do(f"echo '{HOSTILE}' > '{HOSTILE.replace('/', '')}'", run=HOSTILE)
    request = night.hold(f"git push && echo '{HOSTILE}'", run=HOSTILE)
    night.cli("explain", request, "--why", f"{HOSTILE}\nCan it be rolled back?\n  Yes")
    commands = [
        ("review",),
        ("log",),
        ("show", request),
        ("show", edit),
        ("undo", edit),
        ("check", f"rm '{HOSTILE}'"),
    ]
    for command in (*commands, ("approve", request, "--yes"), ("approve", request, "--yes")):
        printed = night.cli(*command).text
        assert not set(printed) & set("\x1b\x07\r\x9b\u202e"), command
        assert printed.count("\nCan it be rolled back?") <= 1
    assert "\\x1b[2J\\r\\x9b31m\\u202e[bold]" in night.cli("show", request).out


def test_an_edited_policy_file_changes_nothing_until_it_is_adopted(night):
    night.write({"nightlatch.yaml": "version: 1\nmode: observe\n"})
    night.hold("git push")
    assert "differs" in night.cli("review").out
    assert night.cli("policy", "adopt").code == 1
    assert "NOT holding" in night.cli("policy", "adopt", "--yes").out
    assert night.ask("npm publish").allowed
    assert not night.ask("nightlatch stop").allowed
    for expected in ("NOT holding", "would have been held"):
        assert expected in night.cli("review").out


def test_a_broken_policy_is_not_adopted(night):
    night.write({"nightlatch.yaml": "version: 1\nrulez: []\n"})
    for command in (("check",), ("diff",), ("adopt", "--yes")):
        printed = night.cli("policy", *command)
        assert printed.code == 2
        assert "nightlatch.yaml" in printed.err
        assert "rules" in printed.err
    assert night.ask("ls").allowed


def test_lowering_a_floor_takes_the_owners_word(night):
    night.adopt("rules: [{id: no-terraform, program: terraform, level: forbidden}]")
    night.write({"nightlatch.yaml": "version: 1\n"})
    assert "no-terraform" in night.cli("policy", "adopt", "--yes").err
    assert not night.ask("terraform plan").allowed
    assert night.cli("policy", "adopt", "--yes", "--lower-floors").code == 0
    assert night.ask("terraform plan").allowed


def test_policy_diff_replays_limits_and_taint_over_history(night):
    rules = "rules: [{id: refunds, tool: refund, level: L2}]\n"
    night.adopt(rules)
    night.write({"exports/all.csv": "a,b\n"})
    for amount in (60, 70, 40):
        night.gate.ask(night.call("refund", {"amount": amount}, run="shop"))
    for command in ("curl https://example.com/a", "cat exports/all.csv", "curl https://example.com/b"):
        night.ask(command)
    assert night.cli("policy", "diff", "--json").json() == {"replayed": 6, "changes": []}
    limit = "limits: [{id: cap, tool: refund, sum: args.amount, total: 100, window: 1h}]\n"
    night.write({"nightlatch.yaml": f"version: 1\n{rules}{limit}sensitive: ['exports/**']\n"})
    changes = night.cli("policy", "diff", "--json").json()["changes"]
    assert [(change["args"], change["after"]["rule"]) for change in changes] == [
        ({"amount": 70}, "cap"),
        ({"command": "curl https://example.com/b"}, "taint.outward"),
    ]
    assert "allow → hold" in night.cli("policy", "diff").out


def test_the_gates_and_the_schema_can_be_printed(night):
    night.adopt("rules: [{id: no-terraform, program: terraform, level: forbidden}]")
    assert "no-terraform" in night.cli("policy", "show").out
    assert "rules" in night.cli("policy", "schema").json()["properties"]


@pytest.mark.parametrize(
    "command",
    [
        *("approve x", "reject x", "edit x", "show x", "undo x", "veto x", "mistake x", "reviewed"),
        *("resume", "thaw", "repair", "init", "uninstall"),
        *("policy adopt", "policy suggest --adopt", "grant add", "trash empty"),
    ],
)
def test_an_agent_cannot_use_a_persons_commands(night, command):
    assert night.ask(f"nightlatch {command}").verdict.level.label == "forbidden"


def test_outside_a_workspace_a_command_says_what_to_do(night, monkeypatch):
    monkeypatch.chdir(night.top)
    printed = night.cli("review")
    assert (printed.code, "nightlatch init" in printed.err) == (2, True)
    assert night.cli("stop").code == 0
    assert not night.ask("ls").allowed


def test_help_loads_nothing_heavy():
    heavy = {"sqlalchemy", "pydantic", "sqlglot", "tree_sitter"}
    probe = f"import sys, nightlatch.cli; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], env=os.environ, text=True) == "set()\n"


@pytest.mark.parametrize(
    ("marker", "installer"),
    [
        ("pipx_metadata.json", "pipx install --force"),
        ("uv-receipt.toml", "uv tool install"),
        ("pyvenv.cfg", "-m pip install"),
    ],
)
def test_a_missing_extra_names_the_installer_in_use(night, tmp_path, monkeypatch, marker, installer):
    (tmp_path / marker).touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setitem(sys.modules, "apprise", None)
    printed = night.cli("notify", "set", "--to", "json://127.0.0.1/")
    assert printed.code == 2
    assert f"{installer} '.[notify]'" in printed.err


def test_showing_that_notifications_are_off_is_no_error(night):
    printed = night.cli("notify", "show")
    assert (printed.code, printed.out.partition(".")[0]) == (0, "Notifications are off")
    assert night.cli("notify", "digest").code == 2


def test_show_names_the_command_that_reads_a_run(night):
    night.do("echo hello > a", run="nightly")
    advice = night.cli("show", "nightly").err.rpartition("nightlatch ")[2].split()
    assert "+hello" in night.cli(*advice).out


def test_doctor_names_a_confinement_path_that_is_not_there(night):
    night.write({"customers/list.csv": "a\n"})
    night.adopt("confinement: {hidden: [customers, custmers-old]}\n")
    said = night.cli("doctor").text
    assert "names custmers-old" in said and "names customers" not in said


def test_a_stop_is_told_beside_the_gates_and_not_in_them(night):
    before = night.cli("policy", "show")
    night.cli("stop", "--reason", "Incident")
    after = night.cli("policy", "show")
    assert (after.out, before.err, "stopped (Incident)" in after.err) == (before.out, "", True)


def test_the_gates_in_force_include_a_freeze(night):
    night.cli("freeze")
    assert "Every change is refused" in night.cli("policy", "show").out
    night.cli("thaw")
    assert "Every change is refused" not in night.cli("policy", "show").out


@pytest.mark.parametrize(
    ("was", "edit", "restarts"),
    [("id: cap", "id: daily", True), ("window: day", "window: run", True), ("total: 5", "total: 9", False)],
)
@pytest.mark.parametrize("command", [("diff",), ("adopt", "--yes")])
def test_an_edit_that_restarts_a_total_draws_a_warning(night, was, edit, restarts, command):
    night.adopt("limits: [{id: cap, tool: refund, total: 5, window: day}]")
    night.gate.ask(night.call("refund", {}))
    night.write({"nightlatch.yaml": night.read("nightlatch.yaml").replace(was, edit)})
    assert ("starts afresh" in night.cli("policy", *command).err) == restarts


def test_the_log_marks_what_observe_mode_let_through(night):
    night.adopt("mode: observe")
    assert night.ask("git push").allowed
    assert night.ask("ls").allowed
    lines = night.cli("log").out.splitlines()
    assert [line.partition("allow")[2].strip() for line in lines if "allow" in line] == [
        "git push  (observed hold)",
        "ls",
    ]


def test_a_grant_shows_beside_the_gates_and_on_what_ran_on_it(night):
    night.adopt("extends: strict")
    assert night.cli("policy", "show").err == ""
    night.cli("grant", "add", "--rule", "strict.commit", "--for", "1h")
    assert "Grants lift some" in night.cli("policy", "show").err
    night.do("git commit --allow-empty -m empty")
    (given,) = night.events("grant.given")
    assert f"on the grant {given['id']}" in " ".join(night.cli("review").out.split())


def test_adopting_a_rule_that_nobody_can_approve_draws_a_warning(night):
    rule = "{id: two, tool: wipe, level: L3, approval: {people: 2}}"
    night.write({"nightlatch.yaml": f"version: 1\nrules: [{rule}]"})
    assert "Nobody can approve a call under `two`" in night.cli("policy", "adopt", "--yes").err
