"""A team's database: the schema `nightlatch` in PostgreSQL."""

import os
import re
import weakref
from contextlib import suppress
from functools import cache
from typing import Any

from nightlatch.ledger.database import Database, Row, migrate
from nightlatch.model.errors import NightlatchError

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
except ImportError as error:
    raise NightlatchError(
        "A team's database needs the `postgres` extra: `pip install '.[postgres]'` in Nightlatch's folder."
    ) from error

SCHEMA = "nightlatch"

_ONLY_WRITER = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'nightlat')})"
_PATIENCE = {"connect_timeout": 5, "tcp_user_timeout": 15_000, "keepalives_idle": 10}
# Every writer in the fleet waits for one lock, so a machine that freezes while it holds that is cut off.
_SESSION = f"""
    SET search_path = {SCHEMA};
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '30s';
    SET lock_timeout = '40s';
    SET extra_float_digits = 3;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""


def connection_settings(url: str) -> dict[str, Any]:
    """For psycopg. The URL may be spelled as SQLAlchemy has it, too."""
    url = re.sub(r"^postgresql\+\w+://", "postgresql://", url.strip())
    with suppress(psycopg.Error):  # its message may quote the password
        if url.startswith(("postgresql://", "postgres://")):
            given = conninfo_to_dict(url)
            return {"application_name": "nightlatch", **_PATIENCE, **given, "client_encoding": "UTF8"}
    raise NightlatchError("NIGHTLATCH_DATABASE_URL has to look like postgresql://USER@HOST/DATABASE.")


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
        weakref.finalize(self._cursor, _close_in, self._process, self._cursor.connection)

    def _migrate(self) -> None:
        versioned = self._execute("SELECT 1 WHERE to_regclass('alembic_version') IS NOT NULL", {})
        if versioned and self._is_current(self._execute("SELECT * FROM alembic_version", {})):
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
            raise self._failure(error.orig if isinstance(error.orig, Exception) else error) from error

    @property
    def writing(self) -> bool:
        return self._writing

    def begin(self) -> None:
        self._execute(f"BEGIN; {_ONLY_WRITER}", {})
        self._writing = True

    def commit(self) -> None:
        self._execute("COMMIT", {})
        self._writing = False
        if self._cursor.statusmessage != "COMMIT":  # after any failed statement, a commit rolls back
            raise self._failure(Exception("the transaction was rolled back"))

    def finish(self) -> None:
        self._writing = False
        if self._cursor.connection.pgconn.transaction_status != psycopg.pq.TransactionStatus.IDLE:
            with suppress(psycopg.Error):  # a connection that is gone has been rolled back
                self._cursor.execute("ROLLBACK")

    def _execute(self, text: str, values: dict[str, object]) -> list[Row]:
        try:
            try:
                return self._fetch(text, values)
            except psycopg.Error:
                # Outside a write nothing is lost with a connection, so a restart costs no call.
                if self._writing or not self._cursor.connection.closed:
                    raise
            self._reconnect()
            return self._fetch(text, values)
        except (psycopg.Error, UnicodeError) as error:
            raise self._failure(error) from error

    def _fetch(self, text: str, values: dict[str, object]) -> list[Row]:
        cursor = self._cursor.execute(_in_dialect(text), values) if values else self._cursor.execute(text)
        return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []


@cache
def _in_dialect(statement: str) -> str:
    """SQLite's LIKE ignores case."""
    return re.sub(r"(?<![:\w]):(\w+)", r"%(\1)s", statement.replace("%", "%%")).replace(" LIKE ", " ILIKE ")


def _close_in(process: int, connection: psycopg.Connection[Row]) -> None:
    if process == os.getpid():
        connection.close()
