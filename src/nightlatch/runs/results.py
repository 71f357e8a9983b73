"""Reads each gate's result back from a task's events."""

from dataclasses import dataclass

from nightlatch.runs.journal import Journal
from nightlatch.runs.moves import KINDS, GateFailed, GatePassed, SentBack
from nightlatch.scoring.results import GateResult


@dataclass(frozen=True)
class Judgement:
    seq: int
    at: float
    phase: str
    passed: bool
    result: GateResult


def gate_results(journal: Journal, *, since_redo: bool = False) -> list[Judgement]:
    """Oldest first."""
    since = max((event.seq for event in journal.events(KINDS[SentBack]) if since_redo), default=0)
    return [
        Judgement(
            event.seq,
            event.at,
            event.body["phase"],
            event.kind == KINDS[GatePassed],
            GateResult.model_validate_json(journal.text(event.body["result"])),
        )
        for event in journal.events(KINDS[GatePassed], KINDS[GateFailed])
        if event.seq > since
    ]
