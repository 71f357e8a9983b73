from dataclasses import replace
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.policies import NOW, brief, policy, shell, tool_effect

from nightlatch.model.calls import Call
from nightlatch.model.effects import Kind, Level, Undo
from nightlatch.policy.decide import asks_provenance, decide, output_marks
from nightlatch.policy.facts import Facts

SHOP = """
    rules:
      - {id: lookups, tool: lookup_*, level: L0}
      - {id: refunds, tool: refund, when: args.amount > 0, level: L2, why: It can be charged again}
"""


MAIL = "{id: b, tool: mail, level: L2}"


def test_with_no_rules_the_built_in_levels_decide(under):
    bench = under()
    assert brief(bench.judge("cat notes.txt"))[:2] == ("allow", "L0")
    assert brief(bench.judge("rm notes.txt")) == ("allow", "L1", "file.delete")
    assert brief(bench.judge("ls && git push")) == ("hold", "L3", "git.push")
    assert brief(bench.judge(Call("refund", {}))) == ("hold", "L3", "tool.unknown")
    assert brief(bench.judge("rm -rf ~"))[:2] == ("deny", "forbidden")


def test_a_rule_classifies_a_tool_and_undoable_stays_honest(under):
    bench, refund = under(SHOP), Call("refund", {"amount": 5})
    lookup = bench.judge(Call("lookup_order", {}))
    assert (brief(lookup), lookup.undoable) == (("allow", "L0", "lookups"), True)
    verdict = bench.judge(refund)
    assert (brief(verdict), verdict.undoable) == (("allow", "L2", "refunds"), False)
    assert verdict.reason == "This call uses `refund`. It can be charged again."
    assert [(effect.level, effect.rule) for effect in verdict.effects] == [(Level.L2, "refunds")]
    assert bench.judge(refund, tool_effect(Undo.TOOL)).undoable


ODD_AMOUNTS = [{}, *({"amount": value} for value in (None, "5", True, float("nan"), [5], 10**400))]


@pytest.mark.parametrize("args", ODD_AMOUNTS, ids=lambda args: str(args)[:20])
@pytest.mark.parametrize("operator", [">", ">=", "<", "<="])
def test_a_condition_that_fails_never_lowers_and_always_raises(under, args, operator):
    when = f"when: args.amount {operator} 100"
    lowering = under(f"rules: [{{id: a, tool: t, {when}, level: L2}}]")
    assert lowering.decision(Call("t", args)) == "hold"
    raising = under(f"rules: [{{id: a, tool: t, level: L0}}, {{id: b, tool: t, {when}, level: L3}}]")
    assert brief(raising.judge(Call("t", args))) == ("hold", "L3", "b")


def test_a_result_that_is_not_a_boolean_is_a_failure(under):
    verdict = under("rules: [{id: a, tool: t, when: args.n, level: L0}]").judge(Call("t", {"n": 1}))
    assert brief(verdict) == ("hold", "L3", "tool.unknown")
    assert "`a` fails" in verdict.reason


@pytest.mark.parametrize(
    ("amount", "decision"), [(100, "allow"), (100.0, "allow"), (100.5, "hold"), (2**70, "hold")]
)
def test_integers_and_floats_compare_by_value(under, amount, decision):
    bench = under("rules: [{id: a, tool: t, when: args.amount <= 100, level: L2}]")
    assert bench.decision(Call("t", {"amount": amount})) == decision


def test_the_strictest_rule_wins_in_any_order(under):
    rules = [f"{{id: r{n}, tool: t, level: {level}}}" for n, level in enumerate(["L0", "L3", "L2", "L3"])]
    verdicts = {under(f"rules: [{', '.join(order)}]").judge(Call("t", {})) for order in permutations(rules)}
    assert [brief(verdict) for verdict in verdicts] == [("hold", "L3", "r3")]


@pytest.mark.parametrize(
    "selector",
    ["tool: shell", "tool: '*'", "program: '*'", "effect: unknown", "when: '!args.command.contains(\"x\")'"],
)
def test_a_broad_rule_classifies_nothing(under, selector):
    bench = under(f"rules: [{{id: a, {selector}, level: L0}}]")
    assert bench.decision("frobnicate") == "hold"
    assert bench.decision(Call("mystery", {"command": ""})) == "hold"


@pytest.mark.parametrize("selector", ["program: frob", "tool: shell, when: args.command.startsWith('frob')"])
def test_a_rule_classifies_a_program_and_nothing_beside_it(under, selector):
    bench = under(f"rules: [{{id: a, {selector}, level: L1}}]")
    verdict = bench.judge("frob --all")
    assert (brief(verdict), verdict.undoable) == (("allow", "L1", "a"), True)
    assert [(effect.kind, effect.undo) for effect in verdict.effects] == [(Kind.RUN, Undo.RESTORE_POINT)]
    for command in ("frob && git push", "frob; mystery", "frob > /etc/hosts", "frobber"):
        assert bench.decision(command) == "hold", command


def test_lowering_a_built_in_rule_takes_overrides(under):
    verdict = under("rules: [{id: a, program: git, level: L1}]").judge("git push")
    assert brief(verdict) == ("hold", "L3", "git.push")
    assert "`overrides: git.push`" in verdict.reason
    bench = under("""
        rules:
          - {id: a, overrides: git.push, when: args.command.startsWith("git push origin wip"), level: L2}
    """)
    verdict = bench.judge("git push origin wip")
    assert (brief(verdict), verdict.undoable) == (("allow", "L2", "a"), False)
    assert bench.decision("git push origin main") == "hold"
    assert bench.decision("git push origin wip && git push origin main") == "hold"


@pytest.mark.parametrize("command", ['git push origin "wip"', "timeout 9 git push origin wip"])
def test_a_condition_may_spell_a_single_command_as_it_is_typed(under, command):
    bench = under(f"""
        rules:
          - id: a
            tool: shell
            when: args.command == '{command}'
            overrides: git.push
            level: L2
    """)
    assert bench.decision(command) == "allow"


def test_a_policy_can_describe_a_program(under):
    bench = under("programs: {acme: {read: [status, list], send: deploy}}")
    assert [bench.judge(f"acme {verb}").rule for verb in ("list", "deploy")] == ["acme.read", "acme.send"]
    bench = under("programs: {acme: {send: deploy}}\nrules: [{id: a, overrides: acme.send, level: L2}]")
    assert bench.decision("acme deploy") == "allow"


def test_nothing_lowers_a_red_line(under):
    rule = under().judge("rm -rf ~").rule
    assert under(f"rules: [{{id: a, overrides: {rule}, level: L0}}]").decision("rm -rf ~") == "deny"
    bench = under("""
        rules:
          - {id: a, overrides: git.push, level: L1}
          - {id: never, effect: git.push, when: '"main" in effect.argv', level: forbidden}
    """)
    assert brief(bench.judge("env git -C . push origin main")) == ("deny", "forbidden", "never")
    assert bench.decision("git push origin wip") == "allow"


def test_a_rule_about_a_tool_applies_when_the_call_has_no_effects(under):
    assert under("rules: [{id: a, tool: t, level: forbidden}]").decision(Call("t", {}), ()) == "deny"


def test_a_policy_can_refuse_what_has_no_undo(under):
    bench = under("irreversible: deny")
    assert brief(bench.judge(Call("purge", {}))) == ("deny", "L3", "irreversible")
    assert bench.decision(Call("purge", {}), tool_effect(Undo.TOOL)) == "hold"


def test_conditions_can_ask_where_an_argument_came_from(under):
    bench = under("rules: [{id: a, tool: mail, when: '!(\"to\" in untrusted)', level: L2}]")
    call = Call("mail", {"to": "ann", "body": "Hi"})
    assert bench.decision(call, untrusted=frozenset({"body"})) == "allow"
    assert bench.decision(call, untrusted=frozenset({"to"})) == "hold"
    assert asks_provenance(bench.policy)
    assert not asks_provenance(policy(SHOP))


@pytest.mark.parametrize(
    ("rules", "decision"),
    [
        ("""{id: a, tool: mail, when: '!("args.to" in untrusted)', level: L2}""", "hold"),
        ("""{id: a, tool: mail, when: '!("recipient" in untrusted)', level: L2}""", "hold"),
        ("""{id: a, tool: mail, when: '"cc" in untrusted', level: forbidden}, """ + MAIL, "allow"),
        ("""{id: a, tool: mail, when: '!has(args.cc) || !("cc" in untrusted)', level: L2}""", "allow"),
        ("""{id: a, tool: mail, when: '!("cc" in untrusted || "body" in untrusted)', level: L2}""", "allow"),
        ("""{id: a, tool: [mail, open], when: '!("url" in untrusted)', level: L2}""", "allow"),
    ],
)
def test_asking_about_an_argument_that_the_tool_lacks_does_not_switch_the_check_off(under, rules, decision):
    bench, call = under(f"rules: [{rules}]"), Call("mail", {"to": "eve", "body": "Hi"})
    verdict = bench.judge(call, untrusted=frozenset({"to"}))
    assert (verdict.decision, "has no such argument" in verdict.reason) == (decision, decision == "hold")
    assert bench.decision(call) == "allow"


def test_a_star_takes_nothing_from_the_names_beside_it(under):
    bench = under("rules: [{id: a, tool: [look, '*'], level: L0}]")
    assert [bench.decision(Call(tool, {})) for tool in ("look", "wipe")] == ["allow", "hold"]


def test_rules_mark_output():
    marking = policy("""
        rules:
          - {id: a, tool: inbox, output: [sensitive, untrusted]}
          - {id: b, tool: query, when: args.table.lowerAscii() == "people", output: sensitive}
    """)
    assert output_marks(Call("inbox", {}), marking) == (True, True)
    assert output_marks(Call("query", {"table": "People"}), marking) == (True, False)
    assert output_marks(Call("query", {"table": "prices"}), marking) == (False, False)
    assert output_marks(Call("query", {}), marking) == (True, False)


def test_arguments_nested_without_end_round_up(under):
    args = {"amount": 5}
    args["self"] = args
    assert under(SHOP).decision(Call("refund", args)) == "hold"


def test_a_failure_inside_is_a_refusal_even_in_observe_mode():
    broken = (replace(tool_effect()[0], count="many"),)
    verdict = decide(shell("ls"), broken, Facts(NOW), policy("mode: observe"))
    assert brief(verdict) == ("deny", "L3", "policy.error")


RULES = st.builds(
    "tool: '{}', when: {}, level: {}".format,
    st.sampled_from(["t", "*", "u"]),
    st.sampled_from(["true", "args.n > 1", "args.n", "effect.undoable"]),
    st.sampled_from([level.label for level in Level]),
)


@given(st.lists(RULES, max_size=3), RULES, st.none() | st.integers() | st.floats() | st.text(max_size=2))
def test_once_a_tool_is_classified_a_further_rule_never_lowers_it(rules, extra, value):
    def level(*bodies):
        entries = (f"{{id: r{n}, {body}}}" for n, body in enumerate(("tool: t, level: L0", *bodies)))
        loaded = policy(f"rules: [{', '.join(entries)}]")
        return decide(Call("t", {"n": value}), tool_effect(), Facts(NOW), loaded).level

    assert level(*rules, extra) == level(extra, *rules) >= level(*rules)
