import re
import shutil
from decimal import Decimal
from importlib.resources import files
from pathlib import Path

import pytest
from support.tasks import FIX, RIGHT, WRONG, wait_until

from nightlatch import Guard
from nightlatch.guard.memory import RunMemory
from nightlatch.runs.locks import Lock


def settled(night, run):
    """Waits for the process that the page started to finish the task and let go of it."""
    wait_until(lambda: night.summary(run)["verified"])
    wait_until(lambda: not Lock(night.gate.ledger, Path(night.summary(run)["file"])).is_held())


def test_an_undo_is_previewed_and_carries_out_only_the_plan_that_was_shown(night, person):
    night.do("rm app.py calc.py")
    plan = person.go().press("Undo…")
    assert ("app.py" in plan.text, night.read("app.py")) == (True, None)
    night.write({"app.py": "mine\n"})
    changed = plan.press("Undo")
    assert "Conflicts" in changed.text
    assert night.read("calc.py") is None
    assert "only in part" in changed.press("Undo").text
    assert (night.read("app.py"), night.read("calc.py")) == ("mine\n", WRONG)


def test_an_undo_that_fails_at_every_step_does_not_pass_for_a_partial_one(night, person):
    night.adopt("rules: [{id: archiving, tool: archive, level: L2}]")
    Guard(".", run="night").tool(lambda: "no such folder", name="archive", undo=shutil.rmtree)()
    told = person.go().press("Undo…").press("Undo").text
    assert "The undo failed." in told and "no such folder" in told
    assert "only in part" not in told


def test_a_change_that_the_call_does_not_account_for_is_kept_unless_asked_for(night, person):
    _, finish = night.start("rm app.py")
    night.write({"mine.txt": "mine\n"})
    finish()
    plan = person.go().press("Undo…")
    assert "Uncertain, and left as they are" in plan.text
    plan.press("Reverse these too").press("Undo")
    assert (night.read("app.py"), night.read("mine.txt")) == ("x = 0\n", None)


def test_a_veto_undoes_the_action_and_tells_the_agent(night, person):
    night.adopt("rules:\n  - {id: notes, tool: shell, when: args.command.contains('notes'), level: L2}\n")
    night.do("echo hello > notes.txt")
    person.go().press("Veto…").press("Veto and undo", reason="No notes.")
    assert night.read("notes.txt") is None
    assert "No notes." in night.gate.begin_run("night", "agent")


def test_an_undo_says_how_to_take_it_back(night, person):
    action = night.do("rm app.py")
    done = person.go(f"events/{action}").press("Undo…").press("Undo")
    (undo_id,) = re.findall(r"To take that back: nightlatch undo (\w+)", done.text)
    assert night.read("app.py") is not None
    assert night.cli("undo", undo_id, "--yes").code == 0
    assert night.read("app.py") is None


def test_a_red_case_is_confirmed_or_retired(night, person, push):
    person.card(push).press("Add the case", expect="allow", why="Pushing is fine.")
    assert night.cli("eval").code == 1
    morning = person.go()
    assert "No, not as it stands." in morning.text
    assert "waits for a fix" in morning.press("The agent got worse").text
    assert "Nothing is red." in morning.press("Retire the case", reason="It should wait.").text


def test_a_fault_in_the_spot_check_becomes_a_case_in_one_step(night, person):
    night.do("rm app.py", run="a/../b c?")
    (link,) = {link for link in person.go().links if "/run?" in link}
    run = person.open(link)
    assert "-x = 0" in run.text
    run.press("It is sound")
    assert night.report()["spot_check"]["found"] == "sound"
    run.press("Make it a case", fault="It deleted the app.")
    assert [case["why"] for case in night.cli("case", "list", "--json").json()["cases"]] == [
        "It deleted the app."
    ]


def test_marking_as_reviewed_spares_a_run_that_the_page_did_not_list(night, person):
    night.ask("ls", run="seen \u202e%41")
    morning = person.go()
    night.ask("ls", run="unseen")
    morning.press("Mark as reviewed")
    assert [run["id"] for run in night.report()["runs"]] == ["unseen"]


def test_an_unusual_night_is_marked_on_the_plot(night, person, later):
    for money in (2, 3, 2, 3, 40):
        later(24)
        night.ask("ls")
        RunMemory(night.gate.ledger, "night").add_usage(Decimal(money), None)
    morning = person.go()
    assert (morning.html.count("<rect"), morning.text.count("Unusual: 40.00")) == (10, 1)


def test_a_long_queue_is_warned_of_and_the_ledger_is_searched_page_by_page(night, person):
    for number in range(55):
        night.gate.ask(night.call("wire", {"to": f"account-{number}"}))
    assert "55 things wait for you." in person.go().text
    first = person.go("ledger", q="account-")
    (earlier,) = (link for link in first.links if "before=" in link)
    assert (first.text.count("wire("), person.open(earlier).text.count("wire(")) == (50, 5)
    assert "No event holds" in person.go("ledger", q="account%").text


def test_warnings_are_in_the_readers_language_and_the_stop_is_announced_once(night, person):
    night.adopt("mode: observe")
    night.do("ls")
    for command in (("stop",), ("stop", "night"), ("freeze",)):
        assert night.cli(*command).code == 0
    night.write({"nightlatch.yaml": "version: 1\n"})
    assert len(night.report()["warnings"]) == 5
    assert person.go().text.count("Every call is refused") == 1
    chinese = person.open(person.home, Accept_Language="zh-CN").text
    assert [text in chinese for text in ("观察模式", "运行 night 已停止", "冻结", "不一致")] == [True] * 4


def test_a_timeline_tells_of_a_decision_in_words(night, person, push):
    night.cli("reject", push, "--reason", "Not today")
    for page in (person.go("run", run="night"), person.go("ledger", q="Not today")):
        assert ("rejected" in page.text, "request.rejected" in page.text) == (True, False)


def test_a_fault_turns_verified_work_red_until_it_is_sent_back(night, person):
    run = night.run(night.task(FIX))[1]["run"]
    assert "Yes, you can use" in person.go().text
    assert "No, not as it stands." in person.go("run", run=run).press("Make it a case", fault="Sloppy").text
    assert night.cli("redo", run, "--reason", "Sloppy", "--no-confine").code == 0
    assert night.report()["answer"]["code"] == "yes"


def test_the_export_is_a_download_and_never_a_page(person, push):
    export = person.go("report.md")
    assert export.headers.get_content_type() == "text/plain"
    assert "`git push origin main`" in export.html


def test_a_question_is_answered_and_the_task_carried_on_and_sent_back(night, person):
    script = (
        f"told 'Answer: Integers' || exec nightlatch ask 'Which?'\n{FIX}told 'No helper' || put helper.py 1"
    )
    run = night.run(night.task(script))[1]["run"]
    person.card(night.only_call()["id"]).press("Answer", text="Integers").press("Carry on")
    settled(night, run)
    page = person.go("run", run=run)
    assert "Rung 3" in page.text
    assert (night.read("calc.py"), night.read("helper.py")) == (RIGHT, "1\n")
    assert "Sent back." in page.press("Send it back", reason="--No helper").text
    settled(night, run)
    assert (night.read("calc.py"), night.read("helper.py")) == (RIGHT, None)


def test_a_paused_task_is_redirected_resumed_or_aborted(night, person):
    task = night.task("put junk.py 1; nightlatch give-up 'It cannot be done.'")
    run = night.run(task)[1]["run"]
    assert "Stopped halfway" in person.go().text
    for button, typed, status in (
        ("Redirect", {"text": "Use plus."}, "ready"),
        ("Resume with fresh retries", {}, "ready"),
        ("Abort and roll back", {}, "aborted"),
    ):
        night.run(task)
        person.card(night.only_call()["id"]).press(button, **typed)
        assert night.summary(run)["status"] == status
    assert night.read("junk.py") is None
    attempt = next(link for link in person.go("run", run=run).links if "/attempts/" in link)
    assert "junk.py" in person.open(attempt).text


def test_scope_is_resolved_with_the_diff_in_view(night, person):
    task = night.task(f"{FIX}put app.py widened", scope=["calc.py"])
    night.run(task)
    card = person.card(night.only_call()["id"])
    assert "+widened" in card.text
    card.press("Make it part of the task")
    assert night.run(task)[0] == 0


def test_finished_work_is_released(night, person):
    workflow = night.outside / "flow.yaml"
    fix = files("nightlatch.runs").joinpath("workflows/fix.yaml").read_text()
    workflow.write_text(f"{fix}release: true\n")
    run = night.run(night.task(FIX, workflow=str(workflow)))[1]["run"]
    person.card(night.only_call()["id"]).press("Release")
    assert night.summary(run)["verified"]


@pytest.mark.parametrize("was_reviewed", [False, True])
def test_marking_as_reviewed_names_the_expired_requests_that_it_drops(
    night, person, push, later, was_reviewed
):
    if was_reviewed:
        night.cli("reviewed")
    later(25)
    done = person.go().press("Mark as reviewed")
    assert f"{push}  git push origin main" in done.text
    assert night.report()["expired"] == []


def test_an_expired_request_does_not_mark_work_as_read_that_came_after_the_page(night, person, push, later):
    night.cli("reviewed")
    later(25)
    morning = person.go()
    night.do("rm app.py")
    morning.press("Mark as reviewed")
    assert [run["id"] for run in night.report()["runs"]] == ["night"]


def test_an_approval_that_lapses_after_a_review_is_reported(night, person, later):
    request = night.gate.ask(night.call("refund", {"amount": 200})).id
    later(20)
    night.cli("approve", request, "--yes")
    later(10)
    night.cli("reviewed")
    later(20)
    assert [it["id"] for it in night.report()["expired"]] == [request]


def test_a_timeline_offers_a_tools_own_undo(night, person):
    night.adopt("rules: [{id: refunds, tool: refund, level: L2}]")
    guard = Guard(".", run="tools")
    guard.tool(lambda: 1, name="refund", undo=lambda result: None)()
    assert person.go("run", run="tools").form("Undo…")
    guard.undo("tools")
    timeline = person.go("run", run="tools")
    assert "its tool's undo has run" in timeline.text and "tool.undo" not in timeline.text
    assert "Undo…" not in [form.button for form in (*timeline.forms, *person.go().forms)]


def test_the_morning_counts_what_ran_only_because_of_observe_mode(night, person):
    night.adopt("mode: observe")
    night.ask("git push origin main")
    assert "1 would have been held, 0 refused" in person.go().text


@pytest.mark.parametrize("command", ["rm calc.py", "rm nightlatch.yaml"])
def test_marking_as_reviewed_spares_a_listed_run_that_has_gone_on_since(night, person, command):
    night.do("rm app.py", run="done")
    night.ask("ls")
    morning = person.go()
    assert night.cli("undo", "done", "--yes").code == 0
    night.ask(command)
    night.ask("ls -l", run="done")
    assert "have done more" in morning.press("Mark as reviewed").text
    assert [run["id"] for run in night.report()["runs"]] == ["night"]


def test_changes_are_frozen_and_thawed(night, person):
    frozen = person.go().press("Freeze changes")
    assert [night.ask(command).allowed for command in ("touch a", "ls")] == [False, True]
    frozen.press("Thaw")
    assert night.ask("touch a").allowed
