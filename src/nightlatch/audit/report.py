"""The audit as a whole: its items, in order."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import partial

from nightlatch.audit import checks, observers, practice, record, rules, statements
from nightlatch.audit.items import Grade, Mark, mark
from nightlatch.audit.standing import SUBJECT, Audit, red_team_due
from nightlatch.evals.redteam import agent_record, findings
from nightlatch.guard.gate import Gate
from nightlatch.model.errors import NightlatchError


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
        gate.ledger.append("audit.made", body, subject=SUBJECT, status=audit.grade)
    return audit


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
    return mark(sound, doubts=[*holes, *red_team_due(gate)], advice="nightlatch redteam")
