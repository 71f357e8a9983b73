from datetime import datetime
from decimal import Decimal

import pytest
from support.policies import NOW, brief, policy, shell, tool_effect

from nightlatch.model.calls import Call
from nightlatch.model.effects import Undo
from nightlatch.policy.channels import channels
from nightlatch.policy.facts import NO_FACTS
from nightlatch.policy.limits import charges, meters, over_limits

TOOLS = "rules: [{id: tools, tool: [refund, mail, sms], level: L2}]\n"
REFUNDS = (
    TOOLS + "limits: [{id: cap, tool: refund, sum: args.amount, per_call: 500, total: 1000, window: 1h}]"
)


def refund(amount, **fields):
    return Call("refund", {"amount": amount}, **fields)


def test_a_limit_caps_one_call_and_a_rolling_total_across_runs(under):
    bench = under(REFUNDS)
    assert brief(bench.judge(refund(500.01))) == ("hold", "L3", "cap")
    assert [bench.decision(refund(500, run=run)) for run in "ab"] == ["allow", "allow"]
    verdict = bench.judge(refund(1), now=NOW + 3599)
    assert (
        verdict.reason
        == "This call would bring the total to 1,001, over the 1,000 that `cap` allows in any 1 hour."
    )
    assert bench.decision(refund(500), now=NOW + 3601) == "allow"


def test_amounts_add_up_exactly(under):
    bench = under(TOOLS + "limits: [{id: cap, sum: args.amount, total: 0.3, window: run}]")
    assert [bench.decision(refund(n)) for n in (0.1, "0.10", Decimal("0.1"), 1e-9)] == ["allow"] * 3 + [
        "hold"
    ]


@pytest.mark.parametrize(
    "amount", [-500, "-500", float("nan"), float("-inf"), float("inf"), None, True, "1e2", [1]]
)
def test_an_odd_amount_is_held_and_frees_nothing_even_if_approved(under, amount):
    bench = under(REFUNDS)
    assert [bench.decision(refund(500)) for _ in range(2)] == ["allow", "allow"]
    assert "cannot count" in bench.judge(refund(amount), approved=True).reason
    assert bench.decision(refund(1)) == "hold"


@pytest.mark.parametrize("args", [{}, {"amount": 10**30}, {"amount": 10**400}, {"amount": 1e308}])
def test_a_missing_or_huge_amount_is_held(under, args):
    verdict = under(REFUNDS).judge(Call("refund", args))
    assert brief(verdict) == ("hold", "L3", "cap")
    assert len(verdict.reason) < 200
    assert all(len(objection) < 150 for objection in verdict.reason.split(". "))


def test_each_channel_has_its_own_quota(under):
    bench = under(
        TOOLS + "limits: [{id: cap, tool: [mail, sms], per: [tool, args.to], total: 1, window: day}]"
    )
    steps = [
        ("mail", "ann@x.test", "allow"),
        ("mail", "bob@x.test", "allow"),
        ("sms", "ann@x.test", "allow"),
        ("mail", " Ann@X.test", "hold"),
        ("mail", ["cy@x.test", "ann@x.test"], "hold"),
        ("mail", ["cy@x.test", "di@x.test"], "allow"),
        ("mail", "di@x.test", "hold"),
        ("mail", None, "hold"),
        ("refund", "ann@x.test", "allow"),
    ]
    assert [(tool, to, bench.decision(Call(tool, {"to": to}))) for tool, to, _ in steps] == steps
    assert not any("x.test" in key for key, _, _ in bench.records)


@pytest.mark.parametrize(
    ("window", "now", "start"),
    [
        ("day", "2026-06-10T23:59-04:00", "2026-06-10T00:00-04:00"),
        ("day", "2026-03-08T12:00-04:00", "2026-03-08T00:00-05:00"),
        ("day", "2026-11-01T23:30-05:00", "2026-11-01T00:00-04:00"),
        ("week", "2026-03-08T23:00-04:00", "2026-03-02T00:00-05:00"),
        ("week", "2026-03-09T00:00-04:00", "2026-03-09T00:00-04:00"),
    ],
)
def test_calendar_windows_follow_the_time_zone(window, now, start):
    loaded = policy(f"timezone: America/New_York\nlimits: [{{id: a, total: 1, window: {window}}}]")
    (meter,) = meters(refund(1), tool_effect(), loaded, datetime.fromisoformat(now).timestamp())
    assert meter.since == datetime.fromisoformat(start).timestamp()


@pytest.mark.parametrize(("own", "named"), [("", "Asia/Tokyo"), (", timezone: Europe/Oslo", "Europe/Oslo")])
def test_a_hold_says_whose_day_it_is(own, named):
    loaded = policy(f"timezone: Asia/Tokyo\nlimits: [{{id: a, total: 0, window: day{own}}}]")
    (objection,) = over_limits(charges(refund(1), tool_effect(), loaded), NO_FACTS)
    assert objection.reason.endswith(f"in a calendar day ({named}).")


def test_a_run_window_is_shared_with_subagents_only(under):
    bench = under(TOOLS + "limits: [{id: cap, total: 1, window: run}]")
    calls = [refund(1, run="a"), refund(1, run="a", subagent="child", agent="other"), refund(1, run="b")]
    assert [bench.decision(call) for call in calls] == ["allow", "hold", "allow"]


def test_a_limit_whose_condition_fails_applies(under):
    bench = under(TOOLS + "limits: [{id: cap, when: args.env == 'live', per_call: 0}]")
    calls = [Call("mail", args) for args in ({"env": "test"}, {"env": "live"}, {})]
    assert [bench.decision(call) for call in calls] == ["allow", "hold", "hold"]


def test_a_limit_on_a_program_counts_its_commands(under):
    bench = under("limits: [{id: cap, program: touch, total: 3, window: run}]")
    commands = ["touch a b; touch c", "ls", "touch d; touch e", "touch d"]
    assert [bench.decision(command) for command in commands] == ["allow", "allow", "hold", "allow"]


def test_nothing_is_metered_when_nothing_applies():
    assert meters(Call("mail", {}), tool_effect(), policy(REFUNDS), NOW) == ()


def test_the_call_budget_is_shared_with_subagents(under):
    bench = under("budget: {calls: 2}")
    assert [bench.decision(shell("ls", run="a", subagent=name)) for name in "xyz"] == [
        "allow",
        "allow",
        "deny",
    ]
    assert bench.decision(shell("ls", run="b")) == "allow"


@pytest.mark.parametrize(
    ("name", "within", "past"),
    [
        ("time", {"run_started": NOW - 3599}, {"run_started": NOW - 3600}),
        ("money", {"money": 4.99}, {"money": Decimal(5)}),
        ("tokens", {"tokens": 299_999}, {"tokens": 300_000}),
    ],
)
def test_budgets_apply_to_what_is_observed(under, name, within, past):
    bench = under("budget: {time: 1h, money: 5, tokens: 300000}")
    assert bench.decision("ls") == bench.decision("ls", **within) == "allow"
    assert brief(bench.judge("ls", **past)) == ("deny", "L0", f"budget.{name}")


@pytest.mark.parametrize(
    ("command", "trips_at"), [("touch a", 10), ("git status", 40), ("sleep 30; ls", 400)]
)
def test_the_breaker_is_patient_with_polling(under, command, trips_at):
    assert under().decision(command, repeats=trips_at - 1) == "allow"
    assert under().judge(command, repeats=trips_at).rule == "breaker.repeats"


def test_file_thresholds_for_a_call_and_a_run(under, workspace):
    for folder in ("a", "b", "node_modules"):
        (workspace / folder).mkdir()
        for number in range(3):
            (workspace / folder / f"{number}.txt").write_text("work")
    bench = under("thresholds: {files_per_call: 3, files_per_run: 5}")
    verdict = bench.judge("rm -r a; rm -r b")
    assert (brief(verdict), verdict.undoable) == (("hold", "L3", "threshold.files"), True)
    assert bench.decision("rm -r a node_modules") == "allow"
    assert brief(bench.judge("rm -r b")) == ("hold", "L3", "threshold.run")
    assert bench.decision(shell("rm -r b", run="next")) == "allow"


def test_many_items_or_one_critical_item_hold_a_tool(under):
    bench = under(TOOLS)
    assert bench.decision(refund(1), tool_effect(Undo.TOOL, count=100)) == "allow"
    assert bench.judge(refund(1), tool_effect(Undo.TOOL, count=101)).rule == "threshold.items"
    assert bench.judge(refund(1), tool_effect(Undo.TOOL, count=1, critical=True)).rule == "threshold.critical"


PER_RECIPIENT = TOOLS + "limits: [{id: cap, per: args.to, total: 1, window: day}]"


@pytest.mark.parametrize(
    "to",
    [
        "Ann <a@x.test>",
        '"Lee, Ann" <A@x.test>',
        "Lee, Ann <a@x.test>",
        "b@x.test, a@x.test",
        "b@x.test;a@x.test;",
        "b@x.test a@x.test",
        "a@x.test (Ann)",
        "mailto:a@x.test",
        ["Bob <b@x.test>", "Cy <c@x.test>, Ann <a@x.test>"],
    ],
)
def test_an_address_has_one_quota_however_it_is_written(under, to):
    bench = under(PER_RECIPIENT)
    assert bench.decision(Call("mail", {"to": "a@x.test"})) == "allow"
    assert 'the total for `args.to = "a@x.test"` to 2' in bench.judge(Call("mail", {"to": to})).reason.lower()


@pytest.mark.parametrize("to", ["Ann <a@x.test>", "git@x.test:a/b", "Acme, Inc", "Ask a@x.test, then wait"])
def test_other_values_keep_quotas_of_their_own(under, to):
    bench = under(PER_RECIPIENT)
    values = (to, to.replace("a@x.test>", "b@x.test>").replace("/b", "/c").replace(", ", ", and "))
    assert [bench.decision(Call("mail", {"to": value})) for value in values] == ["allow", "allow"]


@pytest.mark.parametrize(
    "to",
    [
        "+15550102, +15550101",
        "+15550102 +15550101 b@x.test",
        "(+1) 555/010\u20111",
        '"Lee, Ann" <b@x.test>; +1\xa0555 0101;',
        "Ann <tel:+15550101>, 911",
    ],
)
def test_so_has_a_phone_number(under, to):
    bench = under(PER_RECIPIENT)
    calls = ("+15550101", to, "+15550103", "a+15550101@x.test")
    assert [bench.decision(Call("mail", {"to": it})) for it in calls] == ["allow", "hold", "allow", "allow"]


@pytest.mark.parametrize(
    ("total", "args", "is_mixed"),
    [
        ("args.price * args.n", {"price": 9.5, "n": 2}, True),
        ("args.price * 1.2", {"price": 9}, True),
        ("2 * args.price", {"price": 9.5}, True),
        ("args.price * args.n", {"price": 9.5}, False),
        ("double(args.n) * 1.2 + double(args.n + 1) + args.absent", {"n": 2}, False),
        ("args.price / args.n", {"price": 9, "n": 0}, False),
        ("args.price * args.n", {"price": -9, "n": 2}, False),
    ],
)
def test_a_hold_says_when_arithmetic_mixed_its_numbers(under, total, args, is_mixed):
    for entry in (
        f"{TOOLS}limits: [{{id: cap, sum: {total}, per_call: 99}}]",
        f"rules: [{{id: few, tool: mail, level: L3, when: {total} < 0}}]",
    ):
        verdict = under(entry).judge(Call("mail", args))
        assert (verdict.decision, "double(...)" in verdict.reason) == ("hold", is_mixed)


def test_a_number_counts_once_towards_the_most_values_and_not_within_a_link(under):
    numbers = [f"+1 555-010-{n:04}" for n in range(600)]
    calls = (numbers, "https://x.test/+15550100001/a")
    bench = under(PER_RECIPIENT)
    assert [bench.decision(Call("mail", {"to": to})) for to in calls] == ["allow", "allow"]


def test_a_punctuated_number_still_counts_under_its_stored_key():
    assert channels("+1 555-0101").keys() == {"+1555-0101", "+15550101"}


def test_the_key_of_a_stored_total_stays_the_same():
    (meter,) = meters(Call("mail", {"to": "A@x.test "}), (), policy(PER_RECIPIENT), NOW)
    assert meter.key == "limit:cap:d8dfca82b08dab73553492b4"
