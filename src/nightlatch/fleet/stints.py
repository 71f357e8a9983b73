"""One worker's time with one task: from taking the lease until the task ends, waits, or is taken away."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from nightlatch.fleet.checkpoints import WorkerSite
from nightlatch.fleet.clones import History, check_out, send_remote_history
from nightlatch.fleet.folders import Berth
from nightlatch.fleet.queueing import needs_a_worker
from nightlatch.fleet.shipments import Shipment, receive_hidden
from nightlatch.guard.gate import Gate
from nightlatch.model.errors import NightlatchError, Unavailable
from nightlatch.model.events import Event
from nightlatch.runs import afar, leases
from nightlatch.runs.journal import Journal
from nightlatch.runs.leases import Deposed, Lease, LeasedLedger, put_under
from nightlatch.runs.locks import Busy, Lock
from nightlatch.runs.moves import Need, Rerouted, Stalled
from nightlatch.runs.pulses import Pulse
from nightlatch.runs.routing import first_route
from nightlatch.runs.runner import Runner
from nightlatch.runs.starting import pin_checks
from nightlatch.runs.state import Due, Status
from nightlatch.runs.supervision import choose_protection
from nightlatch.runs.turns import require_agent

MOST_LOSSES = 5
"""Workers in a row that may die with one task, before it is taken to be the cause."""

_CLONED = "task.cloned"
_RETRY_SECONDS = 0.5
_LONGEST_REASON = 3000


@dataclass(frozen=True)
class Post:
    """What a worker brings to each of its tasks."""

    gate: Gate
    name: str
    yard: Path
    lease_seconds: float
    confine: bool | None
    watcher: Callable[[Event], None]
    on_output: Callable[[str], None]
    leaving: threading.Event = field(default_factory=threading.Event)


def work_on(post: Post, run: str) -> None:
    """Does nothing unless the task needs a worker. Raises Deposed if another takes it meanwhile."""
    ledger = post.gate.ledger
    journal = Journal(ledger, run)
    journal.watcher = post.watcher
    with ledger.transaction():
        if post.leaving.is_set() or not needs_a_worker(journal):
            return
        last = ledger.event(subject=f"{leases.TOPIC}:{run}")
        lease = Lease.take(ledger, run, post.name, post.lease_seconds)
        if last and last.status == leases.HELD:
            journal.note("task.taken-over", {"worker": post.name, "silent": last.body["worker"]})
        else:
            journal.note("task.taken", {"worker": post.name})
    with Pulse(ledger, lease.pulse, post.lease_seconds).beating(), ExitStack() as locks:
        _Stint(post, lease, _berth(post, journal, lease, last, locks)).see_through()


def history_of(journal: Journal, shipment: Shipment) -> History | None:
    """None until a worker has fetched the branch that the task follows."""
    fetched = (History.model_validate_json(journal.text(e.body["history"])) for e in journal.events(_CLONED))
    return next(fetched, shipment.history)


def _berth(post: Post, journal: Journal, lease: Lease, last: Event | None, locks: ExitStack) -> Berth:
    """The clone that this machine left the task in, if nothing has happened since, or else a new one."""
    left = last.body if last else {}
    if left.get("point") == afar.last_checkpoint(journal) and Path(left["folder"]).parent == post.yard:
        berth = Berth(journal.ledger, Path(left["folder"]))
        with suppress(Busy):
            locks.enter_context(berth.lock.held())
            if berth.top.is_dir() and berth.private.is_dir():
                return berth
    berth = Berth(journal.ledger, post.yard / f"{lease.run}.{lease.epoch}")
    locks.enter_context(berth.lock.held())
    return berth


class _Stint:
    def __init__(self, post: Post, lease: Lease, berth: Berth) -> None:
        self._post, self._lease, self._berth = post, lease, berth
        self._ledger = LeasedLedger(post.gate.ledger, lease, post.leaving)
        self._is_laid_out = berth.top.is_dir()

    def see_through(self) -> None:
        """After an outage it starts over from the ledger, as it would after a crash."""
        while True:
            try:
                self._attempt()
                return
            except Unavailable:
                if self._post.leaving.wait(_RETRY_SECONDS):
                    raise

    def _attempt(self) -> None:
        journal = Journal(self._ledger, self._lease.run)
        journal.watcher = self._post.watcher
        try:
            self._advance(journal)
        except (Deposed, Unavailable):
            raise
        except Exception as error:
            if not isinstance(error, NightlatchError | OSError):
                logging.exception("Run %s failed", journal.run)
            cause = str(error).replace(f"{self._berth.private}/", "")  # the person knows the file by its name
            self._call_a_person(f"The worker {self._post.name} cannot go on. {cause}"[:_LONGEST_REASON])
            return
        left = {"folder": str(self._berth.top), "point": afar.last_checkpoint(journal)}
        self._lease.end(self._ledger, **left)

    def _advance(self, journal: Journal) -> None:
        self._require_no_crash_loop()
        shipment = Shipment.kept_as(self._ledger, journal.start.body["shipment"])
        history = history_of(journal, shipment) or self._fetch(journal, shipment)
        workspace, chain = self._berth.top / shipment.workspace, self._ledger.chain
        if not self._is_laid_out:
            self._berth.clear(self._post.gate, journal)
            self._berth.private.mkdir(parents=True)
            self._berth.top.mkdir(mode=0o700, parents=True)
            check_out(self._ledger, history, self._berth.top, shipment.git_settings)
        gate = Gate(workspace, chain.state, chain.url)
        put_under(gate, self._lease, self._post.leaving)
        journal.orders = shipment.orders_in(workspace, self._berth.private)
        confined = choose_protection(gate.policies.in_force().policy, self._post.confine).confined
        site = WorkerSite(gate, journal, history.commit, confined=confined)
        if not self._is_laid_out:
            receive_hidden(self._ledger, shipment, journal.orders)
            site.restore()
            self._is_laid_out = True
        with Lock(gate.ledger, journal.orders.path).held():
            if journal.pins.origin or _pin(gate, journal, site):
                Runner(gate, journal, confined=confined, on_output=self._post.on_output, site=site).run()

    def _fetch(self, journal: Journal, shipment: Shipment) -> History:
        url = shipment.follows_at or shipment.git_settings["remote.origin.url"]
        history = send_remote_history(self._ledger, url, shipment.follows, is_origin=not shipment.follows_at)
        kept = journal.keep(history.model_dump_json())
        journal.note(_CLONED, {"branch": shipment.follows, "commit": history.commit, "history": kept})
        return history

    def _require_no_crash_loop(self) -> None:
        subject = f"{leases.TOPIC}:{self._lease.run}"
        earlier = self._ledger.events(subject=subject, before=self._lease.seq, newest_first=True)
        if len(list(takewhile(lambda event: event.status == leases.HELD, earlier))) >= MOST_LOSSES:
            raise NightlatchError(f"{MOST_LOSSES} workers in a row went silent while they had this task.")

    def _call_a_person(self, reason: str) -> None:
        with self._ledger.transaction():
            journal = Journal(self._ledger, self._lease.run)
            journal.watcher = self._post.watcher
            afar.write_off(journal)
            if journal.state.status is Status.RUNNING:
                if journal.state.due is not Due.PAUSE:
                    journal.record(Stalled(reason))
                journal.call(Need.PAUSED, journal.state.pause)
            self._lease.end(self._ledger)


def _pin(gate: Gate, journal: Journal, site: WorkerSite) -> bool:
    """What `run` does before it begins. False if it was stopped first."""
    orders = journal.orders
    require_agent(orders, site.folder)
    point = site.take()
    route = first_route(orders, site, point, gate.policies.in_force().policy.sensitive)
    try:
        baseline = pin_checks(orders, site, point)
    except NightlatchError:
        if site.stopped():
            return False
        raise
    if route != journal.state.route:
        journal.record(Rerouted(route, orders.workflow.phases_on(route), "the paths in its scope"))
    journal.pin(baseline.pins, warnings=baseline.warnings)
    return True
