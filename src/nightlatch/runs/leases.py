"""Which worker may advance a queued task.

Invariants:
- A lease is an event, and it stands for as long as it is the latest of its task.
- Whatever a worker or its agent records is checked against the lease in the same transaction.
- A silent pulse only lets another worker take over. No clock decides who may write.
"""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nightlatch.guard.gate import Gate
from nightlatch.guard.judge import Judge
from nightlatch.guard.policies import Policies
from nightlatch.ledger.askers import LEASE
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import Refusal
from nightlatch.model.events import Event
from nightlatch.runs import pulses

TOPIC = LEASE
HELD, FREE = "held", "free"

_LOST = "This worker has lost the task, and can do nothing more for it."


class Deposed(Refusal):
    """Another worker, or a person, has taken the task."""


@dataclass(frozen=True)
class Lease:
    run: str
    epoch: int
    seq: int
    worker: str

    @classmethod
    def held_on(cls, ledger: Ledger, run: str) -> "Lease | None":
        """Its holder may be dead."""
        event = ledger.event(subject=f"{TOPIC}:{run}")
        if event is None or event.status != HELD:
            return None
        return cls(run, event.body["epoch"], event.seq, event.body["worker"])

    @classmethod
    def take(cls, ledger: Ledger, run: str, worker: str, seconds: float) -> "Lease":
        """Deposes whoever holds it."""
        subject = f"{TOPIC}:{run}"
        with ledger.transaction():
            last = ledger.event(subject=subject)
            epoch = last.body["epoch"] + 1 if last else 1
            body = {"version": 1, "epoch": epoch, "worker": worker}
            event = ledger.append("lease.taken", body, subject=subject, status=HELD)
            lease = cls(run, epoch, event.seq, worker)
            pulses.Pulse(ledger, lease.pulse, seconds).beat()
        return lease

    @property
    def pulse(self) -> str:
        return f"{TOPIC}:{self.run}:{self.epoch}"

    def stands(self, ledger: Ledger) -> bool:
        subject = ledger.subject(TOPIC, self.run)
        return subject is not None and subject.latest == self.seq

    def end(self, ledger: Ledger, **facts: object) -> None:
        with ledger.transaction():
            if self.stands(ledger):
                body = {"version": 1, "epoch": self.epoch, "worker": self.worker, **facts}
                ledger.append("lease.ended", body, subject=f"{TOPIC}:{self.run}", status=FREE)


class LeasedLedger(Ledger):
    """The ledger as a worker has it for one task. `leaving` is set once the worker is shutting down."""

    def __init__(self, plain: Ledger, lease: Lease, leaving: threading.Event) -> None:
        super().__init__(plain.chain, plain.workspace, plain.project)
        self.lease, self.leaving = lease, leaving

    def append(self, kind: str, body: Mapping[str, Any], **place: str) -> Event:
        with self.transaction():
            if not self.lease.stands(self):
                raise Deposed(_LOST)
            return super().append(kind, body, **place)


def put_under(gate: Gate, lease: Lease, leaving: threading.Event) -> None:
    """For a gate that nothing has used yet."""
    gate.ledger = LeasedLedger(gate.ledger, lease, leaving)
    gate.policies, gate.judge = Policies(gate.ledger), Judge(gate.ledger)


def reason_to_let_go(ledger: Ledger) -> str:
    """Why a worker has to end what it has started. Empty anywhere but on a worker."""
    if not isinstance(ledger, LeasedLedger):
        return ""
    if ledger.leaving.is_set():
        return "Its worker is shutting down."
    return "" if ledger.lease.stands(ledger) else _LOST
