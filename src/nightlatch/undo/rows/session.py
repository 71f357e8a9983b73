"""One transaction on a database, and the row operations that both dialects share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, TypeAlias

from nightlatch.model.errors import NightlatchError

from .changes import Key, Params, Row, pick
from .schema import Reference, Table, quote
from .text import Span

_BATCH = 500

Mark: TypeAlias = Callable[[object], str]
"""Binds a value, and returns the SQL that stands for it."""


class StatementFailed(NightlatchError):
    """The database rejected a statement."""


@dataclass(frozen=True)
class Result:
    names: list[str]
    rows: list[tuple[Any, ...]]
    rowcount: int

    def dicts(self) -> list[dict[str, Any]]:
        """A name that comes again is numbered, as `id:1`, so that no column is lost."""
        names: dict[str, None] = {}
        for name in self.names:
            spellings = (f"{name}:{number}" if number else name for number in count())
            names[next(spelt for spelt in spellings if spelt not in names)] = None
        return [dict(zip(names, row, strict=True)) for row in self.rows]


@dataclass(frozen=True)
class Volatility:
    """Functions that a preview must not call."""

    unsteady: frozenset[str]
    """They give a new value each time."""
    effectful: frozenset[str] = frozenset()
    """They may change anything."""


class Session(ABC):
    dialect: str
    lock = ""
    """The clause that locks the rows of table `t` as they are read."""

    def __init__(self) -> None:
        self._tables: dict[str, Table] = {}

    @abstractmethod
    def run(self, sql: str, values: Sequence[object] = ()) -> Result:
        """Runs exactly one statement, with the driver's own placeholders."""

    @abstractmethod
    def describe(self, name: str) -> Table | None:
        """Reads a table's definition, given its name as SQL."""

    @abstractmethod
    def fold(self, name: Span, table: Table) -> str:
        """The column that an identifier means."""

    @abstractmethod
    def volatility(self, functions: Collection[str]) -> Volatility: ...

    @abstractmethod
    def has_code_named(self, names: Collection[str]) -> bool:
        """Whether one of these, in lower case, is a view or an added function, which may read the clock."""

    @abstractmethod
    def image(self, expression: str, as_type: str = "") -> str:
        """SQL for an expression's value in the form that is saved."""

    @abstractmethod
    def listing(self, types: Sequence[str], rows: Sequence[Key], mark: Mark) -> str:
        """A query that yields the rows as (n, v0, v1, ...)."""

    @abstractmethod
    def mark(self, bound: list[object], value: object) -> str:
        """Adds a value to `bound`, and returns the driver's placeholder for it."""

    @abstractmethod
    def matching(self, table: Table, columns: Sequence[str], alias: str) -> str:
        """SQL that joins a listing called `v` to the table's rows with those values."""

    @abstractmethod
    def writes(self) -> int:
        """A count that rises by one with each row written, in any table."""

    @abstractmethod
    def insert(self, rows: Sequence[tuple[Table, Row]]) -> None:
        """Inserts rows that may refer to one another."""

    @abstractmethod
    def delete(self, rows: Sequence[tuple[Table, Row]]) -> None:
        """Deletes rows that may refer to one another."""

    @abstractmethod
    def update(self, rows: Sequence[tuple[Table, Key, Row]]) -> None:
        """Sets the given columns of the row with each key."""

    @abstractmethod
    def prepare_undo(self, formats: dict[str, str]) -> None:
        """Adopts the formats of saved values, and puts off what constraints can be put off."""

    def among(self, values: list[object], negated: bool, mark: Mark) -> str:
        """What stands for `IN :name` or `NOT IN :name`."""
        items = (
            f"({', '.join(map(mark, it))})" if isinstance(it, list | tuple) else mark(it) for it in values
        )
        return f"{'NOT IN' if negated else 'IN'} ({', '.join(items)})"

    def formats(self) -> dict[str, str]:
        return {}

    def check_constraints(self) -> None:
        """Checks deferred constraints now, where the database can."""
        return

    def table(self, name: str) -> Table:
        if name not in self._tables:
            if (table := self.describe(name)) is None:
                raise NightlatchError(f"There is no table {name}.")
            self._tables[name] = table
        return self._tables[name]

    def run_named(self, sql: str, params: Params) -> Result:
        """Runs a statement that has `:name` parameters."""
        span = Span.of(sql, self.dialect)
        if not span:
            raise NightlatchError("The statement is empty.")
        pieces, at = [], span.tokens[0].start
        bound: list[object] = []
        marks: dict[str, str] = {}
        for place, token in span.parameters:
            if token.value not in params:
                raise NightlatchError(f"No value was given for :{token.value}.")
            value, before = params[token.value], span[max(place - 2, 0) : place]
            if before.words[-1:] == ["IN"] and isinstance(value, list | tuple | set | frozenset):
                negated = before.first == "NOT"
                listed = self.among(list(value), negated, partial(self.mark, bound))
                pieces += [sql[at : before.tokens[0 if negated else -1].start], listed]
            else:
                if marks.get(token.value, "?") == "?":  # only a numbered placeholder can be used again
                    marks[token.value] = self.mark(bound, value)
                pieces += [sql[at : token.start], marks[token.value]]
            at = token.end
        return self.run("".join(pieces) + sql[at : span.tokens[-1].end], bound)

    def find(self, table: Table, keys: Sequence[Key]) -> dict[int, Row]:
        """The rows with these keys, by each key's position."""
        joins = f"{self.matching(table, table.key, 't')} {self.lock}"
        return dict(self._join(table, table.key, keys, table.types, joins))

    def referring(self, reference: Reference, keys: Sequence[Key]) -> Iterator[tuple[int, Row]]:
        """The rows that refer to the parents with these keys, each with its parent's position."""
        parent, child = self.table(reference.parent), self.table(reference.child)
        # The parent's column comes first, so that its collation decides, as it does for the constraint.
        pairs = zip(reference.targets, reference.columns, strict=True)
        link = " AND ".join(f"p.{quote(target)} = t.{quote(column)}" for target, column in pairs)
        joins = f"{self.matching(parent, parent.key, 'p')} JOIN {child.sql} AS t ON {link} {self.lock}"
        return self._join(parent, parent.key, keys, child.types, joins)

    def orphans(self, reference: Reference, rows: Sequence[Row]) -> list[int]:
        """The positions of the rows whose parent is missing."""
        return [n for n, parent in self.parents(reference, rows, ()).items() if parent is None]

    def parents(
        self, reference: Reference, rows: Sequence[Row], read: Collection[str]
    ) -> dict[int, Row | None]:
        """Those columns of each, by the position of the row that refers to it. None if it is missing.

        They are not locked, which would take the right to change them.
        """
        parent = self.table(reference.parent)
        wanted = [pick(row, reference.columns) for row in rows]
        distinct = list({values for values in wanted if None not in values})
        joins = self.matching(parent, reference.targets, "t")
        joined = self._join(parent, reference.targets, distinct, read, joins)
        found = {distinct[n]: row for n, row in joined}
        return {n: found.get(values) for n, values in enumerate(wanted) if None not in values}

    def _join(
        self, table: Table, columns: Sequence[str], keys: Sequence[Key], names: Collection[str], joins: str
    ) -> Iterator[tuple[int, Row]]:
        images = ", ".join(["v.n", *(self.image(f"t.{quote(name)}") for name in names)])
        types = [table.types[name] for name in columns]
        for start in range(0, len(keys), _BATCH):
            bound: list[object] = []
            listing = self.listing(types, keys[start : start + _BATCH], partial(self.mark, bound))
            sql = f"SELECT {images} FROM ({listing}) AS v {joins}"
            for n, *values in self.run(sql, bound).rows:
                yield start + n, dict(zip(names, values, strict=True))
