"""Keeps the rows that an action changed beside the ledger, and finds them again."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from nightlatch.ledger.ledger import Ledger
from nightlatch.model.addresses import DatabaseFile
from nightlatch.model.errors import Refusal
from nightlatch.undo.actions import Action, SavedRows
from nightlatch.undo.rows import RowChange, rows_in

_LONGEST_BY_CHANCE = 5

Cell = tuple[str, str]
"""A row's label and one of its columns."""


class Loss(NamedTuple):
    """A row that was there before an action, and that it deleted."""

    database: str
    row: RowChange
    """With the values that it had before the action."""
    places: tuple[int, ...]
    """Among the action's saved rows, those that changed it up to then. An undo has one for each statement."""


def saver(
    ledger: Ledger, action_id: str, run: str, name: str, url: str, seconds: float
) -> Callable[[bytes], None]:
    """What a database calls before it commits. The URL may hold a password, so it goes in the payload too."""

    def save(images: bytes) -> None:
        changed = rows_in(images)
        with ledger.transaction():
            digest = ledger.keep(url.encode() + b"\0" + images, seconds)
            saved = SavedRows(name, digest, len(changed), sum(row.after is None for row in changed))
            ledger.append("rows.saved", {"rows": saved._asdict()}, run=run, subject=f"action:{action_id}")

    return save


def fetch(ledger: Ledger, saved: SavedRows) -> tuple[str, bytes]:
    """The database's URL, and the images of the rows."""
    payload = ledger.fetch(saved.images)
    if payload is None:
        raise Refusal("the saved rows have expired, or the trash was emptied")
    url, _, images = payload.partition(b"\0")
    return url.decode(), images


def still_saved(ledger: Ledger, action: Action) -> Iterator[tuple[int, str, Sequence[RowChange]]]:
    """Each with its place among the action's saved rows, and its database's URL."""
    for place, saved in enumerate(action.rows):
        with suppress(Refusal):  # they have expired, or the trash was emptied
            url, images = fetch(ledger, saved)
            yield place, url, rows_in(images)


def cells_in(images: bytes) -> set[Cell]:
    return {(row.label, column) for row in rows_in(images) for column in row.changed}


def may_be_copied(ledger: Ledger, gone: Iterable[SavedRows], rows: Iterable[RowChange]) -> RowChange | None:
    """An inserted row that has values of those deleted from another table, as an archive's rows do."""
    inserted, lost = [row for row in rows if row.before is None], defaultdict[str, set[str]](set)
    for saved in gone if inserted else ():
        with suppress(Refusal):  # they have expired, or the trash was emptied
            for row in rows_in(fetch(ledger, saved)[1]):
                lost[row.table].update(_values(row.before) if row.after is None else ())
    for row in inserted:
        values, others = _values(row.after), (it for table, it in lost.items() if table != row.table)
        if values and any(len(values & it) >= min(len(values), 2) for it in others):
            return row
    return None


def _values(row: Mapping[str, object] | None) -> set[str]:
    """A short one, such as 1 or true, is alike by chance unless its column has the same name."""
    texts = ((name, str(value)) for name, value in (row or {}).items() if value is not None)
    return {text if len(text) > _LONGEST_BY_CHANCE else f"{name}={text}" for name, text in texts}


def losses(ledger: Ledger, action: Action) -> list[Loss]:
    if not any(saved.deleted for saved in action.rows):
        return []
    lives = defaultdict[tuple[str, str], dict[int, RowChange]](dict)
    ended: dict[tuple[str, str], RowChange] = {}
    for place, _, rows in still_saved(ledger, action):
        for row in rows:
            if (name := (action.rows[place].database, row.label)) in ended:
                continue
            lives[name][place] = row
            if row.kind != "update":
                ended[name] = row
    return [
        Loss(name[0], replace(last, before=lives[name][min(lives[name])].before), tuple(lives[name]))
        for name, last in ended.items()
        if last.kind == "delete" and max(lives[name]) not in action.rows_back
    ]


def file_in(folder: str, url: str) -> str:
    """What a restore point of the folder calls the database. Empty for one that is not a file."""
    file = DatabaseFile.at(url)
    return os.path.relpath(file.seen_from(folder).path, os.path.realpath(folder)) if file else ""
