"""Checks the ledger against its key and its heads, and mends what can be mended."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from nightlatch.ledger import derived, queries
from nightlatch.ledger.chain import Chain
from nightlatch.ledger.database import Database, Row
from nightlatch.ledger.head import START, Link
from nightlatch.ledger.ledger import EVERYWHERE, Ledger
from nightlatch.ledger.payloads import payload_rows
from nightlatch.ledger.sqlite import Sqlite
from nightlatch.model.errors import NightlatchError, Unavailable
from nightlatch.model.people import person

_MOST_FAULTS = 20
_DAMAGE = (NightlatchError, ArithmeticError, AttributeError, TypeError, ValueError)


@dataclass
class Integrity:
    events: int = 0
    head: str = str(START)
    faults: list[str] = field(default_factory=list)
    accepted: list[str] = field(default_factory=list)
    """Losses that a person has acknowledged with `repair`."""


def verify(chain: Chain, kept: Collection[Link] = ()) -> Integrity:
    """`kept` are heads that were exported earlier. Writers wait only while the chain's own head is read."""
    with chain.transaction(despite_loss=True):
        end = chain.end()
        loss = chain.loss(end)
    with chain.database.snapshot() as snapshot:
        return examine(chain, snapshot, {end, *kept}, loss)


def examine(chain: Chain, database: Database, heads: Collection[Link], loss: str = "") -> Integrity:
    """Checks a database that holds still, with the key of `chain`."""
    found = Integrity()
    with _scratch(chain) as replayed:
        end = _walk(chain, database, replayed, found)
        found.head = str(end)
        found.faults[:0] = filter(None, (loss, *(_departure(database, end, head) for head in sorted(heads))))
        if not found.faults:
            found.faults += _compare_derived(database, replayed)
    for digest, _, sealed in payload_rows(database):
        try:
            chain.key.unseal(sealed, str(digest))
        except NightlatchError as error:
            found.faults.append(str(error))
    del found.faults[_MOST_FAULTS:]
    return found


def repair(chain: Chain) -> str:
    """Accepts a lost end, on the record, and rebuilds the derived tables. An edited event stays a fault."""
    with _scratch(chain) as replayed:
        with chain.database.snapshot() as snapshot:
            last = _replay(snapshot, replayed, 0)
        with chain.transaction(despite_loss=True):
            _replay(chain.database, replayed, last)
            for table in derived.TABLES:
                chain.database.run(f"DELETE FROM {table}")
                chain.database.load(table, replayed.run(f"SELECT * FROM {table}"))
            loss = chain.loss(chain.end())
            # The subject has other processes forget what they read from the old tables.
            body = {"by": person(), "loss": loss}
            Ledger(chain, EVERYWHERE).append("ledger.repaired", body, subject="ledger:repaired")
    return loss


@contextmanager
def _scratch(chain: Chain) -> Iterator[Database]:
    with (
        tempfile.TemporaryDirectory(dir=chain.state) as folder,
        closing(Sqlite(Path(folder, "replayed.db"))) as database,
    ):
        database.begin()
        yield database


def _replay(database: Database, replayed: Database, last: int) -> int:
    """Applies the events after `last` that are still legible, and returns the number of the newest."""
    for row in queries.event_rows(database, {}, after=last):
        last = row[0]
        try:
            derived.apply(replayed, queries.to_event(row))
        except Unavailable:
            raise
        except _DAMAGE:
            continue  # `verify` goes on reporting it
    return last


def _walk(chain: Chain, database: Database, replayed: Database, found: Integrity) -> Link:
    previous = START
    for row in queries.event_rows(database, {}, after=-queries.LAST_SEQ):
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


def _departure(database: Database, end: Link, head: Link) -> str:
    """Says how the chain fails to pass through a head that it once had, if it does."""
    if head.seq > end.seq:
        return (
            "The ledger has been cut short or rolled back: "
            f"it ends at event {end.seq}, and once reached {head.seq}."
        )
    if head != START and database.run("SELECT mac FROM events WHERE seq = :seq", seq=head.seq) != [
        (head.mac,)
    ]:
        return (
            f"Event {head.seq} is not the one that was once the head: "
            "the ledger has been rolled back or re-chained since, or that head is another ledger's."
        )
    return ""


def _compare_derived(actual: Database, replayed: Database) -> list[str]:
    return [
        f"The table of {table} does not follow from the events. `nightlatch repair` rebuilds it."
        for table in derived.TABLES
        if set(actual.run(f"SELECT * FROM {table}")) != set(replayed.run(f"SELECT * FROM {table}"))
    ]
