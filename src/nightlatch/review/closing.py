"""Ending a review."""

from collections.abc import Collection

from nightlatch.evals.outputs import mark_output_seen, red_outputs
from nightlatch.guard.gate import Gate
from nightlatch.review.marks import mark_reviewed, unreviewed_runs
from nightlatch.review.waiting import expired


def close_review(gate: Gate, only: Collection[str] | None = None) -> list[str]:
    """Takes runs and their graded outputs off the report, and returns the runs."""
    ledger = gate.ledger
    runs = [run.name for run in unreviewed_runs(ledger) if only is None or run.name in only]
    lapsed = {request.run for request in expired(ledger)} if only is None else set()
    mark_reviewed(ledger, [*runs, *sorted(lapsed.difference(runs))])
    for output in red_outputs(ledger):
        if only is None or output.run in runs:
            mark_output_seen(ledger, output.id)
    gate.tidy()
    return runs
