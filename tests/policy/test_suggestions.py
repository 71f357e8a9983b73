import pytest
from ruamel.yaml import YAML
from support.holds import held
from support.policies import tool_effect

from nightlatch import Guard
from nightlatch.approvals.previews import Declared
from nightlatch.approvals.shapes import command_shape, condition, tool_shape
from nightlatch.model.calls import Call
from nightlatch.model.effects import Undo

TOKEN = "ghp_" + "a1B2" * 9


def approve_commands(night, *commands):
    for command in commands:
        assert night.cli("approve", night.hold(f"true || {command}"), "--yes").code == 0


def credit(night, **args):
    return night.gate.ask(night.call("credit", args), Declared(undo="shop:take_back"), tool_effect(Undo.TOOL))


def approve_credits(night, *amounts):
    for amount in amounts:
        assert night.cli("approve", credit(night, order=f"A-{amount}", amount=amount).id, "--yes").code == 0


def adopt_suggestions(night):
    printed = night.cli("policy", "suggest", "--adopt", "--yes")
    assert "is in force" in printed.out, printed.text
    return YAML(typ="safe").load(printed.out.partition("Their reach")[0])["rules"]


def test_a_suggested_program_is_kept_to_the_approved_subcommands(night):
    approve_commands(night, *(f"acme status --token={TOKEN}{n}" for n in range(3)), "acme purge")
    approve_commands(night, *(f"acme db show row-{n}" for n in range(3)))
    assert [rule["id"] for rule in adopt_suggestions(night)] == ["allow-acme", "allow-acme-2"]
    assert TOKEN not in night.read("nightlatch.yaml")
    for command in ("acme status --token=other", "acme db show row-9"):
        assert night.ask(command).allowed
    for command in (
        "acme",
        "acme delete-all --prod",
        "acme purge",
        "acme db drop row-1",
        "acme db show --all",
    ):
        night.hold(command)
    assert "No suggestions" in night.cli("policy", "suggest").out


def test_a_suggested_tool_is_kept_to_the_approved_amounts(night):
    approve_credits(night, 1, 3, 2.5)
    adopt_suggestions(night)
    amounts = (0.5, 3, 3.01, 1e6, -1, "1000")
    assert [amount for amount in amounts if credit(night, order="p", amount=amount).allowed] == [0.5, 3]
    assert not credit(night, order="p", amount=1, times=1000).allowed
    approve_credits(night, 10, 20, 30)
    adopt_suggestions(night)
    assert [credit(night, order="q", amount=amount).allowed for amount in (30, 31)] == [True, False]


@pytest.mark.parametrize("envs", [("qa", "eu-test-1", "qa"), ("dev", "qa", "test"), ("PR-123", "qa", "qa")])
def test_a_suggested_tool_is_kept_to_the_approved_choices_and_names_what_is_open(night, envs):
    for n, env in enumerate(envs):
        night.cli("approve", credit(night, env=env, note=f"row-{n}", adminPass="swordfish").id, "--yes")
    printed = night.cli("policy", "suggest", "--adopt", "--yes").out
    assert "admits any adminPass, note\n" in printed and "swordfish" not in night.read("nightlatch.yaml")
    allowed = [credit(night, env=env, note="x").allowed for env in (*envs[1:], "production")]
    assert allowed == [True, True, False]


@pytest.mark.parametrize("name", ["psk", "otp", "seed", "apiKey"])
def test_no_choice_spells_out_what_is_named_like_a_secret(name):
    assert "swordfish" not in condition([tool_shape({name: "swordfish"})] * 3)


def test_no_suggestion_gets_round_a_rule_about_untrusted_data(night):
    night.adopt("rules: [{id: a, tool: credit, when: args.amount < 1 && size(untrusted) == 0, level: L2}]")
    approve_credits(night, 1, 2, 3)
    assert "No suggestions" in night.cli("policy", "suggest").out


def test_a_suggestion_under_strict_is_kept_to_the_approved_goal(night):
    night.write({"Makefile": "check:\n\ttrue\nreformat:\n\ttrue\n"})
    night.adopt("extends: strict")
    approve_commands(night, *["make check"] * 3, *(f"git commit -m 'Fix {n}'" for n in range(3)))
    adopt_suggestions(night)
    commands = ("make check", "git commit -am x", "make reformat", "make check reformat")
    assert [night.ask(command).allowed for command in commands] == [True, True, False, False]


@pytest.mark.parametrize(
    ("approved", "alike", "unlike"),
    [
        ("acme deploy --dry-run", "acme deploy --dry-run", "acme deploy"),
        ("acme --env staging up", "acme --env staging up", "acme --env prod up"),
        ("acme up --env=staging", "acme up --env=staging", "acme up --env=prod"),
        ("acme scale 3", "acme scale 2", "acme scale 300"),
        ("acme scale --to=3", "acme scale --to=2", "acme scale --to=300"),
        ("acme job.py", "acme job.py", "acme other.py"),
        ("acme open --pin 1234", "acme open --pin 9999", "acme open --pin --all"),
    ],
)
def test_a_commands_shape_admits_only_its_like(under, approved, alike, unlike):
    when = condition([command_shape(approved.split())])
    bench = under(f"rules: [{{id: a, program: acme, level: L1, when: '{when}'}}]")
    assert [bench.decision(command) for command in (approved, alike, unlike)] == ["allow", "allow", "hold"]
    assert "1234" not in when


@pytest.mark.parametrize(
    "command", ["acme login swordfish", "acme up -p swordfish", "acme up -pSw0rdfish", "acme Zx81Qq"]
)
def test_no_shape_spells_out_what_may_be_a_secret(command):
    assert command_shape(command.split()) is None


def test_a_tools_shape_keeps_switches_and_amounts_in_text_and_leaves_identifiers_out(under):
    args = {"amount": "3.50", "force": False, "cap": None, "order_id": 77, "pin": 1234}
    when = condition([tool_shape(args)])
    bench = under(f"rules: [{{id: a, tool: t, level: L2, when: '{when}'}}]")
    changes = ({}, {"order_id": 78}, {"amount": "4"}, {"force": True}, {"cap": 5})
    decisions = [bench.decision(Call("t", args | change), tool_effect()) for change in changes]
    assert decisions == ["allow", "allow", "hold", "hold", "hold"]
    assert "1234" not in when
    assert tool_shape({"lines": [{"amount": 3}]}) is tool_shape({"to": 4111111111111111}) is None


def test_an_approval_that_was_undone_counts_against_a_suggestion(night):
    night.adopt("mode: enforce")
    guard = Guard(".", run="night")
    refund = guard.tool(lambda amount: None, name="refund", undo=lambda result, amount: None)
    for amount in (5, 10, 5000):
        night.cli("approve", request := held(refund, amount), "--yes")
        refund(amount)
    assert "5000" in night.cli("policy", "suggest").out
    guard.undo(request)
    assert "No suggestions" in night.cli("policy", "suggest").out


def test_a_suggested_tool_needs_its_undo(night):
    approve_credits(night, 1, 2, 3)
    adopt_suggestions(night)
    assert credit(night, order="p", amount=1).allowed
    assert not night.gate.ask(night.call("credit", {"order": "p", "amount": 1})).allowed


class Shop:
    def __init__(self, env):
        self.env = env

    def refund(self, amount):
        return amount


def refund_at(guard, env):
    return guard.tool(Shop(env).refund, undo=lambda result, amount: None)


def test_a_suggestion_says_where_it_is_wider_than_what_was_approved(night):
    night.adopt("rules: [{id: small, tool: refund, when: args.amount == 1, level: L2}]")
    for amount in (10, 20, 30):
        night.cli("approve", held(refund_at(Guard("."), "staging"), amount), "--yes")
    printed = night.cli("policy", "suggest").out
    assert "every set-up of the tool, not only" in printed and "staging" in printed
    assert "your rule `small`: args.amount == 1" in printed


@pytest.mark.parametrize("how", ["veto", "undo"])
def test_taking_back_a_call_that_needed_no_approval_rules_its_tool_out(night, how):
    night.adopt("rules: [{id: small, tool: refund, when: args.amount == 1, level: L2}]")
    refund = refund_at(guard := Guard("."), "staging")
    for amount in (10, 20, 30):
        night.cli("approve", held(refund, amount), "--yes")
    refund(1)
    assert "allow-refund" in night.cli("policy", "suggest").out
    action = night.events("call")[-1]["id"]
    if how == "undo":
        guard.undo(action)
    else:  # whose undo fails, since it is a lambda of this process
        night.cli("veto", action, "--yes")
    assert "No suggestions" in night.cli("policy", "suggest").out
