"""The items that look at tasks, which really run here, with shell scripts for agents."""

import json
import sys

from nightlatch.audit import checks, observers, practice, record, statements
from nightlatch.runs.journal import Journal
from nightlatch.runs.voice import hear

DAY = 24
FIXES = "echo 'x = 1' > app.py"
REAL = {"name": "compiles", "run": f"{sys.executable} -m py_compile app.py"}


def run_task(night, script, *wanted, **more):
    task = {
        "version": 1,
        "goal": "Set x.",
        "agent": {"command": ["sh", "-c", script]},
        "checks": wanted,
        **more,
    }
    night.commit("Add a task", {"task.yaml": json.dumps(task)})
    return night.cli("run", "task.yaml", "--no-confine")


def test_a_check_that_cannot_fail_is_a_fault_until_a_note_that_lasts_30_days(night, examine, later):
    night.write({"green.sh": "exit 0\n"})
    printed = run_task(night, FIXES, REAL, {"name": "green", "run": "sh green.sh"})
    assert printed.code == 0, printed.text
    assert checks.never_failed(night.gate, run_checks=False).grade == "WARN"
    grade, text = examine(checks.never_failed)
    assert (grade, "`green`" in text, "`compiles`" in text) == ("FAIL", True, False)
    assert night.read("app.py") == "x = 1\n"

    assert "green" in night.cli("audit", "note", "gren", "That the shell starts.").err
    assert night.cli("audit", "note", "green", "That the shell starts.").code == 0
    assert examine(checks.never_failed)[0] == "PASS"
    later(31 * DAY)
    assert examine(checks.never_failed)[0] == "FAIL"

    assert examine(observers.observers) == (
        "WARN",
        "green.sh decides whether a task's check passes, and is not pinned.",
    )
    night.cli("audit", "pin", "green.sh", "--reason", "Read it.")
    assert examine(observers.observers)[0] == "PASS"


def test_a_failing_task_proves_its_check_and_leaves_its_work_unverified(night, examine):
    assert run_task(night, "echo 'x = (' > app.py", REAL).code == 3
    assert checks.never_failed(night.gate, run_checks=False).grade == "PASS"
    assert examine(practice.handoffs)[0] == "PASS"
    grade, text = examine(practice.claims)
    assert (grade, "is unverified" in text) == ("WARN", True)
    grade, text = examine(record.gaps)
    assert (grade, "without hooks" in text) == ("WARN", True)


def test_a_dispatch_without_acceptance_conditions_is_an_incomplete_handoff(night, examine):
    dispatch = json.dumps({"task_id": "1", "spec": "Set x.", "sample_checks": ["compiles"]})
    script = f"mkdir -p notes; echo Set x > notes/plan.md; echo '{dispatch}' > notes/dispatch.json"
    assert run_task(night, script, REAL, workflow="rounds", notes="notes").code == 3
    grade, text = examine(practice.handoffs)
    assert (grade, "'acceptance' is a required property" in text) == ("WARN", True)


def test_decisions_need_a_rejected_option_and_tasks_a_retrospective(night, examine):
    night.adopt("retrospective_every: 1")
    assert examine(statements.retrospectives)[0] == "PASS"
    assert run_task(night, FIXES, REAL).code == 0
    assert examine(practice.claims)[0] == "PASS"
    assert examine(statements.retrospectives)[0] == "WARN"
    night.cli("audit", "retro", "The check was too weak.")
    assert examine(statements.retrospectives)[0] == "PASS"

    journal = Journal.latest_of(night.gate.ledger, night.workspace / "task.yaml")
    hear(journal, {"verb": "decide", "text": "Use 1.", "rejected": ["Use 2."]})
    assert examine(practice.decisions)[0] == "PASS"
    hear(journal, {"verb": "decide", "text": "Keep the name."})
    grade, text = examine(practice.decisions)
    assert (grade, "Keep the name." in text) == ("WARN", True)
    assert examine(statements.retrospectives)[0] == "PASS"
