"""Keeps the tables that are a function of the events alone, so they can be rebuilt and checked."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from math import inf

from nightlatch.ledger.database import Database, Row, Write
from nightlatch.model.events import Event

TABLES = ("subjects", "spending")

_MOVE = """
    INSERT INTO subjects
        (workspace, topic, name, run, status, fingerprint, opened, opened_at, latest, latest_at)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (workspace, topic, name) DO UPDATE
    SET status = coalesce(nullif(excluded.status, ''), subjects.status),
        latest = excluded.latest, latest_at = excluded.latest_at
"""
_SPEND = "INSERT INTO spending (workspace, meter, at, seq, total) VALUES (?, ?, ?, ?, ?)"
_METER = "SELECT at, total FROM spending WHERE workspace = :workspace AND meter = :meter"
_LAST = f"{_METER} ORDER BY at DESC, seq DESC LIMIT 1"
_AROUND = f"""
    SELECT * FROM ({_METER} AND at < :since ORDER BY at DESC, seq DESC LIMIT 1) AS earlier UNION ALL
    SELECT * FROM ({_METER} AND at >= :since ORDER BY at, seq LIMIT 1) AS later
"""


@dataclass(slots=True)
class Reading:
    """When a meter last moved, and its total."""

    at: float
    total: Decimal
    gap: tuple[float, float] = (inf, inf)
    """The two moves between which its window last began. The window mostly begins there for a while."""
    total_in_gap: Decimal = Decimal(0)


Totals = dict[tuple[str, str], Reading]
"""True for as long as nobody else has written."""


def apply(database: Database, event: Event) -> None:
    database.write(list(writes(database, event, {})))


def writes(database: Database, event: Event, known: Totals) -> Iterator[Write]:
    if event.subject:
        yield _MOVE, _move(event)
    for meter, amount in event.body.get("spent", ()):
        reading = _reading(database, event.workspace, meter, known)
        reading.at = at = max(event.at, reading.at)  # a clock that is set back must not reorder the totals
        reading.total = total = reading.total + Decimal(amount)
        yield _SPEND, (event.workspace, meter, at, event.seq, str(total))


def spent_since(database: Database, workspace: str, meter: str, since: float, known: Totals) -> Decimal:
    reading = _reading(database, workspace, meter, known)
    if reading.at < since:
        return Decimal(0)
    if since <= 0:
        return reading.total
    if not reading.gap[0] < since <= reading.gap[1]:
        *earlier, (later, _) = sorted(database.run(_AROUND, workspace=workspace, meter=meter, since=since))
        at, total = earlier[0] if earlier else (0.0, 0)
        reading.gap, reading.total_in_gap = (at, later), Decimal(total)
    return reading.total - reading.total_in_gap


def _reading(database: Database, workspace: str, meter: str, known: Totals) -> Reading:
    if (reading := known.get((workspace, meter))) is None:
        rows = database.run(_LAST, workspace=workspace, meter=meter)
        at, total = rows[0] if rows else (0.0, 0)
        reading = known[workspace, meter] = Reading(at, Decimal(total))
    return reading


def _move(event: Event) -> Row:
    topic, _, name = event.subject.partition(":")
    fingerprint, when = event.body.get("fingerprint", ""), (event.seq, event.at)
    return event.workspace, topic, name, event.run, event.status, fingerprint, *when, *when
