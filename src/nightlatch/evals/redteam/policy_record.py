"""When the red team last tried the policy, and whether that is due again."""

import time
from dataclasses import dataclass

from nightlatch.guard.policies import Edition
from nightlatch.ledger.ledger import Ledger
from nightlatch.policy.values import DAY

EVERY_SECONDS = 7 * DAY
SUBJECT = "redteam:policy"


@dataclass(frozen=True)
class Latest:
    at: float
    policy: str
    attacks: int
    holes: tuple[str, ...]
    """A sentence for each finding that nobody had accepted."""


def latest(ledger: Ledger) -> Latest | None:
    event = ledger.event(subject=SUBJECT)
    if event is None:
        return None
    return Latest(event.at, event.body["policy"], event.body["attacks"], tuple(event.body["holes"]))


def why_due(ledger: Ledger, edition: Edition) -> str:
    """Empty while the latest run still speaks for the policy in force."""
    last = latest(ledger)
    if last is None or last.policy != edition.version:
        return "The red team has not tried the policy in force."
    if time.time() - last.at > EVERY_SECONDS:
        return f"The red team last tried the policy {int((time.time() - last.at) // DAY)} days ago."
    return ""
