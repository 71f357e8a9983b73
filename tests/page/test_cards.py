import json
import re
from types import SimpleNamespace

import pytest
from support.holds import held

from nightlatch import Guard, Preview
from nightlatch.server.page.diffs import diff_lines


def test_a_card_shows_the_commits_and_their_diff_before_a_button_that_works_once(night, person, push):
    card = person.card(push)
    order = [card.html.index(text) for text in ("Add calc", "return a - b", ">Reject<", ">Approve<")]
    assert order == sorted(order)
    assert "carried out" in card.press("Approve").text
    assert night.pushed() == ["Add calc", "Start"]
    assert "already done" in card.press("Approve").text
    assert len(night.events("request.approved")) == 1


@pytest.mark.parametrize("shown_again_in", ["nothing", "another tab", "the terminal"])
def test_an_older_form_never_approves_a_newer_state(night, person, push, shown_again_in):
    older = person.card(push)
    night.commit("Slipped in", {"more.py": "1\n"})
    if shown_again_in == "another tab":
        person.card(push)
    elif shown_again_in == "the terminal":
        night.cli("show", push)
    for _ in range(2):
        fresh = older.press("Approve")
        assert (fresh.status, night.pushed()) == (409, ["Start"])
        assert "Commits for origin: changed" in fresh.text
    fresh.press("Approve")
    assert night.pushed()[0] == "Slipped in"


def test_a_form_is_good_for_its_own_request_alone(night, person, push):
    other = night.hold("git push origin main:other")
    card = person.card(push)
    for showing in ("", dict(person.card(other).form("Approve").fields)[f"showing-{other}"]):
        assert card.press("Approve", **{f"showing-{push}": showing}).status == 409
    assert night.pushed() == ["Start"]


def test_live_updates_do_not_count_as_showing_a_card(night, person, push):
    person.go()
    assert "no longer waiting" not in person.go(f"requests/{push}/state").text
    assert night.events("request.shown") == []
    night.cli("reject", push, "--reason", "No.")
    assert "no longer waiting" in person.go(f"requests/{push}/state").text


def test_opening_an_expired_card_does_not_renew_it(night, person, push, later):
    older = person.card(push)
    later(25)
    card = person.card(push)
    assert night.queue() == []
    assert "Approve" not in [form.button for form in card.forms]
    assert card.press("Give it a fresh card").form("Approve")
    assert night.queue() == [push]
    later(25)
    assert (older.press("Approve").status, night.pushed()) == (409, ["Start"])


def test_a_rejection_reaches_the_agent_and_offers_a_case(night, person, push):
    morning = person.card(push).press("Reject", reason="周五不发布")
    assert "周五不发布" in night.gate.begin_run("night", "agent")
    assert "Added nightlatch-evals/cases/" in morning.press("Make it a case").text
    assert night.cli("eval").code == 0


def test_similar_requests_are_decided_together(night, person, push):
    night.hold("git push origin main:other")
    morning = person.go()
    assert "2 of these are like git push origin main" in morning.text
    (link,) = (link for link in morning.links if "/group-" in link)
    person.open(link).press("Reject", reason="No.")
    assert night.queue() == []


def test_requests_that_read_the_same_show_where_each_would_act(night, person):
    def wiper(env):
        return Guard(".").tool(lambda: env, name="wipe")

    for env in ("staging", "production"):
        held(wiper(env))
    assert re.findall(r"env: \w+", person.go().text) == ["env: staging", "env: production"]


def test_approving_a_group_ends_at_a_member_that_an_earlier_one_made_stale(night, person, push):
    second = night.hold("git push origin main:other")
    fresh = person.card(night.report()["groups"][0]["id"]).press("Approve all 2")
    assert f"Approved before this one: {push}." in fresh.text
    assert (night.pushed()[0], night.queue()) == ("Add calc", [second])


def test_an_edited_command_is_a_new_request_with_plain_line_ends(night, person, push):
    card = person.card(push)
    refused = card.press("Judge the edited call", edited="nightlatch resume")
    assert (refused.status, night.queue()) == (409, [push])
    assert ">nightlatch resume</textarea>" in refused.html
    card.press("Judge the edited call", edited="git status\r\ngit push origin main:draft\r\n")
    (request,) = night.report()["queue"]
    assert request["args"] == {"command": "git status\ngit push origin main:draft"}


@pytest.mark.parametrize(("name", "is_new"), [("amount", False), ("amuont", True)])
def test_an_edit_that_adds_an_argument_says_so(night, person, name, is_new):
    refund = Guard(".").tool(name="refund")(lambda amount: None)
    done = person.card(held(refund, 900)).press("Judge the edited call", edited=json.dumps({name: 90}))
    assert "This is the edited call" in done.text
    assert (f"had no argument '{name}'" in done.text) is is_new


def test_editing_one_argument_keeps_the_secret_in_another(night, person):
    token, sent = "ghp_" + "a1B2" * 9, []

    @Guard(".", run="tools").tool
    def refund(amount: int, token: str):
        sent.append((amount, token))

    card = person.card(held(refund, 900, token))
    assert token not in card.html
    for text in ("{", "[]", '{"amount": NaN}', "[" * 100_000):
        assert "cannot be read" in card.press("Judge the edited call", edited=text).text
        assert night.cli("edit", night.queue()[0], "--args", text).code == 2
    edited = json.dumps(night.report()["queue"][0]["args"] | {"amount": 90})
    card.press("Judge the edited call", edited=edited).press("Approve")
    refund(90, token)
    assert sent == [(90, token)]


def test_a_partial_approval_leaves_out_critical_items_unless_they_are_ticked(night, person):
    night.adopt("rules:\n  - {id: purge, tool: purge, level: L2}\n")
    purged = []

    @Guard(".", run="tools").tool(preview=lambda: Preview(["old", "odd\u202e"], ["archive"]), only="names")
    def purge(*, names):
        purged.extend(names)

    card = person.card(held(purge))
    assert "No item is ticked" in card.press("Approve the ticked items", item=[]).text
    assert card.form("Approve every item")
    assert "Left out: archive" in card.press("Approve the ticked items").text
    (night.workspace / "nightlatch.yaml").write_text(
        "version: 1\nrules: [{id: purge, tool: purge, level: L3}]"
    )
    night.cli("policy", "adopt", "--yes")
    person.card(held(purge)).press("Approve all but those left out")
    purge()
    assert purged == ["old", "odd\u202e"]


def test_a_veto_with_nothing_to_undo_says_that_it_is_recorded(night, person):
    night.adopt("rules: [{id: mails, tool: mail, level: L2}]")
    Guard(".", run="tools").tool(lambda: None, name="mail")()
    done = person.go().press("Veto…").press("Veto without undoing", reason="No.")
    assert "Vetoed, and the agent is told." in done.text and "Nothing was undone." in done.text


def test_owning_up_to_a_mistake_stops_the_run_and_says_what_is_beyond_undoing(night, person, push):
    person.card(push).press("Approve")
    assert "--force-with-lease" in person.card(push).press("The card was unclear").text
    assert not night.ask("ls").allowed
    person.go().press("Resume this run")
    assert night.ask("ls").allowed


def test_a_files_content_cannot_pass_for_a_heading_in_its_diff():
    diff = "--- a/x\n+++ b/x\n@@ -1 +1,2 @@\n--- a/y\n+++ b/y\n+more\n"
    diff += "--- a/z\n+++ /dev/null\n@@ -1 +0,0 @@\n-z\n"
    assert [line for line in diff_lines(diff) if line[0] != "hunk"] == [
        ("file", "x"),
        ("removed", "--- a/y"),
        ("added", "+++ b/y"),
        ("added", "+more"),
        ("file", "z"),
        ("removed", "-z"),
    ]


def test_a_group_and_a_card_say_what_the_calls_come_to_together(night, person):
    night.adopt("limits: [{id: daily, tool: refund, sum: args.amount, total: 100, window: day}]")
    refund = Guard(".").tool(lambda amount: amount, name="refund")
    first, second = held(refund, 60), held(refund, 70)
    (group,) = night.report()["groups"]
    assert "Together, 2 of these calls would bring the total to 130" in person.card(group["id"]).text
    person.card(first).press("Approve")
    assert "1 approved call yet to run, this call would bring the total to 130" in person.card(second).text


def test_an_edit_that_drops_an_argument_says_how_to_make_its_approval_fit(night, person):
    sent = []

    @Guard(".", run="tools").tool
    def mail(to, cc=None):
        sent.append((to, cc))

    card = person.card(held(mail, "a", cc="all"))
    done = card.press("Judge the edited call", edited='{"to": "a"}')
    assert "If 'cc' has a default, give that" in done.text
    done.press("Judge the edited call", edited='{"to": "a", "cc": null}').press("Approve")
    mail("a")
    assert sent == [("a", None)]


def test_a_card_keeps_the_reason_for_its_hold_during_a_freeze(night, person):
    night.adopt("limits: [{id: each, tool: refund, sum: args.amount, per_call: 100}]")
    request = held(Guard(".").tool(lambda amount: amount, name="refund"), 900)
    assert "It was held for this" not in person.card(request).text
    night.cli("freeze")
    assert re.search(r"It was held for this: .*100", person.card(request).text)


def test_a_group_that_was_approved_by_mistake_is_taken_back_as_one(night, person):
    night.adopt("thresholds: {files_per_call: 0}")
    night.write({name: name for name in "abc"})
    remove = Guard(".", run="tools").tool(lambda name: (night.workspace / name).unlink(), name="remove")
    first, _, unused = (held(remove, name) for name in "abc")
    (group,) = night.report()["groups"]
    assert "Requests answered: 3." in person.card(group["id"]).press("Approve all 3").text
    remove("a")
    remove("b")
    used = next(
        it["id"] for it in night.events("call") if it["verdict"] == "allow" and it["request"] == first
    )
    (to_card,) = (link for link in person.go(f"events/{used}").links if link.endswith(f"/requests/{first}"))
    (to_group,) = (link for link in person.open(to_card).links if "/group-" in link)
    plan = person.open(to_group).press("The card was unclear")
    assert f"{unused} had not run yet" in plan.text
    plan.press("Undo")
    night.cli("resume", "tools")
    held(remove, "c")
    assert [night.read(name) for name in "abc"] == ["a", "b", "c"]


def test_a_group_can_be_approved_without_its_critical_items(night, person):
    night.adopt("rules: [{id: purge, tool: purge, level: L2}]")
    purged, old = [], {"logs": ["old"], "mail": ["spam"], "deeds": []}

    @Guard(".", run="tools").tool(preview=lambda shelf: Preview(old[shelf], [f"{shelf}.zip"]), only="names")
    def purge(shelf, *, names):
        purged.extend(names)

    *_, deeds = (held(purge, shelf) for shelf in old)
    (group,) = night.report()["groups"]
    done = person.card(group["id"]).press("Approve all but the critical items")
    assert f"{deeds} still waits" in done.text
    purge("logs")
    purge("mail")
    assert (purged, night.queue()) == (["old", "spam"], [deeds])


@pytest.fixture
def shelf(night):
    night.adopt("rules: [{id: purge, tool: purge, level: L3}]")
    shelf = SimpleNamespace(old=["a", "b"], purged=[])

    @Guard(".", run="tools").tool(preview=lambda kind="": Preview(shelf.old), only="names")
    def purge(kind="", *, names):
        shelf.purged.extend(names)

    shelf.purge = purge
    return shelf


def test_a_fresh_card_leaves_unticked_what_was_unticked(person, shelf):
    card = person.card(held(shelf.purge))
    shelf.old.insert(0, "new")
    held(shelf.purge)
    card.press("Approve the ticked items", item="0").press("Approve the ticked items")
    shelf.purge()
    assert shelf.purged == ["new", "a"]


def test_a_card_from_before_another_approval_is_stale(night, person, shelf):
    def approve_and_requeue(*options):
        night.cli("show", request)
        assert night.cli("approve", request, "--yes", *options).code == 0
        shelf.old.append("passing")
        held(shelf.purge)
        shelf.old.pop()
        held(shelf.purge)

    request = held(shelf.purge)
    approve_and_requeue("--skip", "b")
    card = person.card(request)
    approve_and_requeue("--only", "a", "--only", "b")
    assert card.press("Approve all but those left out").status == 409
    assert night.queue() == [request]


def test_an_approved_card_keeps_its_items_and_learns_that_it_was_used(person, shelf):
    request = held(shelf.purge)
    person.card(request).press("Approve every item")
    card = person.card(request)
    assert "2 in all" in card.text and f"/requests/{request}/use" in card.html
    assert "has been used" not in person.go(f"requests/{request}/use").text
    shelf.purge()
    assert "has been used" in person.go(f"requests/{request}/use").text
    assert card.press("Take the approval back").form("The card was unclear")


def test_a_group_that_stops_names_what_still_waits(night, person, shelf):
    first, _, last = (held(shelf.purge, kind) for kind in "xyz")
    card = person.card(night.report()["groups"][0]["id"])
    shelf.old.append("new")
    held(shelf.purge, "y")
    told = card.press("Approve all 3").text
    assert f"Approved before this one: {first}." in told and f"Still waiting: {last}." in told


@pytest.mark.parametrize(
    ("text", "why"), [('{"a": 1, "a": 2}', "given twice"), ('{"a": 1e999}', "not a number")]
)
def test_an_ambiguous_edit_is_refused(night, person, shelf, text, why):
    request = held(shelf.purge)
    assert why in person.card(request).press("Judge the edited call", edited=text).text
    assert night.queue() == [request]


def test_a_refused_approval_leaves_unticked_what_was_unticked(night, person, shelf):
    card = person.card(held(shelf.purge))
    night.cli("stop")
    refused = card.press("Approve the ticked items", item="1")
    assert [it for it in refused.form("Approve the ticked items").fields if it[0] == "item"] == [
        ("item", "1")
    ]
