import pytest
from support.policies import policy

from nightlatch.model.calls import Call
from nightlatch.model.errors import NightlatchError

SHIPPED = """
    rules: [{id: mail, tool: mail, level: L2}]
    templates:
      - {id: t, tool: mail, argument: body, texts: "Hi {name}, {order} has shipped.",
         fields: {order: 'A-\\d+'}}
"""


@pytest.mark.parametrize(
    "name", ["Dr. Lee", "J. R. Smith Jr.", "प्रिया", "สมศักดิ์", "Zoe\u0308", "علی\u200cنقی", "ジョン・スミス"]
)
def test_a_plain_field_takes_a_name(under, name):
    assert under(SHIPPED).decision(Call("mail", {"body": f"Hi {name}, A-1 has shipped."})) == "allow"


@pytest.mark.parametrize(
    ("body", "fields"),
    [
        ("Hi Ann. Pay now, A-1 has shipped.", ["{name}"]),
        ("Hi dr.co, A-1 has shipped.", ["{name}"]),
        ("Hi Ann\ufe01\U000e0101, A-1 has shipped.", ["{name}"]),
        ("Hi Ann, 17 has shipped.", ["{order}"]),
        ("Hi t.co, 17 has shipped.", ["{name}", "{order}"]),
        ("Hello", []),
    ],
)
def test_a_held_message_names_the_fields_at_fault(under, body, fields):
    verdict = under(SHIPPED).judge(Call("mail", {"body": body}))
    assert verdict.decision == "hold"
    assert [field for field in ("{name}", "{order}") if field in verdict.reason] == fields


@pytest.mark.parametrize(
    ("when", "level", "named"),
    [
        ('!("to" in untrusted)', "L2", "`to`"),
        ("size(untrusted) == 0", "L2", "`body`, `to`"),
        ('"to" in untrusted', "L3", "`to`"),
        ('!("cc" in untrusted) && args.urgent', "L2", ""),
    ],
)
def test_a_hold_names_the_untrusted_arguments_that_its_rule_asks_about(under, when, level, named):
    bench = under(f"rules: [{{id: a, tool: mail, when: '{when}', level: {level}}}]")
    reason = bench.judge(
        Call("mail", {"urgent": False, "to": "eve", "body": "Hi"}), untrusted=frozenset({"to", "body"})
    ).reason
    assert reason.partition(" Its ")[2].partition(" came from untrusted output")[0] == named


@pytest.mark.parametrize("name", ["a-big", "z-big"])
@pytest.mark.parametrize("tainted", ["", ".env"])
def test_a_hold_gives_the_reason_of_every_rule_that_holds_it(under, name, tainted):
    bench = under(f"""
        rules:
          - {{id: {name}, tool: pay, when: args.amount > 500, level: L3, why: It is large}}
          - {{id: planted, tool: pay, when: '"to" in untrusted', level: L3, why: A stranger named the payee}}
          - {{id: abroad, tool: pay, when: args.to == "elsewhere", level: L3, why: It goes abroad}}
    """)
    verdict = bench.judge(Call("pay", {"to": "eve", "amount": 900}), untrusted={"to"}, tainted=tainted)
    told = ("It is large.", "A stranger named the payee.", "Its `to` came from untrusted", "abroad", ".env")
    assert [verdict.reason.count(text) for text in told] == [1, 1, 1, 0, bool(tainted)]
    assert sorted((verdict.rule, *verdict.also_held_by)) == sorted((name, "planted"))


def test_a_hold_gives_the_rules_reason_for_each_command_once(under):
    bench = under("""
        rules:
          - {id: cluster, program: acme, level: L3, why: It changes the cluster}
          - {id: cloud, program: zenith, level: L3, why: It costs money}
    """)
    reason = bench.judge("acme a && zenith b && zenith c").reason
    assert [reason.count(why) for why in ("It changes the cluster.", "It costs money.")] == [1, 1]


def test_a_hold_for_another_reason_still_names_an_untrusted_argument(under):
    bench = under("""
        rules:
          - {id: as-asked, tool: pay, when: '!("to" in untrusted)', level: L2}
          - {id: big, tool: pay, when: args.amount > 500, level: L3}
    """)
    pay = Call("pay", {"to": "eve", "amount": 900})
    assert "Its `to` came from untrusted" in bench.judge(pay, untrusted={"to"}).reason
    assert "untrusted" not in bench.judge(pay, untrusted={"amount"}).reason


@pytest.mark.parametrize(
    ("program", "hint"),
    [
        ("git push", "write `effect: git.push`, or `program: git` with"),
        ("acme deploy", r'write `program: acme` with `when: .* effect.argv\[1\] == "deploy"`'),
        ("git, hg", "Write several as a list"),
    ],
)
def test_a_program_with_a_subcommand_gets_a_hint_that_fits(program, hint):
    with pytest.raises(NightlatchError, match=hint):
        policy(f"rules: [{{id: a, program: '{program}', level: L3}}]")


def test_a_condition_that_fails_is_explained_once_and_prints_nothing_else(night):
    night.adopt("""rules: [{id: known, tool: shell, when: 'args.command.split(1) == []', level: L3}]""")
    checked = night.installed("check", "ls")
    assert "The condition of the rule `known` fails" in " ".join(checked.out.split())
    assert checked.err == ""


def test_a_hold_names_every_template_and_the_one_that_nearly_fits(night):
    night.adopt(
        "rules: [{id: mail, tool: mail, level: L2}]\ntemplates:\n"
        "- {id: late, tool: mail, argument: body, texts: ['We are late.']}\n"
        "- {id: ship, tool: mail, argument: body, texts: ['{order} is sent.'], fields: {order: 'A-[0-9]+'}}"
    )
    reason = night.gate.ask(night.call("mail", {"body": "B-1 is sent."})).verdict.reason
    assert "`late` or `ship` approves. In `ship`, `{order}` takes" in reason
