"""Which runs a person has reviewed."""

from nightlatch.guard.memory import REVIEWED, UNREVIEWED
from nightlatch.hosts.doctor import CANARY_RUN
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.events import Subject
from nightlatch.model.people import person


def unreviewed_runs(ledger: Ledger) -> list[Subject]:
    return [run for run in ledger.subjects("run", status=UNREVIEWED) if run.name != CANARY_RUN]


def mark_reviewed(ledger: Ledger, runs: list[str]) -> None:
    with ledger.transaction():
        for run in runs:
            ledger.append("run.reviewed", {"by": person()}, run=run, subject=f"run:{run}", status=REVIEWED)


def reviewed_at(ledger: Ledger, run: str) -> int:
    mark = ledger.event(run=run, kind="run.reviewed")
    return mark.seq if mark else 0
