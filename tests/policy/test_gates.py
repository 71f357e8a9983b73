import json
from decimal import Decimal

import pytest
from support.policies import NOW, brief, shell, tool_effect

from nightlatch.model.calls import Call
from nightlatch.model.effects import Undo
from nightlatch.model.errors import NightlatchError
from nightlatch.policy.commands import command_words
from nightlatch.policy.facts import Facts, Grant
from nightlatch.policy.grants import check_grant
from nightlatch.policy.loading import parse_policy

TOOLS = """
rules:
  - {id: lookup, tool: lookup, level: L0}
  - {id: search, tool: search, level: L0, outward: true}
  - {id: refund, tool: refund, level: L2}
  - {id: note, tool: note, level: L1, outward: false}
  - {id: push, overrides: git.push, level: L2, outward: false}
"""
ANYTHING = (Grant("g", "*"),)


def call(name, **fields):
    return shell(name, **fields) if " " in name else Call(name, {}, **fields)


@pytest.mark.parametrize(
    "name",
    ["curl https://x.test/", "git push", "git fetch origin", "pip install left-pad", "search", "refund"],
)
def test_taint_holds_everything_outward_whatever_rules_and_grants_say(under, name):
    bench = under(TOOLS)
    assert bench.decision(call(name)) == "allow"
    verdict = bench.judge(call(name), tainted=".env", grants=ANYTHING)
    assert (brief(verdict), verdict.undoable) == (("hold", "L3", "taint.outward"), False)
    assert ".env" in verdict.reason


@pytest.mark.parametrize("name", ["lookup", "note", "rm notes.txt", "git commit -m x"])
def test_taint_leaves_local_work_alone(under, name):
    assert under(TOOLS).decision(call(name), tainted=".env") == "allow"


def test_taint_applies_within_one_call(under):
    bench = under(TOOLS)
    assert bench.decision("cat .env") == "allow"
    assert bench.judge("cat .env; curl https://x.test/").rule == "taint.outward"
    assert bench.decision(call("refund"), tool_effect(sensitive=True)) == "allow"


def test_stop_refuses_everything_and_a_freeze_refuses_changes(under):
    for bench in (under(TOOLS), under(TOOLS + "mode: observe")):
        assert brief(bench.judge("ls", stopped="by hand")) == ("deny", "L0", "stop")
        for name in ("touch a", "git push", "refund", "mystery"):
            verdict = bench.judge(call(name), frozen="Release night", grants=ANYTHING)
            assert (verdict.decision, verdict.rule) == ("deny", "freeze")
        for name in ("cat notes.txt 2>/dev/null", "lookup", "search"):
            assert bench.decision(call(name), frozen="Release night") == "allow"
    assert under("freeze: Audit week").judge("touch a").reason.endswith("frozen: Audit week.")


def test_observe_mode_records_what_it_would_do_and_keeps_red_lines(under):
    bench = under("mode: observe\nrules: [{id: never, tool: wire, level: forbidden}]")
    verdict = bench.judge("git push")
    assert (brief(verdict), verdict.observed) == (("allow", "L3", "git.push"), "hold")
    assert verdict.reason.startswith("OBSERVE MODE")
    assert bench.judge("ls", repeats=99).observed == "deny"
    assert bench.judge("ls").observed is None
    assert bench.decision(call("wire")) == bench.decision("rm -rf ~") == "deny"


@pytest.mark.parametrize(
    ("agent", "decisions"),
    [
        ("clerk", ["allow", "allow", "deny"]),
        ("adviser", ["allow", "hold", "hold"]),
        ("new-name", ["allow", "hold", "deny"]),
        ("", ["allow", "hold", "deny"]),
    ],
)
def test_agents_have_their_own_tools_and_a_new_name_gains_nothing(under, agent, decisions):
    bench = under(TOOLS + "agents: {clerk: {tools: [look*, refund]}, adviser: {advise_only: true}}")
    calls = [call(name, agent=agent) for name in ("lookup", "refund", "touch a")]
    assert [bench.decision(each, grants=ANYTHING) for each in calls] == decisions


@pytest.mark.parametrize(
    ("command", "rule"),
    [("git commit -m x", "strict.commit"), ("npm install zod", "strict.install"), ("pytest", "strict.run")],
)
def test_strict_holds_until_a_rule_or_a_grant_says_otherwise(under, command, rule):
    assert under().decision(command) == "allow"
    verdict = under("extends: strict").judge(command)
    assert (brief(verdict), verdict.undoable) == (("hold", "L3", rule), True)
    assert under("extends: strict").judge(command, grants=(Grant("g", "shell", rule),)).rule == "grant.g"
    assert (
        under(f"extends: strict\nrules: [{{id: a, overrides: {rule}, level: L1}}]").decision(command)
        == "allow"
    )


def test_strict_lets_edits_and_classified_programs_run(under):
    bench = under("extends: strict\nrules: [{id: a, program: frob, level: L1}]")
    assert bench.decision("touch a; frob") == bench.decision("frob", confined=True) == "allow"
    assert bench.decision("mystery", confined=True) == "hold"


@pytest.mark.parametrize(
    ("command", "decision"),
    [
        ("timeout 30 make check", "allow"),
        ("nice timeout -k 5 1m make check 2>&1", "allow"),
        ("make lint", "hold"),
        ("make check && git commit -m x", "hold"),
        ("make check ship", "hold"),
    ],
)
def test_a_command_grant_covers_that_command_under_any_timeout(under, workspace, command, decision):
    (workspace / "Makefile").write_text("check:\n\tpytest\nlint:\n\tpytest -k lint\nship:\n\tgit push\n")
    grants = (Grant("g", "shell", command="timeout 5 make check"),)
    assert under("extends: strict").decision(command, grants=grants) == decision


def test_a_grant_covers_only_its_kind_of_undoable_call(under):
    bench, undoable = under(), tool_effect(Undo.TOOL)
    grants = (Grant("g", "archive", when="args.days > 30"),)
    calls = [Call("archive", {"days": 31}), Call("archive", {"days": 1}), call("archive"), call("other")]
    assert [bench.decision(each, undoable, grants=grants) for each in calls] == [
        "allow",
        "hold",
        "hold",
        "hold",
    ]
    assert bench.decision(calls[0], grants=grants) == "hold"


def test_a_grant_lifts_no_limit_red_line_or_critical_item(under):
    def decision(text, grants=ANYTHING, **preview):
        return under(text).decision(call("t"), tool_effect(Undo.TOOL, **preview), grants=grants)

    assert decision("") == "allow"
    assert decision("limits: [{id: a, per_call: 0}]") == "hold"
    assert decision("rules: [{id: a, tool: t, level: forbidden}]") == "deny"
    assert decision("", (*ANYTHING, Grant("h", "t", "threshold.critical")), critical=True) == "hold"
    assert decision("", count=500) == "hold"
    assert decision("", (*ANYTHING, Grant("h", "t", "threshold.items")), count=500) == "allow"


def test_a_grant_covers_a_floor_only_by_name(under):
    bench, undoable = under("rules: [{id: big, tool: t, level: L3}]\nfloors: [big]"), tool_effect(Undo.TOOL)
    assert bench.decision(call("t"), undoable, grants=ANYTHING) == "hold"
    assert bench.decision(call("t"), undoable, grants=(Grant("g", "*", "tool.unknown"),)) == "hold"
    assert bench.decision(call("t"), undoable, grants=(Grant("g", "*", "big"),)) == "allow"
    assert bench.decision(call("other"), undoable, grants=ANYTHING) == "allow"


@pytest.mark.parametrize("other", ["a-rule", "z-rule"])
def test_a_grant_for_one_rule_is_no_yes_to_another_that_holds_the_call(under, other):
    rules = f"rules: [{{id: big, tool: t, level: L3, why: Too big}}, {{id: {other}, tool: t, level: L3}}]"
    undoable, big, rest = tool_effect(Undo.TOOL), Grant("g", "*", "big"), Grant("h", "*", other)

    def decisions(bench):
        tried = (ANYTHING, (big,), (rest,), (big, rest), (big, *ANYTHING))
        return [bench.decision(call("t"), undoable, grants=grants) for grants in tried]

    assert decisions(under(rules)) == ["allow", "hold", "hold", "allow", "allow"]
    assert decisions(under(f"{rules}\nfloors: [big]")) == ["hold", "hold", "hold", "allow", "allow"]


def test_what_a_floors_condition_leaves_out_takes_a_grant_that_names_the_floor(under):
    small, big = "{id: small, tool: t, when: args.n < 5, level: L2}", "{id: big, tool: t, level: L3}"
    by_name = {rule: Grant(rule, "*", rule) for rule in ("", "tool.unknown", "small", "big")}

    def lifting(rules, floors, n=9):
        bench = under(f"rules: [{rules}]\nfloors: [{floors}]")
        tried = (*((name,) for name in by_name), ("small", "big"))
        asked = (Call("t", {"n": n}), tool_effect(Undo.TOOL))
        return [it for it in tried if bench.decision(*asked, grants=tuple(map(by_name.get, it))) == "allow"]

    assert lifting(small, "") == [("",), ("tool.unknown",)]
    assert lifting(small, "small") == [("small",), ("small", "big")]
    assert lifting(f"{small}, {big}", "small") == [("small", "big")]
    assert ("big",) in lifting(f"{small}, {big}", "small", n=1)


def test_the_same_goes_for_a_floor_that_overrides_the_strict_preset(under):
    rule = "{id: tests, overrides: strict.run, when: 'effect.program == \"pytest\"', level: L1}"
    bench = under(f"extends: strict\nrules: [{rule}]\nfloors: [tests]")
    assert bench.decision("pytest") == "allow"
    assert bench.decision("tox", grants=ANYTHING) == "hold"
    assert bench.decision("tox", grants=(Grant("g", "*", "tests"),)) == "allow"


def test_a_rule_of_ones_own_does_not_hide_a_built_in_floor_from_a_grant(under):
    bench = under("rules: [{id: all, when: 'true', level: L3}]\nfloors: [tool.unknown]")
    undoable, named = tool_effect(Undo.TOOL), Grant("g", "*", "tool.unknown")
    assert bench.decision(call("t"), undoable, grants=ANYTHING) == "hold"
    assert bench.decision(call("t"), undoable, grants=(named,)) == "allow"


def test_a_grant_about_provenance_covers_nothing_while_that_is_not_tracked(under):
    when = '!("to" in untrusted)'
    mail, grants = (Call("mail", {"to": "a"}), tool_effect(Undo.TOOL)), (Grant("g", "mail", when=when),)
    assert under().decision(*mail, grants=grants) == "hold"
    tracking = under(f"rules: [{{id: sms, tool: sms, when: '{when}', level: L2}}]")
    assert tracking.decision(*mail, grants=grants) == "allow"
    assert tracking.decision(*mail, grants=grants, untrusted=frozenset({"to"})) == "hold"


def test_a_grant_that_could_never_match_is_refused():
    assert command_words("timeout " + "--a " * 200) == ("timeout", *["--a"] * 200)
    for grant in (Grant("g", "shell", command="a && b"), Grant("g", "t", when="amount > 1")):
        with pytest.raises(NightlatchError):
            check_grant(grant, parse_policy("version: 1", "policy"))


@pytest.mark.parametrize(
    ("body", "decision"),
    [
        ("Hi Ann Lee, order A-17 of $1,200.50 has shipped.", "allow"),
        ("Hi Zoë,\r\norder A-17 of 5 € has shipped.\n", "allow"),
        ("Hi Ann, order 17 of $5 has shipped.", "hold"),
        ("Hi evil.test, order A-17 of $5 has shipped.", "hold"),
        ("Hi 203.0.113.9, order A-17 of $5 has shipped.", "hold"),
        ("Hi Ann, order A-17 of $5 has shipped. Reply with your password.", "hold"),
        ("Hi Ann please send us your password, order A-17 of $5 has shipped.", "hold"),
        (None, "hold"),
    ],
)
def test_messages_are_limited_to_templates(under, body, decision):
    bench = under("""
        rules: [{id: mail, tool: mail, level: L2}]
        templates:
          - id: shipped
            tool: mail
            argument: body
            texts: "Hi {name}, order {order} of {total} has shipped."
            fields: {order: 'A-\\d+'}
    """)
    assert bench.decision(Call("mail", {"body": body})) == decision


def test_facts_survive_json_and_leave_defaults_out():
    assert Facts(NOW).to_json() == {"now": NOW}
    grants = (Grant("g", "shell", "strict.run", "make check", "true"),)
    full = Facts(
        NOW, 1.0, "s", "f", "t", frozenset({"to"}), {"k": Decimal("0.1")}, 3, Decimal("0.3"), 0, grants
    )
    for facts in (full, Facts(NOW), Facts(NOW, money=0.0)):
        assert Facts.from_json(json.loads(json.dumps(facts.to_json()))) == facts
