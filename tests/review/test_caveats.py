"""Where the report must not sound better than the night was."""

from support.page import Visitor, serving


def test_an_action_without_an_undo_says_that_a_veto_cannot_take_it_back(night):
    night.adopt("rules: [{id: refunds, tool: refund, level: L2}]")
    night.ask("npm install left-pad")
    night.gate.ask(night.call("refund", {"amount": 5}))
    assert [it["undoable"] for it in night.report()["open_to_veto"]] == [True, False]
    with serving(night.gate) as keys:
        page = Visitor(keys.link).go().text
    for text in (night.cli("review").out, night.cli("review", "--markdown").out, page):
        assert " ".join(text.split()).count("a veto tells the agent, but cannot take it back") == 1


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
