"""Ending a review."""

from collections.abc import Collection

from nightlatch.evals.outputs import mark_output_seen, red_outputs
from nightlatch.guard.gate import Gate
from nightlatch.review.marks import mark_reviewed, unreviewed_runs
from nightlatch.review.waiting import expired


def close_review(
    gate: Gate, only: Collection[str] | None = None, seen_expired: Collection[str] = ()
) -> tuple[list[str], list[str]]:
    """Takes runs and their graded outputs off the report. Returns the runs, and their expired requests.

    Of the requests in `seen_expired`, those whose runs were reviewed before go too.
    """
    ledger = gate.ledger
    unreviewed = [run.name for run in unreviewed_runs(ledger)]
    runs = [run for run in unreviewed if only is None or run in only]
    listed = list(expired(ledger))
    closed = {*runs, *({it.run for it in listed if it.id in seen_expired}.difference(unreviewed))}
    lapsed = [request for request in listed if only is None or request.run in closed]
    mark_reviewed(ledger, [*runs, *sorted({request.run for request in lapsed}.difference(runs))])
    for output in red_outputs(ledger):
        if only is None or output.run in runs:
            mark_output_seen(ledger, output.id)
    gate.tidy()
    return runs, sorted(request.id for request in lapsed)
