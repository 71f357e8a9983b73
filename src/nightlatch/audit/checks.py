"""A check that has never failed may be unable to. Each has to show that it can, or be vouched for."""

import time
from collections.abc import Iterator
from contextlib import suppress

from nightlatch.audit.breaking import Showing, try_to_fail
from nightlatch.audit.items import FRESH_DAYS, FRESH_SECONDS, Mark, mark
from nightlatch.audit.statements import said
from nightlatch.audit.tasks import all_tasks, latest_of_each_task
from nightlatch.guard.gate import Gate
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError
from nightlatch.model.people import person
from nightlatch.policy.yaml_files import suggest
from nightlatch.runs.journal import Journal
from nightlatch.runs.results import gate_results
from nightlatch.runs.task_file import Orders
from nightlatch.scoring import Check, Status

_NOTED, _TRIED = "check.noted", "check.tried"


def never_failed(gate: Gate, *, run_checks: bool = True) -> Mark:
    """Without `run_checks`, the last trial of each check stands."""
    ledger, faults, doubts, count = gate.ledger, [], [], 0
    proved = {_subject(ledger, check) for task in all_tasks(ledger) for check in _seen_to_fail(task)}
    for task in latest_of_each_task(ledger):
        checks = _still_in_its_file(task)
        count += len(checks)
        suspects = [it for it in checks if _subject(ledger, it) not in proved and not _is_settled(ledger, it)]
        if suspects and run_checks:
            _try(gate, task, suspects)
        for check in suspects:
            which, showing = f"The check `{check.name}` of {task.orders.path.name}", _showing(ledger, check)
            if showing is Showing.NEVER_FAILS:
                faults.append(f"{which} has never failed, and passes on a copy whose sources are ruined.")
            elif showing is Showing.UNKNOWN:
                doubts.append(f"{which} has never failed, and it is not known whether it can.")
    sound = f"Each can fail, or has a note ({count:,} in all)." if count else "No task has run a check yet."
    advice = (
        f"Mend it, or say what it verifies (good for {FRESH_DAYS} days): nightlatch audit note CHECK TEXT"
    )
    return mark(sound, faults=faults, doubts=doubts, advice=advice)


def note_check(ledger: Ledger, name: str, text: str) -> None:
    """The note is about the check as it is now written, in every task that has one of this name."""
    checks = [check for task in latest_of_each_task(ledger) for check in task.orders.task.checks]
    subjects = {_subject(ledger, check) for check in checks if check.name == name}
    if not subjects:
        hint = suggest(name, {check.name for check in checks})
        raise NightlatchError(f"No task that has run here has a check called {name!r}.{hint}")
    with ledger.transaction():
        for subject in sorted(subjects):
            body = {"version": 1, "by": person(), "check": name, "verifies": said(text)}
            ledger.append(_NOTED, body, subject=subject, status="noted")


def _subject(ledger: Ledger, check: Check) -> str:
    """A check that is rewritten starts with no history."""
    written = check.model_dump(mode="json", exclude_defaults=True, exclude={"timeout"})
    return f"check:{ledger.fingerprint(written)}"


def _seen_to_fail(task: Journal) -> Iterator[Check]:
    evidence = [item for judgement in gate_results(task) for item in judgement.result.evidence]
    names = {item.check for item in evidence if item.status is Status.FAIL or item.canary == "failed"}
    names |= {
        name for name, before in task.pins.expected.items() if before.failed and _is_reported(task, name)
    }
    return (check for check in task.orders.task.checks if check.name in names)


def _is_reported(task: Journal, name: str) -> bool:
    """A test that failed at the start counts only where the gate reads each test's outcome."""
    return any(check.name == name and check.has_report for check in task.orders.task.checks)


def _still_in_its_file(task: Journal) -> list[Check]:
    """Only what a person once started is run again: anybody may have edited the file since."""
    checks = task.orders.task.checks
    with suppress(NightlatchError):
        current = Orders.read(task.orders.path).task.checks
        return [check for check in checks if check in current]
    return list(checks)


def _is_settled(ledger: Ledger, check: Check) -> bool:
    note = ledger.event(subject=_subject(ledger, check), kind=_NOTED)
    return bool(note and time.time() - note.at < FRESH_SECONDS) or _showing(ledger, check) is Showing.FAILS


def _showing(ledger: Ledger, check: Check) -> Showing:
    trial = ledger.event(subject=_subject(ledger, check), kind=_TRIED)
    return (
        Showing(trial.body["showing"])
        if trial and time.time() - trial.at < FRESH_SECONDS
        else Showing.UNKNOWN
    )


def _try(gate: Gate, task: Journal, checks: list[Check]) -> None:
    shown = try_to_fail(gate, task.orders, checks)
    for check in checks:
        body = {"version": 1, "check": check.name, "showing": shown[check.name]}
        gate.ledger.append(_TRIED, body, subject=_subject(gate.ledger, check), status="tried")
