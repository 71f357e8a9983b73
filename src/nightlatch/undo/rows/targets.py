"""Finds the rows that a statement is aimed at, by reading alone."""

from collections.abc import Sequence
from itertools import pairwise

from .changes import MAX_ROWS, Params, Row, RowChange, Unsaved, Value, pick
from .schema import Table, quote
from .session import Result, Session
from .statement import Statement
from .text import Span

TOO_MANY = f"it changes more than {MAX_ROWS:,} rows, the most that are saved"


class Targets:
    def __init__(self, session: Session, statement: Statement, params: Params) -> None:
        self.session, self.statement, self.params = session, statement, params
        self.table: Table = session.table(statement.table)
        declared = [name for name in self.table.types if name != self.table.rowid]
        self.columns = [session.fold(name, self.table) for name in statement.columns if name]
        if statement.kind == "insert" and not statement.columns:
            skipped = self.table.generated if session.dialect == "sqlite" else ()
            self.columns = [name for name in declared if name not in skipped]
        self.key_sql = [f"{statement.alias or self.table.sql}.{quote(name)}" for name in self.table.key]
        self._volatile = session.volatility(statement.whole.calls)

    def find(self) -> list[RowChange]:
        if effectful := self._volatile.effectful & self._called():
            raise Unsaved(f"it calls {min(effectful)}(), whose effects cannot be saved")
        if not self.table.key:
            raise Unsaved(self.table.obstacle(self.statement.kind))
        if unknown := [name for name in self.columns if name not in self.table.types]:
            raise Unsaved(f"{self.table.name} has no column {unknown[0]}")
        return self._new_rows() if self.statement.kind == "insert" else self._existing_rows()

    def _called(self) -> set[str]:
        """The functions called. An INSERT's table is followed by a bracket too, and is left out."""
        statement = self.statement
        if statement.source is None:
            return statement.whole.calls
        return statement.ctes.calls | statement.source.calls | statement.returning.calls

    def _existing_rows(self) -> list[RowChange]:
        statement, table = self.statement, self.table
        # A setting of one element or field, such as tags[1], does not give the column's whole value.
        whole = [len(name) == 1 for name in statement.columns]
        known = {
            name: value
            for name, value, plain in zip(self.columns, statement.values, whole, strict=True)
            if plain and self._knowable(value)
        }
        images = [self.session.image(column) for column in self.key_sql]
        images += [self.session.image(str(value), table.types[name]) for name, value in known.items()]
        found = self._select(
            f"SELECT {'DISTINCT' if statement.joined else ''} {', '.join(images)} FROM {table.sql}"
            + (f" AS {statement.alias}" if statement.alias else "")
            + (f", {statement.joined}" if statement.joined else "")
            + f" WHERE {statement.condition or '1 = 1'} {statement.tail}"
        )
        width = len(table.key)
        settings = {row[:width]: dict(zip(known, row[width:], strict=True)) for row in found}
        keys = list(settings)
        if any(None in key for key in keys):
            raise Unsaved(f"a row of {table.name} has NULL in its key")
        unknown = {*self.columns, *table.generated}
        rows = []
        for n, before in sorted(self.session.find(table, keys).items()):
            kept = {name: value for name, value in before.items() if name not in unknown}
            after = kept | settings[keys[n]] if statement.kind == "update" else None
            key = dict(zip(table.key, pick(before, table.key), strict=True))
            rows.append(RowChange(table.name, key, before, after))
        return rows

    def _new_rows(self) -> list[RowChange]:
        source, tuples = self.statement.source, self.statement.tuples
        if tuples is not None:
            if len(tuples) > MAX_ROWS:
                raise Unsaved(TOO_MANY)
            rows = [self._evaluate(row[1:-1].items()) for row in tuples]
        elif source is None or source.first == "DEFAULT":
            rows = [{}]
        else:
            width = len(self._run(f"SELECT * FROM ({source}) AS q LIMIT 0").names)
            names = self.columns[:width]
            if len(names) != width:
                raise Unsaved("it has more values than columns")
            images = ", ".join(self.session.image(quote(name)) for name in names)
            named = f"WITH nightlatch_rows({', '.join(map(quote, names))}) AS ({source})"
            found = self._select(f"{named} SELECT {images} FROM nightlatch_rows")
            rows = [dict(zip(names, row, strict=True)) for row in found]
        return [RowChange(self.table.name, self._new_key(n, row), None, row) for n, row in enumerate(rows, 1)]

    def _new_key(self, number: int, row: Row) -> Row:
        key = {name: row.get(name) for name in self.table.key}
        return {"new": number} if None in key.values() else key

    def _evaluate(self, values: Sequence[Span]) -> Row:
        known = {
            name: value for name, value in zip(self.columns, values, strict=False) if self._knowable(value)
        }
        if not known:
            return {}
        images = ", ".join(self.session.image(str(v), self.table.types[name]) for name, v in known.items())
        return dict(zip(known, self._run(f"SELECT {images}").rows[0], strict=True))

    def _knowable(self, value: Span) -> bool:
        return value.first not in ("", "DEFAULT") and not value.calls & self._volatile.unsteady

    def _select(self, query: str) -> list[tuple[Value, ...]]:
        rows = self._run(f"SELECT * FROM ({query}) AS q LIMIT {MAX_ROWS + 1}").rows
        if len(rows) > MAX_ROWS:
            raise Unsaved(TOO_MANY)
        return rows

    def _run(self, query: str) -> Result:
        sql = Span.of(f"{self.statement.ctes} {query}", self.session.dialect)
        if unsteady := sql.calls & self._volatile.unsteady:
            raise Unsaved(f"its rows depend on {min(unsteady)}(), which differs at each call")
        if ("SKIP", "LOCKED") in pairwise(sql.words):
            raise Unsaved("its rows depend on what others have locked")
        return self.session.run_named(str(sql) if self.session.lock else sql.without_row_locks(), self.params)
