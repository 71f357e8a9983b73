"""The latest audit, and what is due. Quick to load and to read, for the morning report."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from nightlatch.audit import statements
from nightlatch.audit.items import Grade, Mark
from nightlatch.evals.redteam import agent_record, policy_record
from nightlatch.guard.gate import Gate
from nightlatch.ledger.ledger import Ledger
from nightlatch.policy.values import DAY

EVERY_SECONDS = 7 * DAY
SUBJECT = "audit:whole"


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


def latest(ledger: Ledger) -> Audit | None:
    """None if there has been none, or it is so old that its text has expired."""
    event = ledger.event(subject=SUBJECT)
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
    return sentences + red_team_due(gate)


def red_team_due(gate: Gate) -> list[str]:
    reasons = {
        "nightlatch redteam": policy_record.why_due(gate.ledger, gate.policies.in_force()),
        "nightlatch redteam agent": agent_record.why_agent_is_due(gate.ledger),
    }
    return [f"{reason} Run `{command}`." for command, reason in reasons.items() if reason]
