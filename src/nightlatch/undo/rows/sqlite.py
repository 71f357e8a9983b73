"""Transactions on a SQLite file."""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from nightlatch.model.errors import NightlatchError

from .changes import Key, Row, pick
from .schema import Reference, Table, on_every_change, quote
from .session import Mark, Result, Session, StatementFailed, Volatility
from .text import Span


@contextmanager
def connect(path: Path, *, write: bool, wait: int) -> Iterator[Session]:
    uri = f"{path.as_uri()}?mode={'rw' if write else 'ro'}"
    try:
        connection = sqlite3.connect(uri, uri=True, isolation_level=None, timeout=wait)
    except sqlite3.Error as error:
        raise NightlatchError(f"Cannot open {path}: {error}") from error
    with closing(connection):
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 1 if write else 0)  # VACUUM needs one
        session = SqliteSession(connection)
        session.run("PRAGMA foreign_keys = ON")
        session.run(f"PRAGMA query_only = {not write}")
        session.run("BEGIN IMMEDIATE" if write else "BEGIN")
        yield session


class SqliteSession(Session):
    dialect = "sqlite"

    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__()
        self._connection = connection

    def run(self, sql: str, values: Sequence[object] = ()) -> Result:
        try:
            cursor = self._connection.execute(sql, values)
            rows = cursor.fetchall()
        except (sqlite3.Error, OverflowError, ValueError) as error:
            raise StatementFailed(f"SQLite: {error}") from error
        return Result([column[0] for column in cursor.description or ()], rows, max(cursor.rowcount, 0))

    def mark(self, bound: list[object], value: object) -> str:
        bound.append(value)
        return "?"

    def fold(self, name: Span, table: Table) -> str:
        spelt = name.tokens[0].value
        return spelt if spelt in table.types else _spelling(spelt, table.types)

    def volatility(self, functions: Collection[str]) -> Volatility:
        return Volatility(frozenset({"random", "randomblob", "changes", "total_changes"}))

    def has_code_named(self, names: Collection[str]) -> bool:
        views = self.run("SELECT name FROM sqlite_master WHERE type = 'view'").rows
        return any(name.lower() in names for (name,) in views)

    def image(self, expression: str, as_type: str = "") -> str:
        return expression

    def listing(self, types: Sequence[str], rows: Sequence[Key], mark: Mark) -> str:
        names = ", ".join(f"column{n + 2} AS v{n}" for n in range(len(types)))
        values = ", ".join(f"({n}, {', '.join(map(mark, row))})" for n, row in enumerate(rows))
        return f"SELECT column1 AS n, {names} FROM (VALUES {values})"

    def matching(self, table: Table, columns: Sequence[str], alias: str) -> str:
        # CROSS fixes the order of the join, and + lets the column's affinity apply to the value.
        link = " AND ".join(f"{alias}.{quote(name)} = +v.v{n}" for n, name in enumerate(columns))
        return f"CROSS JOIN {table.sql} AS {alias} ON {link}"

    def writes(self) -> int:
        return self._connection.total_changes

    def prepare_undo(self, formats: dict[str, str]) -> None:
        self.run("PRAGMA defer_foreign_keys = ON")

    def insert(self, rows: Sequence[tuple[Table, Row]]) -> None:
        renumbered = []
        for table, row in rows:
            if table.rowid and table.rowid not in table.key:
                taken = f"SELECT 1 FROM {table.sql} WHERE {table.rowid} = ?"
                if self.run(taken, [row[table.rowid]]).rows:
                    renumbered.append((table, row | {table.rowid: None}))
                    continue
            self._insert(table, row)
        for table, row in renumbered:
            self._insert(table, row)

    def delete(self, rows: Sequence[tuple[Table, Row]]) -> None:
        for table, row in rows:
            self.run(f"DELETE FROM {table.sql} WHERE {_equal(table.key, ' AND ')}", pick(row, table.key))

    def update(self, rows: Sequence[tuple[Table, Key, Row]]) -> None:
        for table, key, row in rows:
            sql = f"UPDATE OR ABORT {table.sql} SET {_equal(row, ', ')} WHERE {_equal(table.key, ' AND ')}"
            self.run(sql, [*row.values(), *key])

    def describe(self, name: str) -> Table | None:
        *schema, spelt = (token.value for token in Span.of(name, self.dialect).tokens[::2])
        listed = self.run("SELECT name, type, wr FROM pragma_table_list(?)", [spelt]).rows
        if not listed or [part.lower() for part in schema] not in ([], ["main"]):
            return None
        name, kind, without_rowid = listed[0]
        columns = self.run("SELECT name, type, hidden FROM pragma_table_xinfo(?)", [name]).rows
        types = {column: declared for column, declared, hidden in columns if hidden != 1}
        key, rowid = self._primary_key(name), ""
        key_is_indexed = self.run("SELECT 1 FROM pragma_index_list(?) WHERE origin = 'pk'", [name]).rows
        if kind == "table" and not without_rowid and (key_is_indexed or not key):
            declared_names = {column.lower() for column in types}
            if rowid := next((n for n in ("rowid", "_rowid_", "oid") if n not in declared_names), ""):
                types[rowid] = "INTEGER"
                key = key or (rowid,)
        return Table(
            name,
            _qualified(name),
            types,
            key,
            generated=frozenset(column for column, _, hidden in columns if hidden > 1),
            parents=tuple(ref for ref in self._references if ref.child == _qualified(name)),
            children=tuple(ref for ref in self._references if ref.parent == _qualified(name)),
            obstacles=self._obstacles(name, kind),
            rowid=rowid,
            readers={column: _boolean for column, declared in types.items() if "BOOL" in declared.upper()},
        )

    def _insert(self, table: Table, row: Row) -> None:
        names = table.writable(row)
        columns, marks = ", ".join(map(quote, names)), ", ".join("?" * len(names))
        self.run(f"INSERT OR ABORT INTO {table.sql} ({columns}) VALUES ({marks})", pick(row, names))

    def _primary_key(self, table: str) -> tuple[str, ...]:
        found = self.run("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [table])
        return tuple(name for (name,) in found.rows)

    def _obstacles(self, table: str, kind: str) -> dict[str, str]:
        if kind != "table":
            return on_every_change("is a view" if kind == "view" else f"is a {kind} table")
        obstacles = {}
        definitions = (
            "SELECT type, name, sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE AND sql > ''"
        )
        for what, name, sql in self.run(definitions, [table]).rows:
            definition = Span.of(sql, self.dialect)
            if what == "trigger":
                event = definition.cut("INSERT", "UPDATE", "DELETE")[1].first.lower()
                obstacles[event] = f"has the {event} trigger {name}, whose effects cannot be saved"
            elif {("CONFLICT", "REPLACE"), ("CONFLICT", "FAIL")} & set(pairwise(definition.words)):
                obstacles |= on_every_change("has an ON CONFLICT rule, whose effects cannot be saved")
        return obstacles

    @cached_property
    def _references(self) -> list[Reference]:
        found = self.run(
            """SELECT child.name, f.id, parent.name, f.on_delete, f.on_update, f."from", target.name
               FROM sqlite_master AS child, pragma_foreign_key_list(child.name) AS f
               JOIN sqlite_master AS parent
                 ON parent.type = 'table' AND parent.name = f."table" COLLATE NOCASE
               JOIN pragma_table_xinfo(parent.name) AS target
                 ON coalesce(target.name = f."to" COLLATE NOCASE, target.pk = f.seq + 1)
               WHERE child.type = 'table' ORDER BY child.name, f.id, f.seq"""
        )
        pairs: dict[tuple[str, ...], list[tuple[str, str]]] = {}
        for *constraint, column, target in found.rows:
            pairs.setdefault(tuple(constraint), []).append((column, target))
        references = []
        for (child, _, parent, on_delete, on_update), linked in pairs.items():
            own, targets = zip(*linked, strict=True)
            references.append(
                Reference(_qualified(child), own, _qualified(parent), targets, on_delete, on_update, own)
            )
        return references


def _qualified(table: str) -> str:
    return f"main.{quote(table)}"


def _spelling(name: str, names: Collection[str]) -> str:
    return next((known for known in names if known.lower() == name.lower()), name)


def _equal(columns: Collection[str], separator: str) -> str:
    return separator.join(f"{quote(name)} = ?" for name in columns)


def _boolean(stored: object) -> object:
    return bool(stored) if stored in (0, 1) else stored
