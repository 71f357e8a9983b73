"""Keeps the tables that are a function of the events alone, so they can be rebuilt and checked."""

from decimal import Decimal
from math import inf

import sqlalchemy as sa

from nightlatch.ledger.database import Database, Statement
from nightlatch.ledger.tables import spending, subjects
from nightlatch.model.events import Event

_OPEN = Statement(subjects.insert())
_MOVE = Statement(
    subjects.update()
    .where(
        subjects.c.workspace == sa.bindparam("of_workspace"),
        subjects.c.topic == sa.bindparam("of_topic"),
        subjects.c.name == sa.bindparam("of_name"),
    )
    .values(
        status=sa.func.coalesce(sa.bindparam("new_status"), subjects.c.status),
        latest=sa.bindparam("seq"),
        latest_at=sa.bindparam("at"),
    )
    .returning(subjects.c.name)
)
_SPEND = Statement(spending.insert())
_TOTAL_BEFORE = Statement(
    sa.select(spending.c.at, spending.c.total)
    .where(
        spending.c.workspace == sa.bindparam("workspace"),
        spending.c.meter == sa.bindparam("meter"),
        spending.c.at < sa.bindparam("before"),
    )
    .order_by(spending.c.at.desc(), spending.c.seq.desc())
    .limit(1)
)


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
    moved = database.run(
        _MOVE,
        of_workspace=event.workspace,
        of_topic=topic,
        of_name=name,
        new_status=event.status or None,
        seq=event.seq,
        at=event.at,
    )
    if not moved:
        database.run(
            _OPEN,
            workspace=event.workspace,
            topic=topic,
            name=name,
            run=event.run,
            status=event.status,
            fingerprint=event.body.get("fingerprint", ""),
            opened=event.seq,
            opened_at=event.at,
            latest=event.seq,
            latest_at=event.at,
        )
