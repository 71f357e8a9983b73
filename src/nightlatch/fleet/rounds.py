"""What every worker does on the side, whether or not it has a task. Any number can do it at once."""

import time
from collections.abc import Callable

from nightlatch.fleet import cargo, schedules
from nightlatch.fleet.folders import attend_requests, clear_finished
from nightlatch.fleet.jobs import Jobs
from nightlatch.fleet.queueing import needs_a_worker
from nightlatch.fleet.shipments import Shipment
from nightlatch.fleet.stints import Post, history_of
from nightlatch.runs.journal import TOPIC, Journal
from nightlatch.runs.state import Status

_UPKEEP_SECONDS = 3600


class Rounds:
    def __init__(self, post: Post, jobs: Jobs, tell: Callable[[str], None]) -> None:
        self._post, self._ledger, self._jobs, self._tell = post, post.gate.ledger, jobs, tell
        self._running: dict[str, Journal] = {}
        self._next_upkeep = 0.0

    @property
    def steps(self) -> tuple[Callable[[], None], ...]:
        """One that fails must not keep the others from their turn."""
        return self._follow_schedules, self._wake_workers, self._clear_folders, self._keep_up

    def _follow_schedules(self) -> None:
        for event in schedules.queue_those_due(self._ledger):
            name, body = event.subject.partition(":")[2], event.body
            if "queued" in body:
                self._tell(f"The schedule {name} queued {body['queued']}.")
            else:
                self._tell(f"The schedule {name} was skipped: {body['unfinished']} has not ended.")

    def _wake_workers(self) -> None:
        """This is what finds a task that was answered or resumed, or whose worker or job was lost."""
        names = [task.name for task in self._ledger.subjects(TOPIC, status=Status.RUNNING)]
        self._running = {run: self._running.get(run) or Journal(self._ledger, run) for run in names}
        self._jobs.wake([run for run, journal in self._running.items() if needs_a_worker(journal)])

    def _clear_folders(self) -> None:
        clear_finished(self._post.gate, self._post.yard)

    def _keep_up(self) -> None:
        if time.monotonic() >= self._next_upkeep:
            attend_requests(self._ledger, self._post.yard)
            self._keep_cargo()
            self._next_upkeep = time.monotonic() + _UPKEEP_SECONDS

    def _keep_cargo(self) -> None:
        """Only what belongs to a task that has ended is left to expire."""
        ledger = self._ledger
        schedules.renew_cargo(ledger)
        for status in (Status.RUNNING, Status.WAITING):
            for journal in (Journal(ledger, task.name) for task in ledger.subjects(TOPIC, status=status)):
                if journal.is_queued:
                    cargo.renew(ledger, _pieces_of(journal))
        with ledger.transaction():
            ledger.chain.payloads.expire(time.time())


def _pieces_of(journal: Journal) -> list[str]:
    shipment = Shipment.kept_as(journal.ledger, journal.start.body["shipment"])
    history = history_of(journal, shipment)
    sent = (piece for event in journal.events() for piece in event.body.get("pieces", ()))
    return [*shipment.hidden, *(history.bundle if history else ()), *sent]
