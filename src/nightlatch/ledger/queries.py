"""Look-ups of events and subjects by any mix of columns."""

import json
import re
from collections.abc import Iterator
from dataclasses import fields
from functools import cache

import sqlalchemy as sa

from nightlatch.ledger.database import Database, Row, Statement
from nightlatch.ledger.tables import events, subjects
from nightlatch.model.errors import NightlatchError
from nightlatch.model.events import Event, Subject

FIRST_PAGE = 4
_LARGEST_PAGE = 1024
LAST_SEQ = 2**62


def event_rows(
    database: Database,
    where: dict[str, object],
    *,
    after: int = 0,
    before: int = LAST_SEQ,
    containing: str = "",
    newest_first: bool = False,
    page: int = FIRST_PAGE,
) -> Iterator[Row]:
    """Reads growing pages: a glance is cheap, memory stays flat, and no writer waits for the reader."""
    statement = _events_where(tuple(where), newest_first, bool(containing))
    where = where | ({"containing": re.sub(r"[%_^]", r"^\g<0>", containing)} if containing else {})
    while True:
        rows = database.run(statement, after=after, before=before, page=page, **where)
        yield from rows
        if len(rows) < page:
            return
        after, before = (after, rows[-1][0]) if newest_first else (rows[-1][0], before)
        page = min(page * 4, _LARGEST_PAGE)


def count_events(database: Database, where: dict[str, object], after: int) -> int:
    return int(database.run(_count_where(tuple(where)), after=after, **where)[0][0])


def to_event(row: Row) -> Event:
    seq, event_id, at, kind, workspace, run, subject, status, body, _ = row
    try:
        return Event(seq, event_id, at, kind, workspace, run, subject or "", status, json.loads(body))
    except (TypeError, ValueError) as error:
        raise NightlatchError(f"Event {seq} in the ledger is damaged. Run `nightlatch verify`.") from error


def find_subjects(database: Database, where: dict[str, object], after: int) -> list[Subject]:
    bound = {"after": after} if after else {}
    found = [
        Subject(*row) for row in database.run(_subjects_where(tuple(where), bool(after)), **where, **bound)
    ]
    return sorted(found, key=lambda subject: subject.opened)


def _equal(table: sa.Table, columns: tuple[str, ...]) -> list[sa.ColumnElement[bool]]:
    return [table.c[column] == sa.bindparam(column) for column in columns]


@cache
def _events_where(columns: tuple[str, ...], newest_first: bool, searching: bool) -> Statement:
    conditions = [
        *_equal(events, columns),
        events.c.seq > sa.bindparam("after"),
        events.c.seq < sa.bindparam("before"),
    ]
    if searching:
        text = events.c.id + " " + events.c.kind + " " + events.c.run + " " + events.c.body
        conditions.append(text.contains(sa.bindparam("containing"), escape="^"))
    order = events.c.seq.desc() if newest_first else events.c.seq
    return Statement(events.select().where(*conditions).order_by(order).limit(sa.bindparam("page")))


@cache
def _count_where(columns: tuple[str, ...]) -> Statement:
    conditions = (*_equal(events, columns), events.c.seq > sa.bindparam("after"))
    return Statement(sa.select(sa.func.count()).select_from(events).where(*conditions))


@cache
def _subjects_where(columns: tuple[str, ...], bounded: bool) -> Statement:
    query = sa.select(*(subjects.c[field.name] for field in fields(Subject))).where(
        *_equal(subjects, columns)
    )
    return Statement(query.where(subjects.c.latest > sa.bindparam("after")) if bounded else query)
