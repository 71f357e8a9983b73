"""The folders in which a machine's workers keep their clones."""

import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from nightlatch.approvals import requests
from nightlatch.approvals.requests import Request, Stage
from nightlatch.fleet.shipments import Shipment
from nightlatch.guard.couriers import ensure_errand_runner
from nightlatch.guard.gate import Gate
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.places import WORKTREES
from nightlatch.runs.journal import TOPIC, Journal
from nightlatch.runs.leases import TOPIC as LEASES
from nightlatch.runs.locks import Busy, Lock
from nightlatch.runs.site import store_of
from nightlatch.runs.state import Status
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

    def workspace(self, journal: Journal) -> Path:
        return self.top / Shipment.kept_as(self.ledger, journal.start.body["shipment"]).workspace

    def clear(self, gate: Gate, journal: Journal) -> None:
        inside = self.workspace(journal).relative_to(self.top)
        worktree = self.top / inside / WORKTREES / journal.run / inside
        for store in (store_of(gate, worktree), store_for(self.ledger, worktree), self.private):
            shutil.rmtree(store, ignore_errors=True)
        remove(self.top)


def clear_finished(gate: Gate, yard: Path) -> None:
    """Removes the clones that no worker will use again, and that no held call may still run in."""
    for top in yard.glob("*.*"):
        berth = Berth(gate.ledger, top)
        with suppress(Busy), berth.lock.held():
            if _is_done_with(gate.ledger, top) and not _has_open_requests(gate.ledger, top):
                berth.clear(gate, Journal(gate.ledger, top.stem))


def attend_requests(ledger: Ledger, yard: Path) -> None:
    """What carries out a clone's approved commands does not outlive a restart of the machine."""
    for top in yard.glob("*.*"):
        if _has_open_requests(ledger, top):
            workspace = Berth(ledger, top).workspace(Journal(ledger, top.stem))
            ensure_errand_runner(Ledger(ledger.chain, str(workspace), ledger.project))


def _is_done_with(ledger: Ledger, top: Path) -> bool:
    task, lease = ledger.subject(TOPIC, top.stem), ledger.event(subject=f"{LEASES}:{top.stem}")
    if task is None or lease is None:
        return False
    return task.status in (Status.VERIFIED, Status.ABORTED) or lease.body.get("folder") != str(top)


def _has_open_requests(ledger: Ledger, top: Path) -> bool:
    """Those that were made in this clone. The run may have had others."""
    renewable_since = time.time() - requests.KEPT_SECONDS
    return any(
        Path(Request.load(ledger, subject).asker.checkout).is_relative_to(top)
        for subject in ledger.subjects("request", run=top.stem)
        if subject.status not in _CLOSED and subject.latest_at > renewable_since
    )
