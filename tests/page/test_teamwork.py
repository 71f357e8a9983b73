"""Reviewing on servers that have none of the project's files."""

from contextlib import closing

from support.tasks import FIX, wait_until
from support.team import Api

from nightlatch.approvals.previews import Declared, Preview
from nightlatch.model.people import acting_as
from nightlatch.undo.actions import carried_out_as


def test_a_call_from_another_machine_waits_for_the_right_two_and_runs_there(servers):
    night, machine = servers.night, servers.night.gate.ledger.chain.machine
    push = servers.push_for_two_dbas()
    servers.tokens["tester"] = servers.as_owner("team", "add", "tester").out.strip()
    for name, why in (("tester", "tester does not hold that role"), ("author", "author requested it")):
        card = servers.signed_in(name).card(push)
        refused = card.press("Approve")
        assert (refused.status, why in refused.text) == (409, True)
    for words in (f"asked on {machine}", "for author", f"runs on {machine}", "2 people with", "Nobody yet."):
        assert words in card.text

    dba = servers.signed_in("dba")
    for _ in ("once", "and the same person again"):
        card = dba.card(push).press("Approve")
        assert "Approvals still needed: 1." in card.text
        assert "still needs one person with the role dba" in card.text
        assert "<strong>dba</strong>" in card.html
    assert night.pushed() == ["Start"]
    assert f"It runs once, on {machine}." in servers.signed_in("oncall").card(push).press("Approve").text
    night.cli("collect")
    wait_until(lambda: night.events("request.finished"))
    assert night.pushed() == ["Add calc", "Start"]
    card = dba.card(push)
    assert "<strong>dba</strong>" in card.html and "<strong>oncall</strong>" in card.html
    regret = card.press("The card was unclear")
    (action,) = carried_out_as(night.gate.ledger, f"request:{push}")
    assert "The run is stopped" in regret.text and f"nightlatch undo {action}" in regret.text


def test_the_first_of_two_approvers_can_own_up_to_a_mistake(servers):
    push, dba = servers.push_for_two_dbas(), servers.signed_in("dba")
    assert "by mistake" not in dba.card(push).text
    dba.card(push).press("Approve")
    assert "The approval is withdrawn" in dba.card(push).press("The card was unclear").text
    assert servers.night.queue() == []


def test_what_takes_the_files_is_left_to_the_machine_that_has_them(servers):
    night, machine = servers.night, servers.night.gate.ledger.chain.machine
    with acting_as("lead"):
        night.adopt("rules: [{id: refunds, tool: refund, level: L2}]")
        run = night.run(night.task(FIX))[1]["run"]
    edit, push = night.do("rm app.py"), night.hold("git push origin main")
    refund = night.gate.ask(night.call("refund", {"amount": 5})).id
    dba = servers.signed_in("dba")

    seen, links = set(), {dba.home}
    while links:
        page = dba.open(link := links.pop())
        assert page.status == 200, (link, page.text)
        seen.add(link)
        links |= {found.partition("#")[0] for found in page.links} - seen
    assert {f"{dba.home}{path}" for path in (f"events/{edit}", f"run?run={run}", "ledger")} < seen

    how = dba.go(f"events/{edit}").press("How to undo…")
    assert f"Only {machine} has the files" in how.text and f"nightlatch undo {edit}" in how.text
    vetoed = dba.go(f"events/{refund}").press("Veto…").press("Veto without undoing", reason="Too soon.")
    assert f"run this on {machine}" in vetoed.text
    sent = dba.card(push).press("Send it back", edited="git push origin main:draft")
    assert "told to make your call instead" in sent.text
    news = " ".join(night.gate.news("night", "agent"))
    assert "Too soon." in news and "main:draft" in news

    assert "The fault is recorded" in dba.go("run", run="night").press("Record the fault", fault="No.").text
    fields = [*dba.go().form("Stop all").fields, ("expect", "hold"), ("why", "No."), ("reason", "No.")]
    for path in (f"add?origin={edit}", "accept?draft=any", "retire?name=any"):
        assert "which this server lacks" in dba.open(f"{dba.home}cases/{path}", fields).text
    assert night.events("case.added") == []

    sent = dba.go("run", run=run).press("Send it back", reason="Again.")
    assert f"Sent back. Its files are in {machine}:{night.workspace}" in sent.text
    assert "Nothing was started here" in sent.press("Carry on").text
    assert "not yet rolled back" in dba.go("run", run=run).press("Abort and roll back").text
    assert "Marked as reviewed" in dba.go().press("Mark as reviewed").text
    assert night.cli("undo", edit, "--yes").code == 0


def test_a_recovery_is_announced_in_the_readers_language(servers):
    servers.members.recover("dba")
    lead = servers.signed_in("lead")
    assert "将 dba 设为所有者" in lead.open(lead.home, Accept_Language="zh-CN").text


def test_a_card_shows_what_an_earlier_approver_left_out(servers):
    with acting_as("lead"):
        servers.night.adopt("rules: [{id: two, tool: purge, level: L3, approval: {people: 2}}]")
    declared = Declared(Preview(["logs", "archive"], critical=["archive"]), divisible=True)
    request = servers.night.gate.ask(servers.night.call("purge", {}), declared).id
    servers.signed_in("dba").card(request).press("Approve the ticked items")
    assert "Left out: archive." in servers.signed_in("lead").card(request).text


def test_a_call_that_came_through_the_api_is_to_be_undone_by_hand(servers):
    with acting_as("lead"):
        servers.night.adopt("rules: [{id: refunds, tool: refund, level: L2}]")
    question = {"tool": "refund", "args": {"amount": 5}}
    with closing(Api(f"http://127.0.0.1:{servers.ports[0]}", servers.tokens["ci-agent"])) as agent:
        refund = agent.post("/v1/verdicts", json=question).json()["id"]
    how = servers.signed_in("dba").go(f"events/{refund}").press("Veto…")
    for page in (how, how.press("Veto without undoing", reason="Too soon.")):
        assert "Undo it by hand" in page.text and "nightlatch undo" not in page.text


def test_a_group_tells_a_first_yes_from_an_approval(servers):
    night, first = servers.night, servers.push_for_two_dbas()
    second = night.hold("git push origin main:other")
    (group,) = night.report()["groups"]
    dba = servers.signed_in("dba")
    servers.signed_in("oncall").card(second).press("Approve")
    told = dba.card(group["id"]).press("Approve all 2").text
    assert f"{first}: It has not run." in told and f"{second}: Approved." in told


def test_a_group_that_stops_does_not_call_a_first_yes_an_approval(servers):
    night, first = servers.night, servers.push_for_two_dbas()
    second = night.hold("git push origin main:other")
    (group,) = night.report()["groups"]
    dba = servers.signed_in("dba")
    card = dba.card(group["id"])
    assert "by mistake" not in card.text
    told = card.press("Approve all 2", **{f"showing-{second}": "another"}).text
    assert "Approved before" not in told and f"Your approval of {first} is recorded." in told
    assert "The approval is withdrawn" in dba.card(group["id"]).press("The card was unclear").text
    assert night.queue() == [second]
