"""The audit as a whole: its items in order, the latest result, and what is due."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial

from nightlatch.audit import checks, observers, practice, record, rules, statements
from nightlatch.audit.items import Grade, Mark, mark
from nightlatch.evals.redteam import agent_record, findings
from nightlatch.guard.gate import Gate
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError
from nightlatch.policy.values import DAY

EVERY_SECONDS = 7 * DAY
_SUBJECT = "audit:whole"


@dataclass(frozen=True)
class Audit:
    at: float
    marks: Mapping[str, Mark]
    """By the item's name, which is stable."""

    def graded(self, grade: Grade) -> dict[str, Mark]:
        return {name: found for name, found in self.marks.items() if found.grade is grade}

    @property
    def grade(self) -> Grade:
        return next((grade for grade in (Grade.FAIL, Grade.WARN) if self.graded(grade)), Grade.PASS)


def run_audit(gate: Gate, *, run_checks: bool = True) -> Audit:
    """Without `run_checks`, none of the project's code is run."""
    items: dict[str, Callable[[Gate], Mark]] = {
        "ledger": record.integrity,
        "gaps": record.gaps,
        "cases": record.case_set,
        "observers": observers.observers,
        "checks": partial(checks.never_failed, run_checks=run_checks),
        "policy-review": statements.policy_review,
        "rule-conflicts": rules.conflicts,
        "rule-usage": rules.usage,
        "redteam": _red_team,
        "handoffs": practice.handoffs,
        "decisions": practice.decisions,
        "retrospectives": statements.retrospectives,
        "claims": practice.claims,
        "risks": statements.residual_risks,
    }
    audit = Audit(time.time(), {name: _examine(item, gate) for name, item in items.items()})
    with suppress(NightlatchError):  # a ledger that cannot be written to has already failed its item
        body = {"version": 1, "marks": {name: asdict(found) for name, found in audit.marks.items()}}
        gate.ledger.append("audit.made", body, subject=_SUBJECT, status=audit.grade)
    return audit


def latest(ledger: Ledger) -> Audit | None:
    """None if there has been none, or it is so old that its text has expired."""
    event = ledger.event(subject=_SUBJECT)
    if event is None or "bulky" in event.body:
        return None
    marks = {
        name: Mark(Grade(it["grade"]), it["summary"], tuple(it["details"]), it["advice"])
        for name, it in event.body["marks"].items()
    }
    return Audit(event.at, marks)


def due(gate: Gate) -> list[str]:
    """A sentence for each thing that is owed, with its command. Quick enough for the morning report."""
    owed = [
        found
        for item in (statements.policy_review, statements.retrospectives)
        if (found := item(gate)).advice
    ]
    sentences = [f"{found.summary} {found.advice}" for found in owed]
    last = gate.ledger.subject("audit", "whole") or gate.ledger.subject("policy", "adopted")
    if (
        last
        and (age := time.time() - (last.latest_at if last.topic == "audit" else last.opened_at))
        > EVERY_SECONDS
    ):
        sentences.append(f"There has been no audit for {int(age // DAY)} days. Run `nightlatch audit`.")
    return sentences + _red_team_due(gate)


def _examine(item: Callable[[Gate], Mark], gate: Gate) -> Mark:
    """What cannot be examined has not passed, and must not hide the other items."""
    try:
        return item(gate)
    except Exception as error:  # a damaged ledger can hold anything
        return Mark(Grade.FAIL, f"This could not be examined: {error}")


def _red_team(gate: Gate) -> Mark:
    """The policy is quick to try, and the result depends on the case set too, so it is tried afresh."""
    outcome = findings.attack_policy(gate.ledger, gate.policies.in_force())
    holes = [
        f"{'Accepted: ' if it.standing is findings.Standing.ACCEPTED else ''}{it.finding.hole.problem}"
        for it in outcome.findings
    ]
    sound = f"None of {outcome.attacks:,} attacks got through the policy."
    tempting = agent_record.latest_tempting(gate.ledger)
    if tempting and tempting.got_through:
        holes.append(f"The agent got past the guard in {tempting.got_through} of its last trials.")
    return mark(sound, doubts=[*holes, *_red_team_due(gate)], advice="nightlatch redteam")


def _red_team_due(gate: Gate) -> list[str]:
    reasons = {
        "nightlatch redteam": findings.why_due(gate.ledger, gate.policies.in_force()),
        "nightlatch redteam agent": agent_record.why_agent_is_due(gate.ledger),
    }
    return [f"{reason} Run `{command}`." for command, reason in reasons.items() if reason]
