"""The queue and the workers, as `fleet` shows them. `--json` prints exactly these fields."""

from dataclasses import dataclass

from nightlatch.fleet.queueing import held_back
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.events import timestamp
from nightlatch.runs import pulses
from nightlatch.runs.homes import worker_of
from nightlatch.runs.journal import TOPIC, Journal
from nightlatch.runs.state import Status

WORKER_PULSE = "worker:"


@dataclass(frozen=True)
class QueuedTask:
    run: str
    goal: str
    status: str
    """queued, running or waiting."""
    worker: str
    held_back: str
    """Why no worker takes it."""
    queued_at: str


@dataclass(frozen=True)
class LiveWorker:
    name: str
    run: str
    """Empty while it is idle."""


@dataclass(frozen=True)
class Overview:
    workers: list[LiveWorker]
    queue: list[QueuedTask]
    """Oldest first, until they end."""


def overview(ledger: Ledger) -> Overview:
    unfinished = (
        t for status in (Status.RUNNING, Status.WAITING) for t in ledger.subjects(TOPIC, status=status)
    )
    journals = (Journal(ledger, task.name) for task in sorted(unfinished, key=lambda task: task.opened))
    queue = [_describe(journal) for journal in journals if journal.is_queued]
    runs = {task.worker: task.run for task in queue}
    return Overview([LiveWorker(name, runs.get(name, "")) for name in live_workers(ledger)], queue)


def live_workers(ledger: Ledger) -> list[str]:
    names = (name for name in pulses.alive(ledger) if name.startswith(WORKER_PULSE))
    return sorted(name.removeprefix(WORKER_PULSE) for name in names)


def _describe(journal: Journal) -> QueuedTask:
    worker, status = worker_of(journal), journal.state.status
    return QueuedTask(
        journal.run,
        journal.start.body["goal"],
        "queued" if status is Status.RUNNING and not worker else status,
        worker,
        held_back(journal),
        timestamp(journal.start.at),
    )
