"""What supervision saw of a run, kept in the ledger for the morning."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from nightlatch.ledger.ledger import Ledger
from nightlatch.sandbox import Blocked

if TYPE_CHECKING:
    from nightlatch.runs.supervision.jobs import Ending, Job

_ENDED = "agent.ended"


@dataclass(frozen=True, slots=True)
class Findings:
    """Over all of a run's agent processes that have ended."""

    confined: bool
    without_hooks: bool
    """One of them ran without a hook or the Python API ever reporting in."""
    blocked: tuple[Blocked, ...]
    tampering: tuple[str, ...]
    """Sentences, to be shown in red."""
    interruptions: tuple[str, ...]
    """Why each one ended that did not simply exit."""


def record_ending(ledger: Ledger, job: "Job", ending: "Ending") -> None:
    body = {
        "version": 1,
        "confined": job.confined,
        "how": ending.how,
        "exit_code": ending.exit_code,
        "reason": ending.reason,
        "hooked": ending.hooked,
        "blocked": [asdict(blocked) for blocked in ending.blocked],
        "tampering": ending.tampering,
    }
    ledger.append(_ENDED, body, run=job.run)


def findings(ledger: Ledger, run: str) -> Findings | None:
    """None for a run that `nightlatch run` did not start, or whose first agent is still at work."""
    endings = [ledger.whole(event).body for event in ledger.events(run=run, kind=_ENDED)]
    if not endings:
        return None
    counts: Counter[tuple[str, str]] = Counter()
    for blocked in (blocked for ending in endings for blocked in ending["blocked"] if blocked):
        counts[blocked["address"], blocked["reason"]] += blocked["count"]
    return Findings(
        confined=all(ending["confined"] for ending in endings),
        without_hooks=any(not ending["hooked"] and ending["exit_code"] is not None for ending in endings),
        blocked=tuple(Blocked(*key, count) for key, count in counts.most_common()),
        tampering=tuple(dict.fromkeys(text for ending in endings for text in ending["tampering"])),
        interruptions=tuple(ending["reason"] for ending in endings if ending["reason"]),
    )
