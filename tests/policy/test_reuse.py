"""What is worked out once, for a policy or for a call, never changes a verdict."""

from hypothesis import given, settings
from hypothesis import strategies as st
from support.policies import NOW, brief, policy, tool_effect

from nightlatch.model.calls import Call
from nightlatch.model.effects import Undo
from nightlatch.policy.decide import asks_provenance, decide
from nightlatch.policy.facts import Facts
from nightlatch.policy.subject import Subject

SHOP = """
    rules:
      - {id: small, tool: [refund, pay_*], when: args.amount < 10, level: L0, outward: true}
      - {id: middling, tool: refund, when: args.amount < 100 && args.amount >= 5, level: L2}
      - {id: strangers, tool: pay_*, when: 'args.amount > 50 || "to" in untrusted', level: L3}
      - {id: bulk, when: effect.count > 3, level: forbidden}
"""
TOOLS = st.sampled_from(["refund", "pay_rent", "pay_tax"])
ARGS = st.sampled_from([{}, *({"amount": amount} for amount in (1, 7, 60, 500, "many"))])
EFFECTS = st.sampled_from([tool_effect(), tool_effect(Undo.TOOL), tool_effect(count=2), tool_effect(count=9)])
FACTS = st.sampled_from([Facts(NOW), Facts(NOW, tainted=".env"), Facts(NOW, untrusted=frozenset({"to"}))])


@settings(max_examples=15)
@given(st.lists(st.tuples(st.builds(Call, TOOLS, ARGS), EFFECTS, FACTS), min_size=12, max_size=12))
def test_a_verdict_is_the_same_after_any_other_calls(situations):
    used = policy(SHOP)
    for situation in situations:
        assert decide(*situation, used) == decide(*situation, policy(SHOP))


def test_one_runs_taint_and_untrusted_text_do_not_reach_the_next():
    shop, small, large = policy(SHOP), Call("pay_rent", {"amount": 1}), Call("pay_rent", {"amount": 60})
    assert brief(decide(small, tool_effect(), Facts(NOW, tainted=".env"), shop))[2] == "taint.outward"
    assert brief(decide(small, tool_effect(), Facts(NOW), shop)) == ("allow", "L0", "small")
    reasons = [
        decide(large, tool_effect(), Facts(NOW, untrusted=frozenset(names)), shop).reason
        for names in ((), ("to",), ())
    ]
    assert ["untrusted output" in reason for reason in reasons] == [False, True, False]


def test_a_copy_of_a_used_policy_follows_its_own_rules():
    shop, call = policy(SHOP), Call("refund", {"amount": 1})
    assert brief(decide(call, tool_effect(), Facts(NOW), shop)) == ("allow", "L0", "small")
    bare = shop.model_copy(update={"rules": ()})
    assert brief(decide(call, tool_effect(), Facts(NOW), bare)) == ("hold", "L3", "tool.unknown")
    assert (asks_provenance(shop), asks_provenance(bare)) == (True, False)
    assert shop == policy(SHOP)


def test_conditions_that_share_a_scope_each_see_their_own_effect_and_facts():
    call, [few], [many] = Call("refund", {"to": " Ann "}), tool_effect(count=2), tool_effect(count=9)
    before = Subject(call, Facts(NOW))
    assert before.value("args.to", few) == " Ann "
    assert before.value("args.missing", few) is None
    assert before.value("args.to.trim().lowerAscii()", few) == "ann"
    assert [before.value("effect.count + size(args)", effect) for effect in (few, many)] == [3, 10]
    after = Subject(call, Facts(NOW, tainted=".env"), before.scope)
    assert [subject.value("tainted", few) for subject in (before, after)] == [False, True]


def test_arguments_that_nest_too_deeply_fail_every_condition_that_reads_them():
    nested = []
    for _ in range(60):
        nested = [nested]
    subject, [effect] = Subject(Call("refund", {"a": nested}), Facts(NOW)), tool_effect()
    conditions = ("has(args.a)", 'tool == "refund"', "!has(args.b)")
    assert [subject.holds(condition, effect) for condition in conditions] == [None, True, None]
