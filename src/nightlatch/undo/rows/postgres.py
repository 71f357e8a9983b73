"""Transactions on a PostgreSQL server. Values are saved as text, which every type can read back exactly."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import groupby
from typing import Any

import psycopg
from psycopg.errors import InsufficientPrivilege
from psycopg.types.json import JsonbDumper

from nightlatch.model.errors import NightlatchError

from . import postgres_catalogue
from .changes import Key, Row, pick
from .postgres_values import TIMES, ValueOrText
from .schema import Table, quote
from .session import Mark, Result, Session, StatementFailed, Volatility
from .text import Span

_FORMATS = ("TimeZone", "DateStyle", "IntervalStyle", "bytea_output")
_HARMLESS = frozenset(
    {"nextval", "random", "clock_timestamp", "timeofday", "gen_random_uuid", "gen_random_bytes", "gen_salt"}
    | {"uuid_generate_v1", "uuid_generate_v4", "uuidv4", "uuidv7"}
)
"""Volatile functions that change no rows."""
_TO_LOCK = ". Its rows have to be locked, so the role needs SELECT and UPDATE on it."


@contextmanager
def connect(url: str, *, write: bool, wait: int) -> Iterator[Session]:
    try:
        connection = psycopg.connect(
            url,
            autocommit=True,
            cursor_factory=psycopg.RawCursor,
            connect_timeout=wait,
            client_encoding="utf8",
        )
    except psycopg.ProgrammingError:  # its message would quote the URL, password and all
        raise NightlatchError("The PostgreSQL URL is not valid.") from None
    except psycopg.Error as error:
        raise NightlatchError(f"Cannot connect to PostgreSQL: {error}") from error
    with closing(connection):
        connection.adapters.register_dumper(dict, JsonbDumper)
        for name in TIMES:
            connection.adapters.register_loader(name, ValueOrText)
        connection.execute(
            f"SET lock_timeout = '{wait}s'; SET DateStyle = ISO; SET extra_float_digits = 3;"
            "SET standard_conforming_strings = on; SET jit = off"
        )
        session = PostgresSession(connection, write)
        session.run("BEGIN" if write else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        yield session


class PostgresSession(Session):
    dialect = "postgres"

    def __init__(self, connection: psycopg.Connection[Any], write: bool) -> None:
        super().__init__()
        self._connection = connection
        self.lock = "FOR UPDATE OF t" if write else ""

    def run(self, sql: str, values: Sequence[object] = ()) -> Result:
        try:
            # The server refuses to prepare more than one statement, so none can ride along.
            cursor = self._connection.execute(sql, values, prepare=True)
            names = [column.name for column in cursor.description or ()]
            return Result(names, cursor.fetchall() if names else [], max(cursor.rowcount, 0))
        except (psycopg.Error, UnicodeError) as error:
            was_locking = isinstance(error, InsufficientPrivilege) and "FOR UPDATE" in sql
            raise StatementFailed(f"PostgreSQL: {error}{_TO_LOCK * was_locking}") from error

    def describe(self, name: str) -> Table | None:
        return postgres_catalogue.describe(self, name)

    def mark(self, bound: list[object], value: object) -> str:
        bound.append(value)
        return f"${len(bound)}"

    def among(self, values: list[object], negated: bool, mark: Mark) -> str:
        kinds = set(map(type, values))
        if len(kinds) > 1 or kinds & {list, tuple}:  # an array has one type, and takes no rows
            return super().among(values, negated, mark)
        return f"{'<> ALL' if negated else '= ANY'}({mark(values)})"  # IN takes no empty list

    def fold(self, name: Span, table: Table) -> str:
        spelt = name.tokens[0].value
        return spelt if name.first.startswith('"') else spelt.lower()

    def volatility(self, functions: Collection[str]) -> Volatility:
        sql = (
            "SELECT lower(proname) FROM pg_proc WHERE provolatile = 'v' AND lower(proname) = ANY($1::text[])"
        )
        volatile = frozenset(name for (name,) in self.run(sql, [list(functions)]).rows)
        return Volatility(volatile & _HARMLESS, volatile - _HARMLESS)

    def has_code_named(self, names: Collection[str]) -> bool:
        sql = """SELECT FROM pg_class WHERE relkind IN ('v', 'f') AND lower(relname) = ANY($1::text[])
                 UNION ALL SELECT FROM pg_proc WHERE provolatile <> 'i' AND lower(proname) = ANY($1::text[])
                                                 AND pronamespace <> 'pg_catalog'::regnamespace"""
        return bool(self.run(f"SELECT EXISTS ({sql})", [list(names)]).rows[0][0])

    def image(self, expression: str, as_type: str = "") -> str:
        return f"CAST(({expression}) AS {as_type})::text" if as_type else f"({expression})::text"

    def listing(self, types: Sequence[str], rows: Sequence[Key], mark: Mark) -> str:
        arrays = ", ".join(f"{mark(list(column))}::text[]" for column in zip(*rows, strict=True))
        names = ", ".join(f"v{n}" for n in range(len(types)))
        typed = ", ".join(f"v{n}::{declared} AS v{n}" for n, declared in enumerate(types))
        return f"SELECT n - 1 AS n, {typed} FROM unnest({arrays}) WITH ORDINALITY AS u({names}, n)"

    def matching(self, table: Table, columns: Sequence[str], alias: str) -> str:
        return f"JOIN {table.sql} AS {alias} ON {_link(columns, alias)}"

    def writes(self) -> int:
        # A row that moves between partitions counts as an insert and a delete.
        total = "greatest(sum(n_tup_ins), sum(n_tup_del)) + sum(n_tup_upd)"
        return int(self.run(f"SELECT coalesce({total}, 0) FROM pg_stat_xact_user_tables").rows[0][0])

    def formats(self) -> dict[str, str]:
        return {name: self.run("SELECT current_setting($1)", [name]).rows[0][0] for name in _FORMATS}

    def prepare_undo(self, formats: dict[str, str]) -> None:
        for name in _FORMATS:
            self.run("SELECT set_config($1, $2, true)", [name, formats[name]])
        self.run("SET CONSTRAINTS ALL DEFERRED")

    def check_constraints(self) -> None:
        self.run("SET CONSTRAINTS ALL IMMEDIATE")

    def insert(self, rows: Sequence[tuple[Table, Row]]) -> None:
        def statement(table: Table, group: list[Row], mark: Mark) -> str:
            names = table.writable(group[0])
            values = ", ".join(f"v{n}" for n in range(len(names)))
            return (
                f"INSERT INTO {table.sql} ({', '.join(map(quote, names))}) OVERRIDING SYSTEM VALUE "
                f"SELECT {values} FROM {self._source(table, names, group, mark)}"
            )

        self._together(rows, statement)

    def delete(self, rows: Sequence[tuple[Table, Row]]) -> None:
        def statement(table: Table, group: list[Row], mark: Mark) -> str:
            source = self._source(table, table.key, group, mark)
            return f"DELETE FROM {table.sql} AS t USING {source} WHERE {_link(table.key, 't')}"

        self._together(rows, statement)

    def update(self, rows: Sequence[tuple[Table, Key, Row]]) -> None:
        for (table, names), group in groupby(rows, lambda item: (item[0], list(item[2]))):
            bound: list[object] = []
            types = [table.types[name] for name in (*table.key, *names)]
            values = [(*key, *row.values()) for _, key, row in group]
            listing = self.listing(types, values, partial(self.mark, bound))
            settings = ", ".join(f"{quote(name)} = v.v{n}" for n, name in enumerate(names, len(table.key)))
            link = _link(table.key, "t")
            self.run(f"UPDATE {table.sql} AS t SET {settings} FROM ({listing}) AS v WHERE {link}", bound)

    def _source(self, table: Table, names: Sequence[str], rows: list[Row], mark: Mark) -> str:
        types = [table.types[name] for name in names]
        return f"({self.listing(types, [pick(row, names) for row in rows], mark)}) AS v"

    def _together(
        self, rows: Sequence[tuple[Table, Row]], statement: Callable[[Table, list[Row], Mark], str]
    ) -> None:
        """Writes all the tables in one statement: foreign keys are checked at its end, so cycles are fine."""
        groups: dict[str, list[Row]] = {}
        for table, row in rows:
            groups.setdefault(table.sql, []).append(row)
        bound: list[object] = []
        steps = [
            f"step{n} AS ({statement(self.table(name), group, partial(self.mark, bound))})"
            for n, (name, group) in enumerate(groups.items())
        ]
        self.run(f"WITH {', '.join(steps)} SELECT 1", bound)


def _link(columns: Sequence[str], alias: str) -> str:
    return " AND ".join(f"{alias}.{quote(name)} = v.v{n}" for n, name in enumerate(columns))
