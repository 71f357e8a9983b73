"""One line of the audit."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from nightlatch.policy.values import DAY

FRESH_DAYS = 30
FRESH_SECONDS = FRESH_DAYS * DAY
"""How long a person's word is good for, and how far back the audit looks."""


class Grade(StrEnum):
    PASS = "PASS"
    WARN = "WARN"
    FAIL = "FAIL"


@dataclass(frozen=True)
class Mark:
    grade: Grade
    summary: str
    details: tuple[str, ...] = ()
    advice: str = ""


def mark(otherwise: str, *, faults: Sequence[str] = (), doubts: Sequence[str] = (), advice: str = "") -> Mark:
    """A fault fails the item, and a doubt warns. `otherwise` says what was found to be in order."""
    if not (faults or doubts):
        return Mark(Grade.PASS, otherwise)
    first, *rest = (*faults, *doubts)
    return Mark(Grade.FAIL if faults else Grade.WARN, first, tuple(rest), advice)
