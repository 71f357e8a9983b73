"""Keeps the tables that are a function of the events alone, so they can be rebuilt and checked."""

from collections.abc import Iterator
from decimal import Decimal
from math import inf

from nightlatch.ledger.database import Database, Write
from nightlatch.model.events import Event

TABLES = ("subjects", "spending")

_MOVE = """
    INSERT INTO subjects
        (workspace, topic, name, run, status, fingerprint, opened, opened_at, latest, latest_at)
    VALUES (:workspace, :topic, :name, :run, :status, :fingerprint, :seq, :at, :seq, :at)
    ON CONFLICT (workspace, topic, name) DO UPDATE
    SET status = coalesce(nullif(:status, ''), subjects.status), latest = :seq, latest_at = :at
"""
_SPEND = """
    INSERT INTO spending (workspace, meter, at, seq, total) VALUES (:workspace, :meter, :at, :seq, :total)
"""
_TOTAL_BEFORE = """
    SELECT at, total FROM spending WHERE workspace = :workspace AND meter = :meter AND at < :before
    ORDER BY at DESC, seq DESC LIMIT 1
"""

Totals = dict[tuple[str, str], tuple[float, Decimal]]
"""When each meter last moved, and its total, for as long as nobody else has written."""


def apply(database: Database, event: Event) -> None:
    database.write(list(writes(database, event, {})))


def writes(database: Database, event: Event, known: Totals) -> Iterator[Write]:
    if event.subject:
        yield _MOVE, _move(event)
    for meter, amount in event.body.get("spent", ()):
        last_at, total = _latest(database, event.workspace, meter, known)
        at = max(event.at, last_at)  # a clock that is set back must not reorder the totals
        total += Decimal(amount)
        known[event.workspace, meter] = at, total
        yield (
            _SPEND,
            {"workspace": event.workspace, "meter": meter, "at": at, "seq": event.seq, "total": str(total)},
        )


def spent_since(database: Database, workspace: str, meter: str, since: float, known: Totals) -> Decimal:
    last_at, total = _latest(database, workspace, meter, known)
    if last_at < since:
        return Decimal(0)
    return total - _total_before(database, workspace, meter, since)[1] if since > 0 else total


def _latest(database: Database, workspace: str, meter: str, known: Totals) -> tuple[float, Decimal]:
    if (workspace, meter) not in known:
        known[workspace, meter] = _total_before(database, workspace, meter, inf)
    return known[workspace, meter]


def _total_before(database: Database, workspace: str, meter: str, before: float) -> tuple[float, Decimal]:
    rows = database.run(_TOTAL_BEFORE, workspace=workspace, meter=meter, before=before)
    return (rows[0][0], Decimal(rows[0][1])) if rows else (0.0, Decimal(0))


def _move(event: Event) -> dict[str, object]:
    topic, _, name = event.subject.partition(":")
    return {
        "workspace": event.workspace,
        "topic": topic,
        "name": name,
        "run": event.run,
        "status": event.status,
        "fingerprint": event.body.get("fingerprint", ""),
        "seq": event.seq,
        "at": event.at,
    }
