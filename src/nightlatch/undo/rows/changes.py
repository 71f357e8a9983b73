"""What a statement does to rows, and what undoing it would do."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from nightlatch.model.errors import NightlatchError
from nightlatch.model.graphs import reachable

MAX_ROWS = 50_000
"""The most rows, cascades included, that are saved for one statement."""

Value: TypeAlias = int | float | str | bytes | None
"""A stored value: as it is from SQLite, and in its exact text form from PostgreSQL."""
Row: TypeAlias = dict[str, Value]
Key: TypeAlias = tuple[Value, ...]
Reader: TypeAlias = Callable[[Any], object]
Params: TypeAlias = Mapping[str, object]


class Unsaved(Exception):
    """Why a statement cannot be made undoable."""


@dataclass(frozen=True)
class RowChange:
    """One row. `before` is None for an insert, and `after` for a delete.

    In a preview, `after` leaves out the values that only running the statement can tell.
    """

    table: str
    key: Row
    before: Row | None
    after: Row | None
    direct: bool = True
    causes: tuple[str, ...] = ()
    """The labels of the rows whose change cascades to this one."""
    carried: tuple[str, ...] = ()
    """The columns that follow a parent by ON UPDATE CASCADE, and so will follow it back."""

    @property
    def label(self) -> str:
        return label_of(self.table, self.key)

    @property
    def kind(self) -> str:
        return "insert" if self.before is None else "delete" if self.after is None else "update"

    @property
    def changed(self) -> tuple[str, ...]:
        """The columns that differ, or may."""
        if self.before is None or self.after is None:
            return tuple(self.before or self.after or ())
        return differing(self.before, self.after, self.before)


@dataclass(frozen=True)
class Impact:
    """What a statement would change. If `unsaved` gives a reason, `rows` may be partial or empty."""

    rows: tuple[RowChange, ...]
    digest: str
    unsaved: str = ""
    at_least: int = 0
    """For more rows than are listed."""
    readers: Mapping[str, Mapping[str, Reader]] = field(default_factory=dict, compare=False)
    """By table and column."""
    reach: tuple[str, ...] | None = None
    """The tables of `rows`. If those are partial, all in which it could alter or lose a row; None is any."""

    @property
    def count(self) -> int:
        return max(len(self.rows), self.at_least)

    def values_of(self, change: RowChange) -> dict[str, object]:
        """What the columns meant before the change, where that is not how they are saved."""
        row, readers = change.before or {}, self.readers.get(change.table, {})
        read = {name: readers[name](row[name]) for name in readers if row.get(name) is not None}
        return {name: it for name, it in read.items() if (type(it), it) != (type(row[name]), row[name])}

    def leading_to(self, labels: Iterable[str]) -> set[str]:
        """These rows, and all whose change cascades to one of them."""
        return reachable(labels, {row.label: row.causes for row in self.rows})


@dataclass(frozen=True)
class Executed:
    """How many rows a statement changed directly, and the rows that it returned."""

    rowcount: int
    rows: list[dict[str, Any]]


@dataclass(frozen=True)
class RowReversal:
    name: str
    description: str


@dataclass(frozen=True)
class RowConflict:
    name: str
    why: str


@dataclass(frozen=True)
class RowPlan:
    reversals: tuple[RowReversal, ...]
    conflicts: tuple[RowConflict, ...]


def pick(row: Row, columns: Iterable[str]) -> Key:
    return tuple(row[name] for name in columns)


def differing(old: Row, new: Row, columns: Iterable[str]) -> tuple[str, ...]:
    """Compares types too, since SQLite keeps 1 and 1.0 apart."""
    return tuple(
        name
        for name in columns
        if name not in new or type(old[name]) is not type(new[name]) or old[name] != new[name]
    )


def check_labels(only: Collection[str], rows: Iterable[RowChange]) -> frozenset[str]:
    chosen = frozenset(only)
    if unknown := chosen - {row.label for row in rows}:
        raise NightlatchError(f"{min(unknown)!r} is not one of the rows to choose from.")
    return chosen


def label_of(table: str, key: Row) -> str:
    return f"{table} " + ",".join(f"{name}={_shown(value)}" for name, value in key.items())


def _shown(value: Value) -> str:
    if isinstance(value, bytes):
        return f"x'{value.hex()}'"
    if isinstance(value, str) and not re.fullmatch(r"[\w.@:+/-]+", value):
        return json.dumps(value)
    return str(value)


def with_cascaded(rows: Sequence[RowChange], only: Collection[str]) -> list[RowChange]:
    children: dict[str, list[str]] = {}
    for row in rows:
        for cause in row.causes:
            children.setdefault(cause, []).append(row.label)
    chosen = reachable(check_labels(only, rows), children)
    return [row for row in rows if row.label in chosen]
