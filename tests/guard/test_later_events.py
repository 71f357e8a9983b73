"""What a card says, and an approval does, once things have moved on since the hold."""

import time

import pytest
from support.holds import held

from nightlatch import Guard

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


def test_such_an_approval_does_not_pass_the_next_windows_limit(night, over_last_hours_limit):
    refund, requests = over_last_hours_limit
    night.cli("approve", requests[0], "--yes")
    refund(95)
    assert held(refund, 20) == requests[0]


@pytest.mark.parametrize(("policy", "is_described"), [(REFUNDS % "L3", True), ("mode: enforce", False)])
def test_a_decided_card_does_not_deny_the_rule_that_held_it(night, policy, is_described):
    request = held(refund_under(night, policy), 5)
    night.cli("reject", request, "--reason", "No")
    assert ("no rule describes" in night.cli("show", request).out) is not is_described


def test_adopting_names_the_approvals_that_it_voids(night):
    refund = refund_under(night, REFUNDS % "L3")
    used, unused, waiting = (held(refund, amount) for amount in (1, 2, 3))
    for request in (used, unused):
        night.cli("approve", request, "--yes")
    refund(1)
    assert "policy has changed" not in night.cli("show", unused).out
    night.write({"nightlatch.yaml": night.read("nightlatch.yaml") + "\nbudget: {calls: 50}"})
    warning = night.cli("policy", "adopt", "--yes").err
    assert [request in warning for request in (used, unused, waiting)] == [False, True, False]
    assert "policy has changed" in night.cli("show", unused).out
    assert held(refund, 2) == unused


def test_the_card_of_a_vetoed_calls_repeat_says_that_approving_ends_the_veto(night):
    refund = refund_under(night, REFUNDS % "L2" + HOURLY)
    refund(5)
    night.cli("veto", night.report()["open_to_veto"][0]["id"], "--yes")
    cards = [night.cli("show", held(refund, amount)).out for amount in (5, 500)]
    assert ["ends your veto" in card for card in cards] == [True, False]
