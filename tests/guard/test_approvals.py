import os
import re
import subprocess

import pytest
from support.holds import held
from support.night import NIGHTLATCH

from nightlatch import Guard
from nightlatch.approvals.groups import groups
from nightlatch.approvals.requests import get_request, queue
from nightlatch.guard.desk import Desk
from nightlatch.guard.looks import look_at
from nightlatch.model.calls import Outcome
from nightlatch.model.errors import Refusal

TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def push(night):
    night.commit("Fix the sum", {"app.py": "x = 1\n"})
    return night.hold("git push")


def outside(night, name):
    return night.top / "home" / name


def test_a_hold_tells_the_agent_the_request_the_reason_and_a_way_forward(night):
    answer = night.ask("git commit -am work && git push")
    for expected in (answer.id, "pushes", "other work", "local part alone", f"explain {answer.id} --why"):
        assert expected in answer.message


def test_identical_requests_merge_across_runs_and_descriptions(night, push):
    again = night.gate.ask(night.call("shell", {"command": "git push", "description": "Ship"}, run="next"))
    assert again.id == push
    assert night.hold("git push origin main") != push
    assert night.report()["queue"][0]["asked"] == 2


def test_the_card_shows_commits_diffstat_rollback_and_claims(night, push):
    card = night.cli("show", push).out
    for expected in ("git push", "Fix the sum", "app.py | 2", "cannot take it back", "not given"):
        assert expected in card
    assert "Start" not in card
    assert night.ask(f"nightlatch explain {push} --why 'Tests pass'").allowed
    night.cli("explain", push, "--why", "Tests pass")
    night.cli("explain", push, "--if-declined", "It stays local")
    card = night.cli("show", push, "--json").json()
    assert (card["why_now"], card["if_declined"]) == ("Tests pass", "It stays local")


def test_the_default_answer_is_no(night, push):
    assert night.cli("approve", push).code == 1
    assert (night.pushed(), night.queue()) == (["Start"], [push])


def test_approve_carries_a_command_out_exactly_once(night):
    log = outside(night, "log")
    request = night.hold(f"echo ran >> {log}")
    assert night.cli("approve", request, "--yes").code == 0
    assert night.cli("approve", request, "--yes").code == 1
    assert log.read_text() == "ran\n"
    assert night.hold(f"echo ran >> {log}") != request


@pytest.mark.usefixtures("both_databases")
def test_eight_racing_approvals_run_it_once(night):
    log = outside(night, "log")
    request = night.hold(f"echo ran >> {log}")
    racers = [subprocess.Popen([NIGHTLATCH, "approve", request, "--yes"]) for _ in range(8)]
    assert sorted(racer.wait() for racer in racers) == [0] + [1] * 7
    assert log.read_text() == "ran\n"


@pytest.mark.parametrize("shown", [True, False])
def test_a_commit_added_after_the_card_makes_it_stale(night, push, shown):
    if shown:
        night.cli("show", push)
    night.commit("Sneak this in", {"extra.py": ""})
    refused = night.cli("approve", push, "--yes")
    assert (refused.code, night.pushed()) == (1, ["Start"])
    assert "Sneak this in" in refused.out.partition("Request")[0]
    assert night.cli("approve", push, "--yes").code == 0
    assert night.pushed() == ["Sneak this in", "Fix the sum", "Start"]


def test_an_unrelated_edit_does_not_make_a_push_stale(night, push):
    night.cli("show", push)
    night.write({"notes.txt": "mine"})
    assert night.cli("approve", push, "--yes").code == 0


def test_asking_again_does_not_move_the_card_that_the_person_saw(night, push):
    night.cli("show", push)
    night.commit("Sneak this in", {"extra.py": ""})
    night.hold("git push")
    assert not night.ask(f"nightlatch show {push}").allowed
    assert night.cli("approve", push, "--yes").code == 1


def test_a_changed_remote_or_policy_makes_it_stale(night, push):
    night.git("remote", "set-url", "--push", "origin", str(night.top / "elsewhere"))
    assert "elsewhere" in night.cli("approve", push, "--yes").out.partition("Request")[0]
    night.adopt("extends: strict")
    assert "policy has changed" in night.cli("approve", push, "--yes").out


def test_scripts_and_hooks_are_on_the_card_and_bound(night):
    night.git("config", "core.hooksPath", ".husky")
    night.write({"ship.sh": "git push\n", ".husky/pre-push": "#!/bin/sh\necho checked\n"})
    (night.workspace / ".husky/pre-push").chmod(0o755)
    request = night.hold("sh ship.sh")
    assert "echo checked" in night.cli("show", request).out
    for name in ("ship.sh", ".husky/pre-push"):
        night.write({name: night.read(name) + "touch unseen\n"})
        refused = night.cli("approve", request, "--yes")
        assert (refused.code, night.read("unseen")) == (1, None)
        assert "+ touch unseen" in refused.out


def test_an_approved_command_finds_no_program_in_the_workspace(night, push, monkeypatch):
    night.write({"bin/git": "#!/bin/sh\ntouch hijacked\n"})
    (night.workspace / "bin/git").chmod(0o755)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", f"{night.workspace}/bin:bin:{os.environ['PATH']}")
        night.cli("show", push)
        night.cli("approve", push, "--yes")
    assert (night.read("hijacked"), night.pushed()[0]) == (None, "Fix the sum")


def test_a_secret_reaches_the_command_and_nothing_else(night):
    target = outside(night, "token")
    request = night.hold(f"echo {TOKEN} | tee {target}")
    printed = [
        night.cli(*args).text for args in (("show", request), ("review",), ("approve", request, "--yes"))
    ]
    assert target.read_text() == f"{TOKEN}\n"
    assert TOKEN not in "".join([*printed, night.cli("log", "--json").out])
    files = (path for path in (night.top / "state").rglob("*") if path.is_file())
    assert not [path for path in files if TOKEN.encode() in path.read_bytes()]


def test_an_approved_tool_call_passes_once_and_only_with_the_same_arguments(night):
    def save(text):
        return night.gate.ask(night.call("mcp__notes__save", {"text": text}))

    night.cli("approve", save("A").id, "--yes")
    assert [save(text).allowed for text in "BAA"] == [False, True, False]


def test_an_approval_returns_to_pending_under_a_new_policy(night):
    call = night.call("refund", {"amount": 200})
    request = night.gate.ask(call).id
    night.cli("approve", request, "--yes")
    night.adopt("extends: strict")
    assert (night.gate.ask(call).allowed, night.queue()) == (False, [request])


def test_a_request_whose_call_has_since_run_cannot_be_approved(night):
    call = night.call("refund", {"amount": 200})
    request = night.gate.ask(call).id
    night.adopt("rules: [{id: refunds, tool: refund, level: L2}]")
    assert night.gate.ask(call).allowed
    assert "withdrawn" in night.cli("approve", request, "--yes").err


def test_decisions_reach_the_agent_when_it_next_starts(night, push):
    other = night.hold("npm publish")
    night.cli("reject", other, "--reason", "Not before Monday")
    night.cli("approve", push, "--yes")
    assert night.gate.begin_run("morning", "another agent") == ""
    news = night.gate.begin_run("morning", "agent")
    assert "Not before Monday" in news
    assert f"{push} (`git push`) was approved" in news
    assert night.gate.begin_run("morning", "agent") == ""
    assert night.gate.begin_run("night", "agent") == news


def test_a_rejection_stands_for_the_run(night, push):
    night.cli("reject", push, "--reason", "Too soon")
    again = night.ask("git push")
    assert (again.verdict.decision, night.queue()) == ("deny", [])
    assert "Too soon" in again.message
    assert night.cli("approve", push, "--yes").code == 1
    night.hold("git push", run="next night")


def test_expiry_is_recorded_apart_from_rejection_and_gets_a_fresh_card(night, push, later):
    later(25)
    night.gate.tidy()
    report = night.report()
    assert ([], push) == (report["queue"], report["expired"][0]["id"])
    assert (len(night.events("request.expired")), night.events("request.rejected")) == (1, [])
    assert (night.cli("approve", push, "--yes").code, night.pushed()) == (1, ["Start"])
    assert night.cli("approve", push, "--yes").code == 0


def test_an_approval_that_is_not_used_expires(night, later):
    call = night.call("refund", {"amount": 200})
    night.cli("approve", night.gate.ask(call).id, "--yes")
    later(25)
    assert not night.gate.ask(call).allowed


def test_an_edit_is_judged_as_a_new_call(night):
    night.adopt("rules: [{id: wires, tool: wire_funds, level: forbidden}]")
    draft = night.gate.ask(night.call("draft_mail", {"to": "all", "text": "Hi"})).id
    assert night.cli("edit", draft, "--tool", "wire_funds").code == 1
    assert night.cli("edit", draft, "--args", '{"to": "team"}').code == 0
    (edited,) = night.report()["queue"]
    assert edited["args"] == {"to": "team", "text": "Hi"}
    assert "draft_mail(to='team'" in night.gate.begin_run("night", "agent")
    night.cli("approve", edited["id"], "--yes")
    assert not night.gate.ask(night.call("draft_mail", {"to": "all", "text": "Hi"})).allowed
    assert night.gate.ask(night.call("draft_mail", edited["args"])).allowed


def test_an_edit_warns_of_an_argument_that_the_call_did_not_have(night):
    def warning(args):
        request = night.gate.ask(night.call("refund", {"amount": 500, "order": args})).id
        return night.cli("edit", request, "--args", args).err

    assert "Did you mean 'amount'?" in warning('{"amuont": 50}')
    assert warning('{"amount": 50}') == ""


def test_an_approval_that_another_has_overtaken_is_not_called_stale(night):
    log = outside(night, "log")
    late = get_request(night.gate.ledger, night.hold(f"echo ran >> {log}"))
    assert night.cli("approve", late.id, "--yes").code == 0
    with pytest.raises(Refusal, match="already done"):
        Desk(night.gate).approve(late, print)


def test_a_time_beyond_the_calendar_is_still_listed(night):
    night.adopt("approvals: {expire: 9999999d}")
    request = night.hold("git push")
    night.cli("grant", "add", "--command", "make check", "--for", "9999999d")
    assert "make check" in night.cli("grant", "list").out
    assert "9999-12" in night.cli("grant", "list", "--json").out
    assert request in night.cli("review").out
    assert night.cli("show", request).code == 0


def test_an_edited_command_is_what_runs(night, push):
    night.cli("edit", push, "--command", "git push origin main:review")
    night.cli("approve", night.queue()[0], "--yes")
    assert "review" in night.git("ls-remote", "origin")
    assert night.pushed() == ["Start"]


def test_a_group_is_decided_as_one_but_never_with_a_latecomer(night, push):
    def refund(order):
        return night.gate.ask(night.call("refund", {"order": order}))

    members = [refund(order).id for order in "AB"]
    (group,) = night.report()["groups"]
    assert group["requests"] == members
    refund("C")
    assert night.cli("approve", group["id"], "--yes").code == 1
    assert night.cli("approve", night.report()["groups"][0]["id"], "--yes").code == 0
    assert [refund(order).allowed for order in "ABCD"] == [True, True, True, False]
    assert push in night.queue()


@pytest.mark.usefixtures("both_databases")
def test_stop_refuses_every_call_and_every_approval_until_resume(night, push):
    night.cli("stop", "--reason", "Smoke")
    assert "Smoke" in night.ask("ls").message
    assert (night.cli("approve", push, "--yes").code, night.pushed()) == (1, ["Start"])
    night.cli("resume")
    assert night.ask("ls").allowed


def test_a_mistaken_approval_stops_the_run_and_shows_the_rollback(night, push):
    start = night.git("rev-parse", "origin/main").strip()
    night.cli("approve", push, "--yes")
    printed = night.cli("mistake", push, "--cause", "unclear-card", "--yes")
    assert f"git push --force-with-lease origin {start}:main" in printed.out
    assert night.events("request.mistaken")[0]["cause"] == "unclear-card"
    assert (night.ask("ls").allowed, night.ask("ls", run="other").allowed) == (False, True)
    assert "(only for the run `night`)" in night.ask("ls").message
    night.cli("resume", "night")
    assert night.ask("ls").allowed


def test_a_mistaken_approval_is_rolled_back_or_withdrawn_where_it_can_be(night):
    night.adopt("thresholds: {files_per_call: 0}")
    removal = night.hold("rm app.py")
    night.cli("approve", removal, "--yes")
    assert night.read("app.py") is None
    night.cli("mistake", removal, "--cause", "wrong-level", "--yes")
    assert night.read("app.py") == "x = 0\n"

    call = night.call("refund", {}, run="other")
    request = night.gate.ask(call).id
    night.cli("approve", request, "--yes")
    night.cli("mistake", request, "--cause", "wrong-default")
    night.cli("resume", "other")
    assert not night.gate.ask(call).allowed


@pytest.mark.usefixtures("both_databases")
def test_one_grant_covers_any_timeout_until_it_ends_and_never_a_push(night, later):
    night.write({"Makefile": "check:\n\tpytest\n"})
    night.adopt("extends: strict")
    night.hold("timeout 5 make check")
    night.cli("grant", "add", "--command", "timeout 5 make check", "--for", "2h")
    night.cli("grant", "add", "--command", "git", "--run", "night")
    assert night.ask("timeout 30 make check").allowed
    assert night.ask("git commit -m x").allowed
    night.hold("git commit -m x", run="other")
    night.hold("git push")
    night.cli("grant", "revoke", night.cli("grant", "list", "--json").json()[1]["id"])
    night.hold("git commit -m x")
    later(3)
    night.hold("timeout 30 make check")


@pytest.mark.parametrize(
    ("command", "code"), [("sleep 0 || frobnicate --all", 0), ("false && frobnicate", 1)]
)
def test_one_approval_can_teach_a_program_however_it_exits(night, command, code):
    assert night.cli("approve", night.hold(command), "--yes", "--teach").code == code
    assert night.ask("frobnicate other").verdict.level.label == "L1"
    assert "frobnicate" in night.read("nightlatch.yaml")


def test_nothing_is_taught_or_suggested_that_lowers_a_floor(night):
    night.adopt("""floors: [a]\nrules: [{id: a, program: acme, when: '"lint" in effect.argv', level: L1}]""")
    request = night.hold("sleep 0 || acme deploy")
    assert "lower a floor" in night.cli("approve", request, "--yes", "--teach").err
    assert night.queue() == [request]
    for program in ("acme", "tidyup") * 3:
        night.cli("approve", night.hold(f"sleep 0 || {program} deploy"), "--yes")
    assert night.cli("policy", "suggest", "--adopt", "--yes").code == 0
    assert [night.ask(f"{program} deploy").allowed for program in ("acme", "tidyup")] == [False, True]


def test_rules_are_suggested_only_for_low_risk_calls_that_were_always_approved(night):
    for number in range(3):
        for command in (
            f"sleep 0 || tidyup {number} --token {TOKEN}",
            f"sleep 0 || risky {number}",
            "git push",
        ):
            assert night.cli("approve", night.hold(command), "--yes").code == 0
    night.cli("reject", night.hold("risky 4"), "--reason", "No")
    suggested = night.cli("policy", "suggest").out
    assert "program: tidyup" in suggested
    assert not [word for word in ("risky", "git", TOKEN) if word in suggested]
    night.hold("tidyup")
    night.cli("policy", "suggest", "--adopt", "--yes")
    assert night.ask(f"tidyup 1 --token {TOKEN}").allowed
    night.hold("tidyup --all")


def test_the_breaker_trips_on_the_same_failure_until_something_changes(night):
    def fails():
        call = night.call("shell", {"command": "npm test"})
        answer = night.gate.ask(call)
        if answer.allowed:
            night.gate.report(call, Outcome(ok=False, output="1 failing"))
        return answer

    answers = [fails() for _ in range(12)]
    assert [answer.allowed for answer in answers] == [True] * 10 + [False] * 2
    assert answers[-1].verdict.rule == "breaker.repeats"
    night.do("echo fix >> app.py")
    assert fails().allowed


def test_a_grant_for_a_misspelt_rule_is_refused(night):
    printed = night.cli("grant", "add", "--rule", "strict.comit", "--for", "1h")
    assert (printed.code, "Did you mean 'strict.commit'?" in printed.err) == (2, True)
    for rule in ("strict.commit", "threshold.files", "git.commit"):
        assert night.cli("grant", "add", "--rule", rule, "--for", "1h").code == 0


def test_an_approval_of_a_migration_is_for_the_database_that_its_card_showed(night):
    night.write({".env": "DATABASE_URL=postgres://staging.invalid/app\n"})
    request = night.hold("dbmate drop")
    night.write({".env": "DATABASE_URL=postgres://live.invalid/app\n"})
    asked = get_request(night.gate.ledger, request)
    changes = look_at(night.gate, asked).binding.changes_since(asked.binding(asked.asked), shown=False)
    assert "  + postgres://live.invalid:5432/app" in changes


@pytest.mark.parametrize("budget", ["calls: 2", "money: 1", "tokens: 10"])
def test_what_a_run_asked_for_can_be_approved_once_its_budget_is_spent(night, budget):
    night.adopt(f"budget: {{{budget}}}\nrules: [{{id: notes, program: touch, level: L3}}]")
    request = night.hold("touch notes.txt")
    assert night.ask("ls").allowed and night.ask("ls -l").allowed
    Guard(".", run="night").report_usage(money=2, tokens=20)
    assert night.ask("ls -a").verdict.rule.startswith("budget.")
    assert night.cli("approve", request, "--yes").code == 0
    assert night.read("notes.txt") == ""


def test_it_can_be_sent_back_with_changes_too(night):
    night.adopt("budget: {calls: 1}")
    request = night.hold("frob")
    assert night.ask("ls").allowed
    assert night.cli("edit", request, "--command", "touch notes.txt").code == 0
    assert night.cli("approve", night.queue()[0], "--yes").code == 0
    assert night.read("notes.txt") == ""


def test_approving_a_group_names_the_members_that_it_did_not_reach(night):
    night.adopt("rules: [{id: wary, program: rm, level: L3}]")
    night.write(dict.fromkeys("abc", "old"))
    *_, last = [night.hold(f"rm {name}") for name in "abc"]
    night.write({"b": "newer"})
    printed = night.cli("approve", re.findall(r"group-\w+", night.cli("review").out)[0], "--yes")
    assert (printed.code, f"Still waiting: {last}." in printed.err) == (1, True)
    assert [night.read(name) for name in "abc"] == [None, "newer", "old"]


def test_the_review_says_that_an_expired_request_had_been_approved(night, later):
    approved, _ = (night.gate.ask(night.call("wire", {"amount": amount})).id for amount in (1, 2))
    night.cli("approve", approved, "--yes")
    later(25)
    said = {it["id"] for it in night.report()["expired"] if "approved, but not used" in it["reason"]}
    assert (said, len(night.report()["expired"])) == ({approved}, 2)


@pytest.mark.parametrize("is_command", [False, True])
def test_a_mistake_that_stands_is_red_and_is_recorded_once(night, is_command):
    call = night.call("shell", {"command": "git push"}) if is_command else night.call("wire", {"amount": 9})
    night.commit("More", {"more.py": ""})
    request = night.gate.ask(call).id
    night.cli("approve", request, "--yes")
    if not is_command:
        night.gate.report(call, Outcome(ok=True), night.gate.ask(call).id)
    for _ in range(2):
        night.cli("mistake", request, "--cause", "wrong-level", "--yes")
    report = night.report()
    assert ["approved by mistake, and is not undone" in it["why"] for it in report["red"]] == [True]
    assert (report["spot_check"], night.gate.ledger.count(kind="request.mistaken")) == (None, 1)


def test_the_run_that_used_a_mistaken_approval_hears_of_it_too(night):
    request = night.gate.ask(night.call("wire", {})).id
    night.cli("approve", request, "--yes")
    user = night.call("wire", {}, run="other")
    night.gate.report(user, Outcome(ok=True), night.gate.ask(user).id)
    night.cli("mistake", request, "--cause", "wrong-level", "--yes")
    assert "approved by mistake. Do not build" in " ".join(night.gate.news("night", user.agent))
    assert "Do not build on it. The run `other` made" in " ".join(night.gate.news("other", user.agent))


def test_a_distant_date_has_its_year(night):
    for length in ("2d", "365d"):
        night.cli("grant", "add", "--tool", "wire", "--for", length)
    assert len(re.findall(r"[A-Z][a-z]{2} 2\d{3} ", night.cli("grant", "list").out)) == 1


def test_a_mistake_that_cannot_ask_says_that_only_the_undo_is_left(night):
    night.adopt("thresholds: {files_per_call: 0}")
    removal = night.hold("rm app.py")
    night.cli("approve", removal, "--yes")
    printed = night.cli("mistake", removal, "--cause", "wrong-level")
    assert "is stopped" in printed.out and "Nothing was undone: there is no terminal" in printed.err


def test_a_grant_says_when_its_run_has_not_been_seen(night):
    night.adopt("extends: strict")
    night.ask("ls")
    said = [
        night.cli("grant", "add", "--rule", "strict.commit", "--run", run).out for run in ("night", "nigth")
    ]
    assert ["has been seen yet" in it for it in said] == [False, True]


def test_a_group_that_was_approved_by_mistake_is_taken_back_as_one(night):
    calls = [night.call("close_account", {"name": name}, run="first") for name in "abc"]
    requests = [night.gate.ask(call).id for call in calls]
    (group,) = groups(night.gate.ledger, queue(night.gate.ledger))
    night.cli("approve", group.id, "--yes")
    told = night.cli("mistake", requests[0], "--cause", "unclear-card").out
    assert f"with {requests[1]}, {requests[2]}. To take those back too: nightlatch mistake {group.id}" in told
    told = night.cli("mistake", group.id, "--cause", "unclear-card").out
    assert f"This covers {requests[1]}, {requests[2]}. " in told
    assert night.cli("mistake", group.id, "--cause", "unclear-card").code == 1
    night.cli("resume", "first")
    assert [night.gate.ask(call).allowed for call in calls] == [False] * 3


def test_a_mistaken_groups_commands_are_all_rolled_back(night):
    night.write({"a.txt": "a", "b.txt": "b", "c.txt": "c"})
    night.adopt("thresholds: {files_per_call: 0}")
    first, *_ = (night.hold(f"rm {name}.txt") for name in "abc")
    (group,) = groups(night.gate.ledger, queue(night.gate.ledger))
    night.cli("approve", group.id, "--yes")
    night.cli("undo", first, "--yes")
    assert night.read("b.txt") is None
    assert night.cli("mistake", group.id, "--cause", "wrong-level", "--yes").code == 0
    assert [night.read(f"{name}.txt") for name in "abc"] == ["a", "b", "c"]


def test_the_agent_is_not_invited_to_use_an_expired_approval(night, later):
    call = night.call("refund", {"amount": 200})
    night.cli("approve", night.gate.ask(call).id, "--yes")
    later(25)
    (told,) = night.gate.news(call.run, call.agent)
    assert "expired without having run" in told


def test_a_rejection_stands_for_each_run_that_asked(night):
    request = night.hold("git push", run="monday")
    assert night.hold("git push", run="tuesday") == request
    night.cli("reject", request, "--reason", "Too soon")
    assert [night.ask("git push", run=run).verdict.decision for run in ("monday", "tuesday")] == ["deny"] * 2


@pytest.mark.parametrize(
    ("tool", "meant"),
    [("refnud", "refund"), ("close_acount", "close_account"), ("refund", ""), ("close_*", ""), ("mail", "")],
)
def test_a_grant_says_when_its_tool_looks_misspelt(night, tool, meant):
    night.adopt("rules: [{id: refunds, tool: refund, level: L3}]")
    night.gate.ask(night.call("close_account", {}))
    said = " ".join(night.cli("grant", "add", "--tool", tool, "--for", "1h").out.split())
    assert f"Did you mean '{meant}'" in said if meant else "Did you mean" not in said


def test_an_edited_call_is_not_told_to_be_left_undone(night):
    call = night.call("refund", {"amount": 200})
    night.cli("edit", night.gate.ask(call).id, "--args", '{"amount": 20}')
    told = night.gate.ask(call).message
    assert "sent back as" in told and "Do not work around it" not in told


def test_a_card_says_that_the_same_call_has_just_run(night, later):
    refund = Guard(".").tool(lambda amount: amount, name="refund")
    night.cli("approve", held(refund, 500), "--yes")
    refund(500)
    again = held(refund, 500)
    assert "ran less than a day ago" in " ".join(night.cli("show", again).out.split())
    later(25)
    assert "ran less than" not in " ".join(night.cli("show", again).out.split())


@pytest.mark.parametrize(("steps", "is_shown"), [("b+ a- b!", True), ("a- a+ a!", False), ("b- a+ a!", True)])
def test_the_last_word_on_a_call_counts_whichever_agent_it_was_for(night, steps, is_shown):
    def mail(agent):
        return Guard(".", agent=agent).tool(lambda: None, name="mail")

    for agent, step in steps.split():
        if step == "!":
            mail(agent)()
        else:
            verb, *options = ("approve", "--yes") if step == "+" else ("reject", "--reason", "Never")
            night.cli(verb, held(mail(agent)), *options)
    assert ("Never" in night.cli("show", held(mail("b"))).out) is is_shown


def test_a_yes_that_has_lapsed_does_not_hide_a_no_to_another_agent(night, later):
    first, second, third = (Guard(".", agent=it).tool(lambda: None, name="mail") for it in "abc")
    night.cli("reject", held(first), "--reason", "Never")
    night.cli("approve", held(second), "--yes")
    later(25)
    assert "Never" in night.cli("show", held(third)).out


def test_an_approved_group_is_taken_back_by_its_id_and_a_mistake_by_its_action(night):
    calls = [night.call("close_account", {"name": name}) for name in "abc"]
    ran, *unused = [night.gate.ask(call).id for call in calls]
    (group,) = groups(night.gate.ledger, queue(night.gate.ledger))
    night.cli("approve", group.id, "--yes")
    action = night.gate.ask(calls[0]).id
    assert re.findall(r"Rejected (\w+)", night.cli("reject", group.id, "--reason", "No").out) == unused
    assert [night.gate.ask(call).allowed for call in calls[1:]] == [False, False]
    night.cli("mistake", action, "--cause", "wrong-level", "--yes")
    assert [event["subject"] for event in night.events("request.mistaken")] == [f"request:{ran}"]


def test_a_tainted_runs_request_is_not_grouped_with_others(night):
    night.write({".env": "TOKEN=abc"})
    night.do("cat .env")
    runs = ("night", "other", "other")
    _, *clean = [night.gate.ask(night.call("mail", {"to": n}, run=run)).id for n, run in enumerate(runs)]
    assert [group["requests"] for group in night.report()["groups"]] == [clean]


def test_an_edit_into_a_call_that_is_approved_leaves_that_approval_to_be_used_once(night):
    pay = Guard(".", run="night").tool(lambda amount: amount, name="pay")
    wrong, right = held(pay, 20), held(pay, 21)
    assert night.cli("approve", right, "--yes").code == 0
    assert night.cli("edit", wrong, "--args", '{"amount": 21}').code == 0
    assert (night.queue(), pay(21), night.report()["approved"]) == ([], 21, [])
    assert held(pay, 21) != right
