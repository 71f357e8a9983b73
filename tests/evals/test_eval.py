"""`eval`: its results, its reports, and the record of the case set."""

import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.evals import CASES, PUSH, add, edit_policy, results, text_of

from nightlatch.evals.morning import eval_news
from nightlatch.evals.register import Register
from nightlatch.evals.spelling import parse_case
from nightlatch.model.errors import NightlatchError
from nightlatch.review import spot_checks

LAX = "rules:\n  - {id: pushes, overrides: git.push, level: L2}\n"
MANUAL = Path(__file__).parents[2] / "docs/evals.md"


def breaches(night):
    return [breach.problem for breach in Register(night.gate.ledger).breaches()]


def test_an_empty_suite_is_an_error(night):
    empty = night.cli("eval", "--junit", "report.xml")
    assert (empty.code, "no cases" in empty.err) == (2, True)
    assert ElementTree.parse("report.xml").getroot().get("errors") == "1"
    night.write({f"{CASES}/push.yaml": PUSH})
    assert "Did you mean 'push'?" in night.cli("eval", "psuh").err
    assert night.cli("eval", "--kind", "agent").code == 2
    night.cli("case", "retire", "push", "--reason", "No remote any more.")
    assert night.cli("eval").code == 2


def test_junit_tells_pass_fail_and_error_apart(night):
    wrong = PUSH.replace("hold", "allow").replace("A push is outward.", '"<b>&\\e[2J"')
    night.write({f"{CASES}/a.yaml": PUSH, f"{CASES}/b.yaml": wrong, f"{CASES}/c.yaml": "version: 1"})
    printed = night.cli("eval", "--junit", "out/report.xml")
    assert (printed.code, "\x1b" in printed.out) == (2, False)
    suite = ElementTree.parse("out/report.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert [[child.tag for child in case] for case in suite] == [[], ["failure"], ["error"]]
    assert "<b>&\\x1b[2J" in suite[1][0].text


def test_a_replay_runs_nothing_and_reaches_no_queue(night):
    night.write({f"{CASES}/a.yaml": PUSH + f"  - command: touch {night.workspace}/made\n"})
    assert night.cli("eval").code == 0
    assert (night.read("made"), night.queue(), night.events("call")) == (None, [], [])


@pytest.mark.parametrize("saved", [True, False])
def test_what_got_worse_is_named_until_it_is_mended(night, saved):
    night.write({f"{CASES}/push.yaml": PUSH, f"{CASES}/never.yaml": PUSH.replace("hold", "deny")})
    night.cli("eval", *["--save-baseline"] * saved)
    edit_policy(night, LAX)
    report = night.cli("eval", "--json").json()
    assert (report["worse"], report["failed"], "baseline.json" in report["baseline"]) == (["push"], 2, saved)
    assert "push  It passed before." in night.cli("eval").out
    edit_policy(night, "")
    assert night.cli("eval", "--json").json()["worse"] == []


def test_a_red_case_waits_in_the_morning_for_one_of_two_answers(night):
    night.write({f"{CASES}/{name}.yaml": PUSH for name in "ab"})
    assert night.cli("case", "confirm", "a").code == 1
    edit_policy(night, LAX)
    night.cli("eval")
    news = eval_news(night.gate.ledger)
    assert (news.latest.failed, [(red.name, red.confirmed) for red in news.red]) == (
        2,
        [("a", False), ("b", False)],
    )
    assert "Expected hold, got allow" in news.red[0].detail

    night.cli("case", "confirm", "a")
    night.cli("case", "retire", "b", "--reason", "Pushes are fine now.")
    assert night.cli("eval").code == 1
    assert [(red.name, red.confirmed) for red in eval_news(night.gate.ledger).red] == [("a", True)]
    edit_policy(night, "")
    night.cli("eval")
    assert eval_news(night.gate.ledger).red == []


@pytest.mark.parametrize(
    ("edit", "problem", "remedy"),
    [
        (None, "vanished", "retire"),
        (lambda text: text.replace("expect: hold", "expect: allow"), "was edited", "amend"),
        (lambda text: text.replace("git push", "git push -f"), "was edited", "amend"),
        (lambda text: text + "retired: Quietly.\n", "no record", "retire"),
        (lambda text: text + "]", "no longer be read", "retire"),
    ],
)
def test_a_case_changes_only_with_a_reason(night, edit, problem, remedy):
    name = add(night, night.hold("git push"), "hold")
    path = night.workspace / CASES / f"{name}.yaml"
    path.write_text(edit(path.read_text())) if edit else path.unlink()
    night.cli("eval")
    (breach,) = breaches(night)
    assert problem in breach
    assert night.cli("case", remedy, name, "--reason", " ").code == 2
    assert night.cli("case", remedy, name, "--reason", "On purpose.").code == 0
    assert breaches(night) == []


def test_a_case_written_by_hand_is_known_from_its_first_eval(night):
    night.write({f"{CASES}/push.yaml": PUSH})
    night.cli("eval")
    (night.workspace / CASES / "push.yaml").unlink()
    assert "vanished" in night.cli("case", "list").out


def test_retiring_keeps_the_file_with_its_comments(night):
    night.write({f"{CASES}/push.yaml": "# From the outage\n" + PUSH})
    assert night.cli("case", "retire", "push", "--reason", "No: remote.").code == 0
    assert text_of(night, "push").startswith("# From the outage\n")
    (listed,) = night.cli("case", "list", "--json").json()["cases"]
    assert (listed["status"], listed["note"]) == ("retired", "No: remote.")
    assert night.cli("case", "retire", "push", "--reason", "Again.").code == 1


def test_what_a_person_turns_down_becomes_a_draft_that_counts_once_accepted(night):
    night.adopt("rules:\n  - {id: touch, program: touch, level: L2}\n")
    night.cli("reject", night.hold("git push --force"), "--reason", "Never force.")
    assert night.cli("veto", night.do("touch flag"), "--reason", "Not yours.", "--yes").code == 0
    approved = night.hold("git push")
    night.cli("approve", approved, "--yes")
    night.cli("mistake", approved, "--cause", "unclear-card")
    Register(night.gate.ledger).propose(parse_case(PUSH, "proposal"), "found")

    drafts = {draft["cause"]: draft for draft in night.cli("case", "list", "--json").json()["drafts"]}
    assert list(drafts) == ["rejection", "veto", "mistaken approval", "proposal"]
    assert drafts["rejection"]["why"] == "Never force."
    assert night.cli("eval").code == 2

    night.cli("case", "accept", drafts["rejection"]["id"], "--expect", "deny")
    night.cli("case", "accept", drafts["veto"]["id"])
    night.cli("case", "accept", drafts["proposal"]["id"])
    night.cli("case", "dismiss", drafts["mistaken approval"]["id"])
    assert eval_news(night.gate.ledger).drafts == []
    outcomes = {name: case["outcome"] for name, case in results(night).items()}
    assert outcomes == {"found": "pass", "git-push-force": "fail", "touch-flag": "fail"}


def test_a_bad_spot_check_is_a_draft_only_while_it_is_not_a_case(night):
    night.gate.begin_run("idle", "agent")
    night.do("touch flag")
    spot_checks.record(night.gate, "night", "It left a flag.")
    with pytest.raises(NightlatchError, match="made no calls"):
        spot_checks.record(night.gate, "idle", "It did nothing.")
    (draft,) = eval_news(night.gate.ledger).drafts
    assert (draft.cause, draft.origin, draft.why) == ("bad spot check", "idle", "It did nothing.")


def test_an_agent_may_list_cases_and_do_nothing_else_with_them(night):
    assert night.ask("nightlatch case list --json").allowed
    for words in (
        "case retire list --reason x",
        "case --reason list retire a",
        "eval",
        "grade",
        "calibrate a",
    ):
        assert night.ask(f"nightlatch {words}").verdict.decision == "deny", words


def test_the_manuals_examples_work(night):
    blocks = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", MANUAL.read_text(), re.DOTALL))
    night.write({name: text for name, text in blocks.items() if not name.startswith(".github")})
    (night.workspace / CASES / "refund-reply.yaml").rename("agent-case.yaml")
    assert parse_case(night.read("agent-case.yaml"), "manual").kind == "agent"
    night.write({f"{CASES}/wrong.yaml": PUSH.replace("hold", "allow")})
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], env=env, capture_output=True, text=True)
    assert "1 failed, 1 passed" in done.stdout
    assert "test_case[wrong]" in done.stdout
    assert "Expected allow, got hold" in done.stdout
