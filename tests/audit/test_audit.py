"""The items that need only the ledger and the policy, and the command itself."""

import hashlib
import sqlite3
import time
from contextlib import closing

import pytest
from support.evals import CASES, PUSH

from nightlatch.audit import observers, practice, record, rules, standing, statements
from nightlatch.evals.cases import GuardCase, Step
from nightlatch.evals.register import Register
from nightlatch.model.calls import SHELL, Outcome
from nightlatch.runs.moves import KINDS, AgentStarted

DAY = 24


def test_a_fresh_workspace_passes_every_item(night):
    night.do("ls")
    printed = night.cli("audit", "--json")
    assert printed.code == 0
    assert {item["grade"] for item in printed.json()["items"]} == {"PASS"}
    assert list(standing.latest(night.gate.ledger).marks) == [
        item["item"] for item in printed.json()["items"]
    ]
    assert standing.due(night.gate) == []


def test_warnings_exit_0_and_stay_text(night):
    night.adopt("rules: [{id: pushes, overrides: git.push, level: L2}]")
    night.cli("audit", "risk", "Backups are untested.\x1b[2J\nPASS  forged")
    printed = night.cli("audit")
    assert printed.code == 0
    assert [line.split()[1] for line in printed.out.splitlines() if line.startswith("WARN")] == [
        "redteam",
        "risks",
    ]
    assert "\x1b[2J" not in printed.out
    assert "\nPASS  forged" not in printed.out


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE events SET body = '{' WHERE kind = 'call'",
        "DELETE FROM events WHERE kind IN ('call', 'result')",
    ],
)
def test_a_damaged_ledger_fails_and_hides_no_other_item(night, damage):
    night.do("ls")
    (file,) = night.gate.ledger.chain.state.glob("*.db")
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(damage)
    printed = night.cli("audit", "--json")
    grades = {item["item"]: item["grade"] for item in printed.json()["items"]}
    assert (printed.code, grades["ledger"], grades["risks"]) == (1, "FAIL", "PASS")


def test_a_result_with_no_verdict_is_a_gap_until_the_run_is_reviewed(night, examine):
    night.do("ls")
    night.gate.report(night.call(SHELL, {"command": "make"}), Outcome(True))
    assert examine(record.gaps)[0] == "FAIL"
    night.cli("reviewed")
    assert examine(record.gaps)[0] == "PASS"


def test_files_that_change_between_calls_are_a_gap(night, examine):
    night.do("echo 1 > a.txt")
    night.write({"a.txt": "Rolled back before a task's next agent."})
    night.gate.ledger.append(KINDS[AgentStarted], {}, run="night")
    night.do("echo 2 > a.txt")
    assert examine(record.gaps)[0] == "PASS"
    night.write({"unseen.txt": "By whom?"})
    night.do("echo 3 > a.txt")
    assert examine(record.gaps) == (
        "WARN",
        "During run night, files changed with no call to account for them: unseen.txt.",
    )


def test_an_agents_commit_with_no_call_near_it_is_a_gap(night, examine, later, monkeypatch):
    later(2)
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(time.time())} +0000")
    night.commit("By a person", {"a.txt": "1"})
    assert examine(record.gaps)[0] == "PASS"
    night.commit("Tidy\n\nCo-Authored-By: Claude <noreply@anthropic.com>", {"a.txt": "2"})
    assert examine(record.gaps)[0] == "WARN"
    night.do("ls")
    assert examine(record.gaps)[0] == "PASS"


def test_a_case_that_vanishes_fails_until_it_is_retired(night, examine):
    register = Register(night.gate.ledger)
    register.add(GuardCase(version=1, expect="stop", why="No.", calls=[Step(command="git push")]), "push")
    assert examine(record.case_set)[0] == "PASS"
    register.cases.find("push").path.unlink()
    assert examine(record.case_set)[0] == "FAIL"
    register.retire("push", "Another case covers it.")
    assert examine(record.case_set)[0] == "PASS"


def test_a_changed_observer_fails_until_it_is_pinned_again(night, examine):
    night.write({"ci/green.sh": "pytest\n"})
    assert night.cli("audit", "pin", "ci/green.sh", "--reason", "It decides releases.").code == 0
    assert examine(observers.observers)[0] == "PASS"
    night.write({"ci/green.sh": "pytest || true\n"})
    assert night.cli("audit").code == 1
    assert night.cli("audit", "pin", "ci/green.sh", "--reason", " ").code == 2
    assert "+pytest || true" in night.cli("audit", "pin", "ci/green.sh", "--reason", "Flaky.").out
    assert examine(observers.observers)[0] == "PASS"
    pinned = night.events("observer.pinned")[-1]
    hashes = [hashlib.sha256(text).hexdigest() for text in (b"pytest\n", b"pytest || true\n")]
    assert [pinned["before"], pinned["after"], pinned["reason"]] == [*hashes, "Flaky."]

    (night.workspace / "ci/green.sh").unlink()
    assert examine(observers.observers) == ("FAIL", "The observer ci/green.sh is gone.")
    night.cli("audit", "unpin", "ci/green.sh", "--reason", "Replaced.")
    assert examine(observers.observers)[0] == "PASS"


def test_a_pinned_folder_notices_a_new_file_but_not_a_cache(night, examine):
    night.write({"ci/green.py": ""})
    night.cli("audit", "pin", "ci", "--reason", "All of it.")
    night.write({"ci/__pycache__/green.pyc": ""})
    assert examine(observers.observers)[0] == "PASS"
    night.write({"ci/conftest.py": ""})
    assert examine(observers.observers)[0] == "FAIL"


def test_a_policy_is_due_for_review_after_30_days_whatever_was_adopted_since(night, examine, later):
    later(29 * DAY)
    assert examine(statements.policy_review)[0] == "PASS"
    later(2 * DAY)
    night.adopt("timezone: Europe/Paris")
    assert examine(statements.policy_review)[0] == "WARN"
    assert len(standing.due(night.gate)) == 3
    night.cli("audit", "policy-reviewed")
    assert examine(statements.policy_review)[0] == "PASS"


@pytest.mark.parametrize(
    ("first", "second", "says"),
    [
        ("tool: pay, level: L1", "tool: pay, level: L3", "`a` (L1) contradicts `b` (L3)"),
        ("tool: get_user, level: L0", "tool: 'get_*', level: L2", "`a` (L0) is shadowed by `b`"),
        (
            "tool: pay, when: args.n > 0 && args.n < 9, level: L2",
            "tool: pay, when: args.n>0, level: L3",
            "shadowed",
        ),
        ("overrides: git.push, level: L2", "effect: 'git.*', level: L3", "shadowed"),
        ("tool: pay, level: L2", "tool: pay, level: L2, why: Again.", "`b` only repeats `a`"),
        ("effect: git.push, level: L1", "tool: pay, level: L2", "the built-in `git.push`"),
        ("tool: pay, level: L2", "tool: pay, when: args.n > 9, level: L3", ""),
        ("tool: pay, when: args.n > 9, level: L2", "tool: pay, when: args.n >= 5.5, level: L3", "shadowed"),
        ("tool: pay, when: args.n == 5, level: L2", "tool: pay, when: args.n <= 5, level: L3", "shadowed"),
        ("tool: pay, when: args.n >= 5, level: L2", "tool: pay, when: args.n > 5, level: L3", ""),
        ("tool: pay, when: args.n < 9, level: L2", "tool: pay, when: args.n > 5, level: L3", ""),
        ("tool: pay, when: args.m > 9, level: L2", "tool: pay, when: args.n > 5, level: L3", ""),
        (
            "tool: mail, level: L0, output: untrusted",
            "tool: 'm*', level: L1",
            "it also sets `output`",
        ),
        ("tool: pay, when: args.s == 'a b', level: L2", "tool: pay, when: args.s == 'ab', level: L3", ""),
        (
            "tool: pay, when: args.s == 'a b', level: L2",
            'tool: pay, when: args.s=="a b", level: L3',
            "contra",
        ),
        ("effect: [git.commit, git.push], level: L2", "tool: pay, level: L2", "shadowed in part"),
        ("tool: 'get_*', level: L0", "tool: get_keys, level: L3", ""),
        ("tool: pay, when: args.a || args.b && args.c, level: L1", "tool: pay, when: args.c, level: L3", ""),
    ],
)
def test_rules_that_contradict_or_shadow_each_other(night, examine, first, second, says):
    night.adopt(f"rules: [{{id: a, {first}}}, {{id: b, {second}}}]")
    grade, text = examine(rules.conflicts)
    assert grade == ("WARN" if says else "PASS")
    assert says in text


def test_a_case_that_only_an_audit_has_seen_cannot_vanish(night, examine):
    night.write({f"{CASES}/push.yaml": PUSH})
    assert examine(record.case_set)[0] == "PASS"
    (night.workspace / CASES / "push.yaml").unlink()
    grade, text = examine(record.case_set)
    assert (grade, "push has vanished" in text) == ("FAIL", True)


def test_a_rule_that_never_fires_warns_once_there_is_history(night, examine, later):
    night.adopt("rules: [{id: typo, tool: refnud, level: L2}, {id: outshone, program: cat, level: L0}]")
    night.ask("cat app.py; touch a")
    assert examine(rules.usage)[0] == "PASS"
    later(8 * DAY)
    grade, text = examine(rules.usage)
    assert (grade, "`typo` never fired" in text, "outshone" in text) == ("WARN", True, False)


def test_a_rule_about_an_argument_that_was_masked_is_not_called_idle(night, examine, later):
    night.adopt("""rules: [{id: keys, tool: pay, when: 'args.api_key.startsWith("k")', output: sensitive}]""")
    night.gate.ask(night.call("pay", {"api_key": "k-123"}))
    later(8 * DAY)
    assert examine(rules.usage)[0] == "PASS"


def test_a_rule_that_stops_a_call_every_day_warns(night, examine, later):
    for day in range(7):
        assert examine(rules.usage)[0] == "PASS"
        later(DAY)
        night.hold(f"git push origin main:day-{day}")
    grade, text = examine(rules.usage)
    assert (grade, "`git.push` has stopped" in text) == ("WARN", True)


def test_work_that_no_gate_checked_is_unverified_until_reviewed(night, examine):
    night.do("echo 1 > a.txt")
    grade, text = examine(practice.claims)
    assert (grade, "unverified" in text) == ("WARN", True)
    night.cli("reviewed")
    assert examine(practice.claims)[0] == "PASS"


def test_a_risk_is_listed_and_never_a_pass_until_closed(night, examine):
    name = night.cli("audit", "risk", "The staging key is shared.").out.split()[-1].rstrip(".")
    grade, text = examine(statements.residual_risks)
    assert (grade, "The staging key is shared." in text) == ("WARN", True)
    assert night.cli("audit", "close-risk", name, "--reason", "Rotated.").code == 0
    assert night.cli("audit", "close-risk", name, "--reason", "Rotated.").code == 2
    assert examine(statements.residual_risks)[0] == "PASS"


@pytest.mark.parametrize(
    "words", ["pin a --reason b", "unpin a --reason b", "note a b", "policy-reviewed", "retro a", "risk a"]
)
def test_only_a_person_can_make_a_statement(night, words):
    assert night.ask(f"nightlatch audit {words}").verdict.rule == "redline.human-only"
