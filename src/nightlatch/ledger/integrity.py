"""Checks the ledger against its key and its head, and mends what can be mended."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from nightlatch.ledger import derived, queries
from nightlatch.ledger.chain import Chain
from nightlatch.ledger.database import Database, Row
from nightlatch.ledger.head import START, Link
from nightlatch.ledger.ledger import EVERYWHERE, Ledger
from nightlatch.ledger.sqlite import Sqlite
from nightlatch.model.errors import NightlatchError
from nightlatch.model.people import person

_MOST_FAULTS = 20


@dataclass
class Integrity:
    events: int = 0
    head: str = START.mac
    faults: list[str] = field(default_factory=list)
    accepted: list[str] = field(default_factory=list)
    """Losses that a person has acknowledged with `repair`."""


def verify(chain: Chain) -> Integrity:
    found = Integrity()
    with tempfile.TemporaryDirectory(dir=chain.state) as folder:
        replayed = Sqlite(Path(folder, "replayed.db"))
        replayed.begin()
        end = _walk(chain, START, replayed, found)
        # Writers wait only for the events that came in during the long walk.
        with chain.transaction(despite_loss=True):
            end = _walk(chain, end, replayed, found)
            if loss := chain.loss(end):
                found.faults.append(loss)
            if not found.faults:
                found.faults += _compare_derived(chain.database, replayed)
        replayed.finish()
    for digest in chain.payloads:
        try:
            chain.payloads.fetch(digest)
        except NightlatchError as error:
            found.faults.append(str(error))
    found.head = end.mac
    del found.faults[_MOST_FAULTS:]
    return found


def repair(chain: Chain) -> str:
    """Accepts a lost end, on the record, and rebuilds the derived tables. An edited event stays a fault."""
    with chain.transaction(despite_loss=True):
        loss = chain.loss(chain.end())
        for table in derived.TABLES:
            chain.database.run(f"DELETE FROM {table}")
        for row in queries.event_rows(chain.database, {}):
            derived.apply(chain.database, queries.to_event(row))
        Ledger(chain, EVERYWHERE).append("ledger.repaired", {"by": person(), "loss": loss})
    return loss


def _walk(chain: Chain, previous: Link, replayed: Database, found: Integrity) -> Link:
    after = previous.seq or -(2**62)
    for row in queries.event_rows(chain.database, {}, after=after):
        link = Link(row[0], row[-1])
        if link.seq != previous.seq + 1:
            found.faults.append(f"Events are missing between {previous.seq} and {link.seq}.")
        elif not _is_authentic(chain, previous, row):
            found.faults.append(f"Event {link.seq} has been edited, or was chained without the key.")
        elif not found.faults:
            event = queries.to_event(row)
            derived.apply(replayed, event)
            if event.kind == "ledger.repaired" and event.body["loss"]:
                found.accepted.append(
                    f"{event.body['loss']} {event.body['by']} accepted that at event {event.seq}."
                )
        found.events += 1
        previous = link
    return previous


def _is_authentic(chain: Chain, previous: Link, row: Row) -> bool:
    return (
        not any(isinstance(column, bytes) for column in row) and chain.mac(previous.mac, row[:-1]) == row[-1]
    )


def _compare_derived(actual: Database, replayed: Database) -> list[str]:
    return [
        f"The table of {table} does not follow from the events. `nightlatch repair` rebuilds it."
        for table in derived.TABLES
        if set(actual.run(f"SELECT * FROM {table}")) != set(replayed.run(f"SELECT * FROM {table}"))
    ]
