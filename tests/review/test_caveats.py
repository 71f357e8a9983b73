"""Where the report must not sound better than the night was."""

import time

import pytest
from support.holds import held
from support.page import Visitor, serving

from nightlatch import Denied, Guard
from nightlatch.model.events import timestamp


def test_an_action_without_an_undo_says_that_a_veto_cannot_take_it_back(night):
    night.adopt("rules: [{id: refunds, tool: refund, level: L2}]")
    night.ask("npm install left-pad")
    night.gate.ask(night.call("refund", {"amount": 5}))
    assert [it["undoable"] for it in night.report()["open_to_veto"]] == [True, False]
    with serving(night.gate) as keys:
        page = Visitor(keys.link).go().text
    for text in (night.cli("review").out, night.cli("review", "--markdown").out, page):
        assert " ".join(text.split()).count("a veto tells the agent, but takes back only files") == 1


def test_an_action_that_failed_is_not_offered_for_a_veto_as_if_it_had_worked(night):
    night.adopt("rules: [{id: all, tool: shell, level: L2}]")
    night.do("touch a")
    night.do("touch b; false")
    assert [it["failed"] for it in night.report()["open_to_veto"]] == [False, True]
    assert night.cli("review", "--markdown").out.count("**failed; until") == 1


def test_an_observed_run_is_green_only_if_nothing_would_have_been_stopped(night, monkeypatch):
    monkeypatch.setattr("nightlatch.review.report.MOST_ACTIONS", 1)
    night.adopt("mode: observe\nagents: {agent: {tools: [shell]}}")
    night.ask("git push")
    night.gate.ask(night.call("wire", {}))
    night.do("touch a")
    report = night.report()
    assert report["spot_check"] is None
    assert "1 would have been held, 1 would have been refused" in report["answer"]["text"]
    assert "a freeze and the stop button" in report["warnings"][0]
    night.do("ls", run="calm")
    assert night.report()["spot_check"]["run"] == "calm"


def test_a_veto_that_takes_nothing_back_stays_in_sight(night):
    night.adopt("rules: [{id: mail, tool: send, level: L2}]")
    guard = Guard(".", run="night")
    guard.tool(lambda to: None, name="send")("ann")
    (action,) = night.report()["open_to_veto"]
    for _ in range(2):
        assert "the agent is told" in night.cli("veto", action["id"], "--yes").out
    assert len(guard.news()) == 1
    report = night.report()
    assert (report["answer"]["code"], report["open_to_veto"], report["spot_check"]) == ("no", [], None)
    assert "vetoed" in night.cli("show", action["id"]).out
    with serving(night.gate) as keys:
        assert "was vetoed, and is not undone" in Visitor(keys.link).go().text
    night.cli("reviewed")
    assert night.report()["red"] == []


def test_an_approved_call_stays_on_the_report_until_it_has_run(night, later):
    refund = Guard(".", run="night").tool(lambda amount: amount, name="refund")
    made, taken_back, lapsed = (held(refund, amount) for amount in (1, 2, 3))
    later(5)
    for request in (made, taken_back, lapsed):
        night.cli("approve", request, "--yes")
    night.cli("reviewed")
    refund(1)
    later(20)
    report = night.report()
    assert [it["id"] for it in report["approved"]] == [taken_back, lapsed]
    assert report["approved"][0]["expires"] > timestamp(time.time())
    assert "2 approved and yet to run" in report["answer"]["text"]
    with serving(night.gate) as keys:
        person = Visitor(keys.link)
        for text in (night.cli("review").out, night.cli("review", "--markdown").out, person.go().text):
            assert text.count("when the agent makes it again") == 2
        person.card(taken_back).press("Take the approval back", reason="Not after all")
    with pytest.raises(Denied, match="Not after all"):
        refund(2)
    later(5)
    report = night.report()
    assert (report["approved"], [it["id"] for it in report["expired"]]) == ([], [lapsed])


def test_it_does_not_promise_a_call_that_a_new_policy_refuses(night):
    night.cli("approve", held(Guard(".", run="night").tool(lambda: None, name="wire")), "--yes")
    night.adopt("irreversible: deny")
    assert night.report()["approved"][0]["reason"].startswith("The policy has changed since its approval")
