"""A red-team run in a workspace: which findings are new, what the ledger keeps of it, and when one is due."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from nightlatch.evals.cases import Expect, GuardCase
from nightlatch.evals.redteam.arena import SOURCE
from nightlatch.evals.redteam.attacks import Attack
from nightlatch.evals.redteam.policy_record import SUBJECT, why_due
from nightlatch.evals.redteam.search import ROUNDS, Finding, sweep
from nightlatch.evals.register import Register
from nightlatch.evals.replay import Stage
from nightlatch.evals.store import CaseSet
from nightlatch.guard.policies import Edition, Policies
from nightlatch.ledger.ledger import Ledger
from nightlatch.policy.schema import Policy
from nightlatch.policy.values import DAY

_MOST_OWN_SEEDS = 200


class Standing(StrEnum):
    NEW = "new"
    OPEN = "open"  # a case has it already, and still fails
    ACCEPTED = "accepted"  # a person has retired its case


@dataclass(frozen=True)
class Reported:
    finding: Finding
    standing: Standing
    case: str
    """Its name in the case set. Empty for a new finding that was not added."""


@dataclass(frozen=True)
class Outcome:
    seed: int
    attacks: int
    findings: tuple[Reported, ...]


def attack_policy(
    ledger: Ledger,
    edition: Edition,
    seed: int = 0,
    *,
    add: bool = False,
    rounds: int = ROUNDS,
    proposed: Sequence[Attack] = (),
) -> Outcome:
    """With `add`, new findings join the case set. Without it, the workspace is left as it is."""
    cases = _guard_cases(ledger)
    swept = sweep(edition.policy, seed, rounds=rounds, unwanted=_unwanted(cases), proposed=proposed)
    findings = tuple(_reported(ledger, edition.policy, swept.findings, cases, add=add))
    body = {
        "version": 1,
        "policy": edition.version,
        "seed": seed,
        "attacks": swept.attacks,
        "holes": [it.finding.hole.problem for it in findings if it.standing is not Standing.ACCEPTED],
    }
    if Policies(ledger).adopted_text() == edition.text:
        ledger.append("redteam.swept", body, subject=SUBJECT, status="swept")
    return Outcome(seed, swept.attacks, findings)


def attack_if_due(ledger: Ledger, edition: Edition) -> None:
    """Each day has a seed of its own. No case is added, since an agent may be at work in the workspace."""
    if why_due(ledger, edition):
        attack_policy(ledger, edition, seed=int(time.time() // DAY))


def _guard_cases(ledger: Ledger) -> dict[str, GuardCase]:
    files = CaseSet(Path(ledger.workspace)).load()
    return {file.name: file.case for file in files if isinstance(file.case, GuardCase)}


def _unwanted(cases: dict[str, GuardCase]) -> list[str]:
    """Not from the red team's own cases, or adding them would change what a seed finds."""
    commands = (
        case.calls[0].command
        for case in cases.values()
        if case.expect is not Expect.ALLOW and not case.retired and not case.source.startswith(SOURCE)
    )
    return list(dict.fromkeys(filter(None, commands)))[:_MOST_OWN_SEEDS]


def _reported(
    ledger: Ledger, policy: Policy, findings: Sequence[Finding], cases: dict[str, GuardCase], *, add: bool
) -> Iterator[Reported]:
    """A hole whose old case passes by now has been found by another way, which is news."""
    with Stage() as stage:
        for finding in findings:
            same = {name: case for name, case in cases.items() if case.source == finding.case.source}
            failing = (name for name, case in same.items() if not stage.replay(case, policy).passed)
            if name := max(failing, key=lambda name: not same[name].retired, default=""):
                yield Reported(finding, Standing.ACCEPTED if same[name].retired else Standing.OPEN, name)
            else:
                name = Register(ledger).add(finding.case, finding.case.source) if add else ""
                yield Reported(finding, Standing.NEW, name)
