"""The folders in which a machine's workers keep their clones."""

import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from nightlatch.approvals import requests
from nightlatch.approvals.requests import Stage
from nightlatch.fleet.shipments import Shipment
from nightlatch.guard.gate import Gate
from nightlatch.ledger.ledger import Ledger
from nightlatch.runs.journal import TOPIC, Journal
from nightlatch.runs.leases import TOPIC as LEASES
from nightlatch.runs.locks import Busy, Lock
from nightlatch.runs.site import store_of
from nightlatch.runs.state import Status
from nightlatch.runs.worktrees import FOLDER
from nightlatch.scoring.files import remove
from nightlatch.undo.recorder import store_for

_CLOSED = (Stage.USED, Stage.DONE, Stage.FAILED, Stage.REJECTED, Stage.EDITED, Stage.WITHDRAWN)


def usual_place() -> Path:
    """Not in the state folder, which agents may not touch."""
    return Path(platformdirs.user_data_dir("nightlatch-work"))


def yard_in(place: Path, ledger: Ledger) -> Path:
    """The part that belongs to this state folder and project."""
    return place.resolve() / f"{ledger.chain.machine}-{ledger.fingerprint(ledger.project)[:6]}"


@dataclass(frozen=True)
class Berth:
    """One clone, named RUN.EPOCH. A worker that takes over never shares one with the worker before it."""

    ledger: Ledger
    top: Path

    @property
    def private(self) -> Path:
        return self.ledger.chain.state / "fleet" / self.top.name

    @property
    def lock(self) -> Lock:
        return Lock(self.ledger, self.private)

    def clear(self, gate: Gate, journal: Journal) -> None:
        inside = Shipment.kept_as(self.ledger, journal.start.body["shipment"]).workspace
        worktree = self.top / inside / FOLDER / journal.run / inside
        for store in (store_of(gate, worktree), store_for(self.ledger, worktree), self.private):
            shutil.rmtree(store, ignore_errors=True)
        remove(self.top)


def clear_finished(gate: Gate, yard: Path) -> None:
    """Removes the clones that no worker will use again, and that no held call may still run in."""
    for top in yard.glob("*.*"):
        berth, run = Berth(gate.ledger, top), top.stem
        with suppress(Busy), berth.lock.held():
            if _is_done_with(gate.ledger, top) and not _has_open_requests(gate.ledger, run):
                berth.clear(gate, Journal(gate.ledger, run))


def _is_done_with(ledger: Ledger, top: Path) -> bool:
    task, lease = ledger.subject(TOPIC, top.stem), ledger.event(subject=f"{LEASES}:{top.stem}")
    if task is None or lease is None:
        return False
    return task.status in (Status.VERIFIED, Status.ABORTED) or lease.body.get("folder") != str(top)


def _has_open_requests(ledger: Ledger, run: str) -> bool:
    renewable_since = time.time() - requests.KEPT_SECONDS
    return any(
        request.status not in _CLOSED and request.latest_at > renewable_since
        for request in ledger.subjects("request", run=run)
    )
