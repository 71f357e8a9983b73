"""Keeps the tables that are a function of the events alone, so they can be rebuilt and checked."""

from decimal import Decimal
from math import inf

from nightlatch.ledger.database import Database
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


def apply(database: Database, event: Event) -> None:
    if event.subject:
        _move_subject(database, event)
    for meter, amount in event.body.get("spent", ()):
        last_at, total = _total_before(database, event.workspace, meter, inf)
        database.run(
            _SPEND,
            workspace=event.workspace,
            meter=meter,
            at=max(event.at, last_at),  # a clock that is set back must not reorder the totals
            seq=event.seq,
            total=str(total + Decimal(amount)),
        )


def spent_since(database: Database, workspace: str, meter: str, since: float) -> Decimal:
    return (
        _total_before(database, workspace, meter, inf)[1]
        - _total_before(database, workspace, meter, since)[1]
    )


def _total_before(database: Database, workspace: str, meter: str, before: float) -> tuple[float, Decimal]:
    rows = database.run(_TOTAL_BEFORE, workspace=workspace, meter=meter, before=before)
    return (rows[0][0], Decimal(rows[0][1])) if rows else (0.0, Decimal(0))


def _move_subject(database: Database, event: Event) -> None:
    topic, _, name = event.subject.partition(":")
    database.run(
        _MOVE,
        workspace=event.workspace,
        topic=topic,
        name=name,
        run=event.run,
        status=event.status,
        fingerprint=event.body.get("fingerprint", ""),
        seq=event.seq,
        at=event.at,
    )
