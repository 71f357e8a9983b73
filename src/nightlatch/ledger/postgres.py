"""A team's database: the schema `nightlatch` in PostgreSQL."""

import os
import re
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache, lru_cache
from itertools import chain
from typing import Any

from nightlatch.extras import how_to_add
from nightlatch.ledger.database import Database, Row, Write, migrate
from nightlatch.model.errors import NightlatchError

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
    from psycopg.errors import InsufficientPrivilege, InvalidSchemaName, ReadOnlySqlTransaction
except ImportError as error:
    raise NightlatchError(f"A team's database needs its driver. {how_to_add('postgres')}") from error

SCHEMA = "nightlatch"

_ONLY_WRITER = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'nightlat')})"
_DEFAULTS = {
    "application_name": "nightlatch",
    "connect_timeout": 5,
    "tcp_user_timeout": 15_000,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "target_session_attrs": "read-write",  # a standby may not have heard of a stop, or of a revoked token
}
# Every writer in the fleet waits for one lock, so a machine that freezes while it holds that is cut off.
# A plan outlives the statistics that it was made from, so the planner is left no choice but an index.
_SESSION = f"""
    SET search_path = {SCHEMA};
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '30s';
    SET tcp_user_timeout = '30s';
    SET lock_timeout = '40s';
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET jit = off;
    SET extra_float_digits = 3;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
_SNAPSHOT = (
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET idle_in_transaction_session_timeout = '10min'"
)


def connection_settings(url: str) -> dict[str, Any]:
    """For psycopg. The URL may be spelled as SQLAlchemy has it, too."""
    url = re.sub(r"^postgresql\+\w+://", "postgresql://", url.strip())
    with suppress(psycopg.Error, UnicodeError):  # the message may quote the password
        if url.startswith(("postgresql://", "postgres://")) and _is_sound(given := conninfo_to_dict(url)):
            return {**_DEFAULTS, **given, "client_encoding": "UTF8"}
    raise NightlatchError(
        "NIGHTLATCH_DATABASE_URL has to look like postgresql://USER:PASSWORD@HOST/DATABASE, "
        "with any @, / or % in the password written as %40, %2F or %25."
    )


def _is_sound(given: dict[str, Any]) -> bool:
    """A bare @ or / in a password spills the rest of it into parts that messages show."""
    host, port, name = (given.get(part, "") for part in ("host", "port", "dbname"))
    return bool(re.fullmatch(r"[\d,]*", port)) and "@" not in name and ("@" not in host or host[0] == "/")


class Postgres(Database):
    def __init__(self, url: str) -> None:
        self._settings = connection_settings(url)
        super().__init__(f"postgresql://{self._settings.get('host', '')}/{self._settings.get('dbname', '')}")

    def _open(self) -> None:
        self._writing = False
        try:
            self._reconnect()
            self._migrate()
        except psycopg.Error as error:
            raise self._failure(error) from error

    def _connect(self) -> psycopg.Connection[Row]:
        connection = psycopg.connect(autocommit=True, **self._settings)
        connection.execute(_SESSION)
        return connection

    def _reconnect(self) -> None:
        self._cursor = self._connect().cursor()
        weakref.finalize(self._cursor, _close_in, os.getpid(), self._cursor.connection)

    def _migrate(self) -> None:
        versioned = self.execute("SELECT 1 WHERE to_regclass('alembic_version') IS NOT NULL")
        if versioned and self._is_current(self.execute("SELECT * FROM alembic_version")):
            return
        import sqlalchemy as sa

        engine = sa.create_engine("postgresql+psycopg://", creator=self._connect, poolclass=sa.NullPool)
        try:
            with engine.execution_options(isolation_level="READ COMMITTED").begin() as connection:
                connection.exec_driver_sql(_ONLY_WRITER)
                if not sa.inspect(connection).has_schema(SCHEMA):  # or else it takes no right to create one
                    connection.execute(sa.schema.CreateSchema(SCHEMA))
                migrate(connection)
        except sa.exc.DBAPIError as error:
            if isinstance(error.orig, InsufficientPrivilege | InvalidSchemaName):
                raise NightlatchError(
                    f"This role may not set up the ledger at {self.place}. Connect as the owner of "
                    f"the schema `{SCHEMA}`, or have one made: `CREATE SCHEMA {SCHEMA} AUTHORIZATION role`."
                ) from error
            raise self._failure(error.orig if isinstance(error.orig, Exception) else error) from error

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            self._reconnect()
        except psycopg.Error as error:
            raise self._failure(error) from error
        with closing(self._cursor.connection):
            self._writing = True  # so that a lost connection is not replaced by one that sees a later time
            self.execute(_SNAPSHOT)
            yield

    def write(self, writes: Sequence[Write]) -> None:
        """As one statement, since the whole fleet waits while a writer makes its round trips."""
        if writes:
            texts, rows = zip(*writes, strict=True)
            self.execute(_as_one(texts), tuple(chain.from_iterable(rows)))

    def load(self, table: str, rows: Iterable[Row]) -> None:
        try:
            with self._cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        except psycopg.Error as error:
            raise self._failure(error) from error
        self.execute(f"ANALYZE {table}")

    @property
    def writing(self) -> bool:
        return self._writing

    def begin(self) -> None:
        self.execute(f"BEGIN; {_ONLY_WRITER}")
        self._writing = True

    def commit(self) -> None:
        self.execute("COMMIT")
        self._writing = False
        if self._cursor.statusmessage != "COMMIT":  # after any failed statement, a commit rolls back
            raise self._failure(Exception("the transaction was rolled back"))

    def finish(self) -> None:
        self._writing = False
        if self._cursor.connection.pgconn.transaction_status != psycopg.pq.TransactionStatus.IDLE:
            try:
                self._cursor.execute("ROLLBACK")
            except psycopg.Error:
                self._cursor.connection.close()  # which rolls back too

    def execute(self, text: str, values: Row = ()) -> list[Row]:
        try:
            try:
                return self._fetch(text, values)
            except ReadOnlySqlTransaction:
                self._cursor.connection.close()  # the next one looks for the primary again
                raise
            except psycopg.Error:
                # Outside a write nothing is lost with a connection, so a restart costs no call.
                if self._writing or not self._cursor.connection.closed:
                    raise
            self._reconnect()
            return self._fetch(text, values)
        except (psycopg.Error, UnicodeError) as error:
            raise self._failure(error) from error

    def _fetch(self, text: str, values: Row) -> list[Row]:
        prepare = False if ";" in text else None  # after an interrupt, psycopg may try to prepare several
        cursor = self._cursor.execute(_in_dialect(text) if values else text, values or None, prepare=prepare)
        return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []


@lru_cache
def _as_one(statements: tuple[str, ...]) -> str:
    *first, last = statements
    parts = ", ".join(f"write_{number} AS ({text})" for number, text in enumerate(first))
    return f"WITH {parts} {last}" if first else last


@cache
def _in_dialect(statement: str) -> str:
    """SQLite's LIKE ignores case."""
    return statement.replace("%", "%%").replace("?", "%s").replace(" LIKE ", " ILIKE ")


def _close_in(process: int, connection: psycopg.Connection[Row]) -> None:
    if process == os.getpid():
        connection.close()
