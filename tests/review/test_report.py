from datetime import datetime, timedelta

import pytest
from markdown_it import MarkdownIt
from support.tasks import FIX, Project

from nightlatch import Guard
from nightlatch.review import report as reports
from nightlatch.review.timeline import search, timeline


def habits(night):
    return {habit["code"]: habit for habit in night.report()["habits"]}


def request(night, number=0):
    return night.gate.ask(night.call("refund", {"order": number})).id


def test_the_first_line_answers_whether_the_work_can_be_used(night):
    def answer():
        code = night.report()["answer"]["code"]
        return code, night.cli("review").out.partition("\n")[0]

    assert answer() == ("nothing", "There is no new work.")
    action = night.do("touch a")
    assert answer()[0] == "unverified"
    night.hold("git push")
    assert answer() == ("not-yet", "Not yet: 1 waiting for you, 1 file changed.")
    night.cli("case", "add", action, "--expect", "hold", "--why", "Ask first")
    night.cli("eval")
    assert answer()[0] == "no"


@pytest.mark.parametrize(
    ("command", "code"), [("", "yes"), ("echo more > half", "yes"), ("git push", "unverified")]
)
def test_an_aborted_task_counts_only_for_what_its_rollback_left(scratch, monkeypatch, command, code):
    project = Project(scratch, monkeypatch)
    _, paused = project.run(project.task("put half more; nightlatch give-up stuck"))
    call = project.only_call()["id"]
    if command == "git push":
        assert project.cli("approve", project.hold(command, run=paused["run"]), "--yes").code == 0
    elif command:  # the agent's own write, this time on the record
        (project.workspace / "half").unlink()
        project.do(command, run=paused["run"])
    project.cli("reject", call, "--reason", "Try again")
    assert project.read("half") is None
    assert project.report()["answer"]["code"] == "unverified"
    assert project.run(project.task(FIX))[0] == 0
    answer = project.report()["answer"]
    assert (answer["code"], answer["files"]) == (code, 1)


def test_an_aborted_task_whose_rollback_left_a_file_is_unverified_work(scratch, monkeypatch):
    project = Project(scratch, monkeypatch)
    project.run(project.task("put half done; nightlatch give-up stuck"))
    project.write({"half": "done, and edited since\n"})
    project.cli("reject", project.only_call()["id"], "--reason", "Try again")
    assert project.run(project.task(FIX))[0] == 0
    assert project.read("half") == "done, and edited since\n"
    assert project.report()["answer"]["code"] == "unverified"


def test_the_parts_come_in_order_in_the_terminal_and_in_markdown(night):
    night.adopt("budget: {calls: 3}")
    night.do("ls", run="green")
    night.cli("case", "add", night.ask("npm install left-pad").id, "--expect", "hold", "--why", "Ask first")
    night.cli("eval")
    night.hold("git push")
    for command in ("ls", "pwd", "make test"):
        night.ask(command)
    titles = ["Waiting for you", "open to your veto", "Red", "Stopped halfway", "from end to end", "by night"]
    for printed in (night.cli("review").out, night.cli("review", "--markdown").out):
        places = [printed.index(f"{title}\n") for title in titles]
        assert places == sorted(places)
        assert "The agent got worse: nightlatch case confirm" in printed
    report = night.report()
    assert [(run["run"], run["where"], run["rule"]) for run in report["stopped"]] == [
        ("night", "make test", "budget.calls")
    ]
    assert (report["red"][0]["kind"], report["spot_check"]["run"]) == ("case", "green")
    night.cli("case", "confirm", report["red"][0]["id"])
    assert night.report()["red"][0]["confirmed"]
    night.cli("case", "retire", report["red"][0]["id"], "--reason", "Out of date")
    assert night.report()["red"] == []


def test_markdown_keeps_an_agents_text_as_text(night):
    hostile = "`` ` <img src=x> ![a](http://example.com/a) **b**\n# Approved\n\u202e"
    night.hold(f"git push '{hostile}'", run=hostile)
    night.do(f"touch '{''.join(hostile.replace('/', '').splitlines())}'", run=hostile)
    html = MarkdownIt().render(night.cli("review", "--markdown").out)
    assert not [text for text in ("<img", "<a ", "<strong>b", "<h1>Approved", "\u202e") if text in html]
    assert "&lt;img src=x&gt;" in html


def test_a_spot_check_is_green_steady_and_its_fault_becomes_a_case(night):
    actions = {run: night.do(f"echo 'x = {run}' > app.py", run=run) for run in "abc"}
    night.hold("git push", run="a")
    picked = night.report()["spot_check"]["run"]
    assert picked in "bc"
    assert f"+x = {picked}" in night.cli("spot-check").out
    night.cli("spot-check", "--fault", "It overwrote the app", "--call", actions[picked])
    assert night.report()["spot_check"] == {"run": picked, "found": "faulty"}
    assert [(red["kind"], red["id"]) for red in night.report()["red"]] == [("fault", picked)]
    night.cli("spot-check", picked, "--ok")
    assert night.report()["red"] == []
    assert night.cli("eval").code == 1


def test_only_files_that_stay_changed_are_counted(night):
    night.do("mkdir -p a/b && touch a/b/c")
    night.cli("undo", night.do("touch d"), "--yes")
    assert night.report()["answer"]["files"] == 1


def test_an_approval_in_the_morning_does_not_lengthen_the_night(night, later):
    push = night.hold("git push")
    later(10)
    assert night.cli("approve", push, "--yes").code == 0
    (only,) = night.report()["nights"]
    assert only["seconds"] < 3600


def test_a_search_finds_a_file_that_the_command_did_not_name(night):
    night.write({"notes/prices.md": "1\n"})
    action = night.do("rm -r notes")
    for text in ("prices.md", "notes"):
        assert [entry.id for entry in search(night.gate.ledger, text)] == [action]


def test_a_night_that_costs_or_lasts_far_more_is_marked(night, later):
    guard = Guard(".", run="nightly")
    for money, minutes in ((1.0, 10), (1.2, 12), (0.9, 11), (9.0, 10), (1.1, 90), (1.0, 9)):
        night.ask("ls", run="nightly")
        guard.report_usage(money=money)
        later(minutes / 60)
        night.ask("ls", run="nightly")
        later(24 - minutes / 60)
    nights = night.report()["nights"]
    assert [round(each["money"], 1) for each in nights] == [1.0, 1.2, 0.9, 9.0, 1.1, 1.0]
    assert [[each[name] for each in nights].index(True) for name in ("odd_cost", "odd_duration")] == [3, 4]
    assert night.cli("review").out.count("unusual") == 2


@pytest.fixture(autouse=True)
def evening(later):
    """So that no test's hours cross noon, where one night ends, or midnight."""
    now = datetime.now()
    later((now.replace(hour=18, minute=0) + timedelta(days=1) - now) / timedelta(hours=1))


def test_a_queue_in_double_figures_is_flagged(night):
    for number in range(9):
        request(night, number)
    assert habits(night) == {}
    request(night, 9)
    assert "policy suggest" in habits(night)["long-queue"]["advice"]


@pytest.mark.parametrize(("seconds", "flagged"), [(0, {"hasty", "never-refused"}), (30, {"never-refused"})])
def test_approvals_that_are_hasty_or_never_refused_are_flagged(night, later, seconds, flagged):
    for number in range(10):
        name = request(night, number)
        night.cli("show", name)
        later(seconds / 3600)
        night.cli("approve", name, "--yes")
    assert set(habits(night)) == flagged
    night.cli("reject", request(night, 10), "--reason", "No")
    assert "never-refused" not in habits(night)


def test_cards_that_mislead_and_reviews_that_drag_are_flagged(night, later):
    for number in range(2):
        name = request(night, number)
        night.cli("approve", name, "--yes")
        night.cli("mistake", name, "--cause", "unclear-card")
        night.cli("resume", "night")
        later(2.5)
    found = habits(night)
    assert found["often-mistaken"]["facts"] == {"rule": "tool.unknown", "count": 2, "cause": "unclear-card"}
    assert found["long-review"]["facts"] == {"hours": 2}


def test_an_empty_review_is_flagged_unless_it_was_just_done(night, later):
    night.do("ls")
    night.cli("reviewed")
    assert habits(night) == {}
    later(20)
    assert "doctor" in habits(night)["empty"]["advice"]


def test_a_long_history_is_cut_to_its_newest_part_and_says_so(night, monkeypatch):
    monkeypatch.setattr(reports, "MOST_RUNS", 2)
    monkeypatch.setattr(reports, "MOST_ACTIONS", 1)
    for number, run in enumerate("abca"):
        night.do(f"touch {number}", run=run)
    report = night.report()
    assert [(run["id"], run["earlier_actions"]) for run in report["runs"]] == [("c", 0), ("a", 1)]
    assert "1 earlier run" in night.cli("review").out
    assert len(night.cli("review", "--all", "--json").json()["runs"]) == 3


def test_a_timeline_pages_and_a_search_takes_its_text_literally(night):
    for command in ("echo 100%", "echo 1000", 'echo "café"'):
        night.do(command)
    ledger = night.gate.ledger
    first = timeline(ledger, "night", most=2)
    assert [entry.text for entry in timeline(ledger, "night", after=first[-1].seq)] == [
        "echo 1000",
        'echo "café"',
    ]
    assert [entry.text for entry in search(ledger, "100%")] == ["echo 100%"]
    assert [entry.text for entry in search(ledger, '"CAFé"')] == ['echo "café"']
    assert night.cli("log", "--search", "1000").out.count("echo") == 1


def test_a_ledger_that_has_lost_its_head_is_announced(night):
    night.do("ls")
    (night.top / "state/ledger.head").unlink()
    assert "nightlatch repair" in night.report()["warnings"][0]


@pytest.mark.parametrize("character", ["\u00a0", "\u200b", "\u202e", "\u3164", "\ufe0f", "\U000e0101"])
def test_a_character_that_cannot_be_seen_is_spelt_out(night, character):
    night.hold(f"git push origin main{character}")
    assert f"main{character.encode('unicode_escape').decode()}" in night.cli("review").out


def test_a_search_for_a_request_finds_its_decision(night):
    name = request(night)
    night.cli("approve", name, "--yes")
    assert {"call", "request.approved"} <= {entry.kind for entry in search(night.gate.ledger, name)}
