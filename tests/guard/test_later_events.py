"""What a card says, and an approval does, once things have moved on since the hold."""

import time

import pytest
from support.holds import held

from nightlatch import Denied, Guard, Preview

REFUNDS = "rules: [{id: refunds, tool: refund, level: %s}]\n"
HOURLY = "limits: [{id: cap, tool: refund, sum: args.amount, total: 100, window: 1h}]"


def refund_under(night, policy):
    night.adopt(policy)
    return Guard(".", run="night").tool(lambda amount: amount, name="refund")


@pytest.fixture
def over_last_hours_limit(night, monkeypatch):
    refund = refund_under(night, REFUNDS % "L2" + HOURLY)
    refund(90)
    requests = [held(refund, amount) for amount in (20, 30)]
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 3601)
    return refund, requests


def test_a_limit_whose_window_has_passed_is_no_obstacle_to_approving(night, over_last_hours_limit):
    refund, requests = over_last_hours_limit
    assert [night.cli("approve", request, "--yes").code for request in requests] == [0, 0]
    assert (refund(20), refund(30), night.queue()) == (20, 30, [])


def test_the_card_says_that_the_reason_has_gone(night, over_last_hours_limit):
    card = " ".join(night.cli("show", over_last_hours_limit[1][0]).out.split())
    assert "Nothing holds it any more" in card
    assert "would bring the total to 110" in card
    assert "unless you say so" not in card


def test_such_an_approval_covers_the_limit_as_an_earlier_one_would(night, over_last_hours_limit):
    refund, requests = over_last_hours_limit
    night.cli("approve", requests[0], "--yes")
    refund(95)
    assert (refund(20), held(refund, 30)) == (20, requests[1])


@pytest.mark.parametrize(("policy", "is_described"), [(REFUNDS % "L3", True), ("mode: enforce", False)])
def test_a_decided_card_does_not_deny_the_rule_that_held_it(night, policy, is_described):
    request = held(refund_under(night, policy), 5)
    night.cli("reject", request, "--reason", "No")
    assert ("no rule describes" in night.cli("show", request).out) is not is_described


def test_adopting_puts_the_approvals_that_it_voids_back_in_the_queue(night):
    refund = refund_under(night, REFUNDS % "L3")
    used, voided, allowed = (held(refund, amount) for amount in (1, 200, 3))
    for request in (used, voided, allowed):
        night.cli("approve", request, "--yes")
    refund(1)
    small = "rules: [{id: small, tool: refund, when: args.amount < 5, level: L2}]"
    night.write({"nightlatch.yaml": f"version: 1\n{small}"})
    assert f"back in the queue: {voided}\n" in night.cli("policy", "adopt", "--yes").out
    assert night.queue() == [voided]
    assert [voided in news for news in Guard(".", run="next").news()] == [False]
    night.cli("show", voided)
    assert night.cli("approve", voided, "--yes").code == 0
    assert (refund(200), refund(3)) == (200, 3)


def test_the_card_of_an_approval_under_an_earlier_policy_says_so(night):
    request = held(refund_under(night, REFUNDS % "L3"), 5)
    night.cli("approve", request, "--yes")
    assert "policy has changed" not in night.cli("show", request).out
    night.adopt(REFUNDS % "L3" + HOURLY)
    assert "policy has changed" in night.cli("show", request).out


NOES = {
    "Rejected by": [("reject", "--reason", "Fraud")],
    "sent back as `refund(amount=1)`": [("edit", "--args", '{"amount": 1}')],
    "approved by mistake": [("approve", "--yes"), ("mistake", "--cause", "unclear-card", "--yes")],
}


@pytest.mark.parametrize("outcome", NOES)
def test_a_no_outlasts_its_run_and_the_reason_for_the_hold(night, over_last_hours_limit, outcome):
    request = over_last_hours_limit[1][0]
    for command, *options in NOES[outcome]:
        assert night.cli(command, request, *options).code == 0
    assert outcome in " ".join(night.cli("show", request).out.split())
    refund = Guard(".", run="next").tool(lambda amount: amount, name="refund")
    again = held(refund, 20)
    assert (held(refund, 20), refund(1)) == (again, 1)
    assert f"said no to this call, as request {request}" in " ".join(night.cli("show", again).out.split())
    night.cli("approve", again, "--yes")
    assert (refund(20), refund(20)) == (20, 20)


def test_another_runs_request_does_not_free_the_run_that_heard_the_no(night, over_last_hours_limit):
    refund, requests = over_last_hours_limit
    night.cli("reject", requests[0], "--reason", "Fraud")
    with pytest.raises(Denied, match="Fraud"):
        refund(20)
    again = held(Guard(".", run="next").tool(lambda amount: amount, name="refund"), 20)
    assert held(refund, 20) == again


def test_a_card_does_not_call_a_request_needless_while_a_skip_holds_it(night, monkeypatch):
    night.adopt(REFUNDS % "L2" + HOURLY)
    refund = Guard(".", run="night").tool(
        lambda amount, only=(): only, name="refund", preview=lambda amount: Preview(["a", "b"]), only="only"
    )
    refund(90)
    first, second, now = held(refund, 20), held(refund, 30), time.time
    night.cli("approve", first, "--skip", "a", "--yes")
    monkeypatch.setattr(time, "time", lambda: now() + 3601)
    assert "Nothing holds it" not in night.cli("show", second).out
    assert held(refund, 30) == second


def test_teaching_requeues_an_approval_whose_card_names_what_was_left_out(night):
    night.adopt(REFUNDS % "L3")
    refund = Guard(".", run="night").tool(
        lambda only=(): only, name="refund", preview=lambda: Preview(["a", "b"]), only="only"
    )
    night.cli("approve", request := held(refund), "--skip", "a", "--yes")
    assert request in night.cli("approve", night.hold("true || frobnicate"), "--yes", "--teach").out
    assert "stays out, unless you name it: a " in " ".join(night.cli("show", request).out.split())


def test_adopting_warns_first_and_requeues_nothing_that_is_now_forbidden(night):
    night.cli("approve", request := held(refund_under(night, REFUNDS % "L3"), 5), "--yes")
    night.write({"nightlatch.yaml": "version: 1\n" + REFUNDS % "forbidden"})
    assert request in night.cli("policy", "adopt").err
    assert (night.cli("policy", "adopt", "--yes").code, night.queue()) == (0, [])
    assert "does not run" in " ".join(night.cli("show", request).out.split())
    assert night.cli("mistake", request, "--cause", "wrong-level").code == 0


@pytest.mark.parametrize(("level", "is_requeued"), [("L2", False), ("L3", True)])
@pytest.mark.parametrize("switch", ["freeze", "stop"])
def test_a_switch_has_no_say_in_what_adopting_requeues(night, switch, level, is_requeued):
    night.cli("approve", request := held(refund_under(night, REFUNDS % "L3"), 5), "--yes")
    assert night.cli(switch).code == 0
    night.write({"nightlatch.yaml": "version: 1\n" + REFUNDS % level + HOURLY})
    assert night.cli("policy", "adopt", "--yes").code == 0
    assert night.queue() == [request] * is_requeued


def test_a_used_card_names_what_was_left_out(night):
    night.adopt(REFUNDS % "L3")
    refund = Guard(".", run="night").tool(
        lambda only=(): only, name="refund", preview=lambda: Preview(["a", "b"]), only="only"
    )
    night.cli("approve", request := held(refund), "--skip", "a", "--yes")
    assert refund() == ["b"]
    assert night.cli("show", request, "--json").json()["notes"] == ["Left out: a"]


def test_a_no_to_what_a_rule_holds_does_not_outlast_that_rule(night):
    night.cli("reject", held(refund_under(night, REFUNDS % "L3"), 5), "--reason", "Not yet")
    night.adopt(REFUNDS % "L2")
    assert Guard(".", run="next").tool(lambda amount: amount, name="refund")(5) == 5


def test_a_run_that_met_a_no_is_not_all_green(night):
    refund = refund_under(night, REFUNDS % "L2" + HOURLY)
    refund(1)
    assert night.report()["spot_check"]
    night.cli("reject", held(refund, 500), "--reason", "No")
    assert not night.report()["spot_check"]


@pytest.mark.parametrize("was_reviewed", [False, True])
def test_reviewed_names_the_expired_requests_that_it_takes_off(night, monkeypatch, was_reviewed):
    request, now = held(refund_under(night, REFUNDS % "L3"), 5), time.time
    if was_reviewed:
        assert request not in night.cli("reviewed").out
    monkeypatch.setattr(time, "time", lambda: now() + 2 * 86400)
    assert request in night.cli("reviewed").out
    assert night.report()["expired"] == []


def test_the_card_of_a_vetoed_calls_repeat_says_that_approving_ends_the_veto(night):
    refund = refund_under(night, REFUNDS % "L2" + HOURLY)
    refund(5)
    night.cli("veto", night.report()["open_to_veto"][0]["id"], "--yes")
    cards = [night.cli("show", held(refund, amount)).out for amount in (5, 500)]
    assert ["ends your veto" in card for card in cards] == [True, False]


def test_a_secret_at_the_end_of_a_long_reason_is_not_recorded_in_part(night, over_last_hours_limit):
    reason = f"{'x' * 180} ghp_{'a1B2' * 9}"
    night.cli("reject", over_last_hours_limit[1][0], "--reason", reason)
    night.cli("veto", night.report()["open_to_veto"][0]["id"], "--reason", reason, "--yes")
    assert [it["reason"] for it in night.events("caution.noted")] == [f"{'x' * 180} [redacted]"] * 2


def test_a_mistake_that_two_runs_had_a_part_in_is_told_once(night):
    night.cli("approve", request := held(refund_under(night, REFUNDS % "L3"), 5), "--yes")
    Guard(".", run="second").tool(lambda amount: amount, name="refund")(5)
    night.cli("mistake", request, "--cause", "wrong-level", "--yes")
    (told,) = Guard(".", run="third").news()
    assert "approved by mistake" in told and "`second` made the call" in told


@pytest.mark.parametrize(("money", "passed"), [(10, []), (12, ["money: 10"])])
def test_spending_past_the_budget_after_the_last_call_is_in_the_review(night, money, passed):
    refund_under(night, REFUNDS % "L2" + "budget: {money: 10, tokens: 500}")(1)
    Guard(".", run="night").report_usage(money=money, tokens=500)
    report = night.report()
    assert (report["runs"][0]["over_budget"], bool(report["spot_check"])) == (passed, not passed)
    for form in ((), ("--markdown",)):
        assert ("the budget" in night.cli("review", *form).out) is bool(passed)
