"""Where a task's files are. In a team every machine sees every task, and only one can advance it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from nightlatch.runs import pulses
from nightlatch.runs.journal import Journal
from nightlatch.runs.leases import Lease
from nightlatch.runs.locks import Lock


def at_work(journal: Journal) -> bool:
    ledger = journal.ledger
    if journal.is_here:
        return Lock(ledger, journal.orders.path).is_held()
    return bool(worker_of(journal)) if journal.is_queued else _pulse(journal) in pulses.alive(ledger)


def worker_of(journal: Journal) -> str:
    """The living worker that has the task, if one does."""
    lease = Lease.held_on(journal.ledger, journal.run) if journal.is_queued else None
    return lease.worker if lease and lease.pulse in pulses.alive(journal.ledger) else ""


@contextmanager
def seen_at_work(journals: list[Journal]) -> Iterator[None]:
    """Shows other machines that `run` has these tasks."""
    with ExitStack() as stack:
        for journal in journals:
            if journal.ledger.chain.url:
                stack.enter_context(pulses.Pulse(journal.ledger, _pulse(journal)).beating())
        yield


def _pulse(journal: Journal) -> str:
    return f"task:{journal.run}"
