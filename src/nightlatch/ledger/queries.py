"""Look-ups of events and subjects by any mix of columns."""

import json
import re
from collections.abc import Iterator
from dataclasses import fields
from functools import cache
from itertools import starmap
from operator import attrgetter

from nightlatch.ledger.database import Database, Row
from nightlatch.ledger.names import BadName
from nightlatch.model.errors import NightlatchError
from nightlatch.model.events import Event, Subject

EVENT_COLUMNS = ("seq", "id", "at", "kind", "workspace", "run", "subject", "status", "body", "mac")
FIRST_PAGE = 4
_LARGEST_PAGE = 1024
_LONGEST_SEARCH = 20_000
LAST_SEQ = 2**62

# Given `ORDER BY seq LIMIT 1`, a planner may walk the whole chain by its primary key, expecting an early
# match. The indexes of runs and subjects hold this expression instead, which that key cannot serve.
_INDEXED_SEQ = "seq + 0"

# Events are indexed by run and kind, so these go run by run and never read the whole chain.
_RUNS = "subjects WHERE subjects.workspace = :workspace AND topic = 'run'"
_ACROSS_RUNS = f"""
    SELECT {", ".join(EVENT_COLUMNS)} FROM events
    WHERE run IN (SELECT name FROM {_RUNS}) AND kind = :kind AND workspace = :workspace
"""
_LATEST_CALLS = f"""
    SELECT name, coalesce((
        SELECT seq FROM events WHERE events.run = name AND kind = 'call' AND events.workspace = :workspace
        ORDER BY {_INDEXED_SEQ} DESC LIMIT 1
    ), opened) FROM {_RUNS}
"""

_SUBJECTS = f"SELECT {', '.join(field.name for field in fields(Subject))} FROM subjects"
_ANY_REQUEST = "SELECT 1 FROM subjects WHERE workspace = ? AND topic = 'request' AND fingerprint = ?"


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
    if len(containing) > _LONGEST_SEARCH:
        raise NightlatchError("That is too long a text to search for.")
    after, before, page = min(after, LAST_SEQ), min(before, LAST_SEQ), min(page, _LARGEST_PAGE)
    statement = _events_where(tuple(where), newest_first, bool(containing))
    where = where | ({"containing": re.sub(r"[%_^]", r"^\g<0>", containing)} if containing else {})
    while True:
        rows = _find(database, statement, after=after, before=before, page=page, **where)
        yield from rows
        if len(rows) < page:
            return
        after, before = (after, rows[-1][0]) if newest_first else (rows[-1][0], before)
        page = min(page * 4, _LARGEST_PAGE)


def count_events(database: Database, where: dict[str, object], after: int) -> int:
    columns = tuple(where)
    statement = f"SELECT count(*) FROM events WHERE {_equal(columns)} {_order(columns)} > :after"
    return sum(count for (count,) in _find(database, statement, after=after, **where))


def across_runs(database: Database, workspace: str, kind: str) -> list[Event]:
    rows = _find(database, _ACROSS_RUNS, workspace=workspace, kind=kind)
    return [to_event(row) for row in sorted(rows)]


def latest_calls(database: Database, workspace: str) -> dict[str, int]:
    return dict(_find(database, _LATEST_CALLS, workspace=workspace))


def to_event(row: Row) -> Event:
    seq, event_id, at, kind, workspace, run, subject, status, body, _ = row
    try:
        return Event(seq, event_id, at, kind, workspace, run, subject or "", status, json.loads(body))
    except (TypeError, ValueError) as error:
        raise NightlatchError(f"Event {seq} in the ledger is damaged. Run `nightlatch verify`.") from error


def find_subjects(database: Database, where: dict[str, object], after: int) -> list[Subject]:
    bound = {"after": after} if after else {}
    rows = _find(database, _subjects_where(tuple(where), bool(after)), **where, **bound)
    return sorted(starmap(Subject, rows), key=attrgetter("opened"))


def has_requests(database: Database, workspace: str, fingerprint: str) -> bool:
    with database.lock:
        return bool(database.execute(_ANY_REQUEST, (workspace, fingerprint)))


def _find(database: Database, statement: str, /, **values: object) -> list[Row]:
    try:
        return database.run(statement, **values)
    except BadName:
        return []


def _order(columns: tuple[str, ...]) -> str:
    return _INDEXED_SEQ if {"id", "run", "subject"}.intersection(columns) else "seq"


def _equal(columns: tuple[str, ...]) -> str:
    """The names come from our own keyword arguments. Values are always bound."""
    return "".join(f"{column} = :{column} AND " for column in columns)


@cache
def _events_where(columns: tuple[str, ...], newest_first: bool, searching: bool) -> str:
    text = "id || ' ' || kind || ' ' || run || ' ' || coalesce(subject, '') || ' ' || body"
    search = f"AND {text} LIKE '%' || :containing || '%' ESCAPE '^'"
    seq = _order(columns)
    return f"""
        SELECT {", ".join(EVENT_COLUMNS)} FROM events
        WHERE {_equal(columns)} {seq} > :after AND {seq} < :before {search if searching else ""}
        ORDER BY {seq} {"DESC" if newest_first else "ASC"} LIMIT :page
    """


@cache
def _subjects_where(columns: tuple[str, ...], bounded: bool) -> str:
    return f"{_SUBJECTS} WHERE {_equal(columns)} {'latest > :after' if bounded else 'true'}"
