"""The queue is the ledger: a queued task is one that has work due and no living worker."""

import time

from nightlatch.fleet.shipments import Shipment
from nightlatch.guard.memory import RunMemory
from nightlatch.ledger.ledger import Ledger, new_id
from nightlatch.model.people import acting_as
from nightlatch.runs.homes import at_work
from nightlatch.runs.journal import Journal
from nightlatch.runs.risk import Route
from nightlatch.runs.state import HEAVY, Status
from nightlatch.runs.turns import agent_name
from nightlatch.scoring.results import Baseline, Pins

_UNPINNED = Baseline(pins=Pins(origin="", point=""))
"""The checks are pinned by the first worker, since what they do depends on the machine."""


def enqueue(ledger: Ledger, shipment: Shipment, by: str) -> str:
    """Returns the new run."""
    orders = shipment.orders
    run, agent = f"{orders.name}-{new_id()[:6]}", agent_name(orders)
    base = shipment.history.commit if shipment.history else shipment.follows
    with ledger.transaction():
        facts = {"agent": agent, "base": base, "by": by, "shipment": shipment.keep(ledger)}
        Journal.begin(ledger, run, orders, orders.task.route or Route.STANDARD, _UNPINNED, **facts)
        with acting_as(shipment.requester):  # the guard takes the requester from a run's first start
            RunMemory(ledger, run).start(agent)
    return run


def needs_a_worker(journal: Journal) -> bool:
    if not journal.is_queued or journal.state.status is not Status.RUNNING:
        return False
    return not (at_work(journal) or held_back(journal))


def is_at_rest(journal: Journal) -> bool:
    """Whether nothing more happens to it until a person acts."""
    if journal.state.status is not Status.RUNNING:
        return True
    standing = RunMemory(journal.ledger, journal.run).standing()
    return bool(standing.stopped or standing.frozen) and not at_work(journal)


def held_back(journal: Journal) -> str:
    """Why no worker may take it for now."""
    state = journal.state
    if state.due not in HEAVY:
        return ""
    standing = RunMemory(journal.ledger, journal.run).standing()
    if standing.stopped or standing.frozen:
        return f"stopped: {standing.stopped}" if standing.stopped else f"frozen: {standing.frozen}"
    return "waits for its provider's usage limit to lift" if state.not_before > time.time() else ""
