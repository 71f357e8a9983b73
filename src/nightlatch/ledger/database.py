"""The connection: durable, one writer at a time, and migrated before use.

Statements are plain SQL on the driver. SQLAlchemy is loaded only to migrate: importing it would slow every
command, and executing through it would cost a verdict more than its durable write does.
"""

import fcntl
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nightlatch.model.errors import NightlatchError

REVISION = "0001"
"""The newest migration."""

Row = tuple[Any, ...]


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._open()

    def _open(self) -> None:
        self._process = os.getpid()
        self._threads = threading.RLock()
        # SQLite's own busy handler starves writers, and before 3.51.3 they can race in the WAL.
        self._writers = self._path.with_suffix(".lock").open("ab", buffering=0)
        try:
            with self._only_writer():
                self._connection = self._connect()
                self._migrate()
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA secure_delete=ON")
        return connection

    def _migrate(self) -> None:
        versioned = self._connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'")
        found = versioned.fetchall() and self._connection.execute("SELECT * FROM alembic_version").fetchall()
        if found == [(REVISION,)]:
            return
        if found and found[0][0] > REVISION:
            raise NightlatchError(f"The ledger at {self._path} is from a newer Nightlatch. Upgrade this one.")
        import sqlalchemy as sa
        from alembic import command, config

        settings = config.Config()
        settings.set_main_option("script_location", "nightlatch.ledger:migrations")
        engine = sa.create_engine("sqlite://", creator=self._connect, poolclass=sa.NullPool)
        try:
            with engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                settings.attributes["connection"] = connection
                command.upgrade(settings, REVISION)
        except sa.exc.DBAPIError as error:
            raise self._failure(error) from error

    def _failure(self, error: Exception) -> NightlatchError:
        return NightlatchError(f"The ledger at {self._path} cannot be used: {error}")

    @property
    def lock(self) -> threading.RLock:
        """Held by the thread that is using the connection."""
        if self._process != os.getpid():
            # Closing a connection that came through fork() would drop this process's locks on the file.
            _inherited.append(self._connection)
            self._open()
        return self._threads

    @contextmanager
    def _only_writer(self) -> Iterator[None]:
        fcntl.flock(self._writers, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(self._writers, fcntl.LOCK_UN)

    @property
    def writing(self) -> bool:
        return self._connection.in_transaction

    def begin(self) -> None:
        """Starts a write. The caller holds `lock`, and calls `finish` whatever happens."""
        fcntl.flock(self._writers, fcntl.LOCK_EX)
        self._execute("BEGIN IMMEDIATE", {})

    def commit(self) -> None:
        self._execute("COMMIT", {})

    def finish(self) -> None:
        """Drops whatever was not committed, and lets the next writer in."""
        try:
            if self.writing:
                self._execute("ROLLBACK", {})
        finally:
            fcntl.flock(self._writers, fcntl.LOCK_UN)

    def run(self, statement: str, /, **values: object) -> list[Row]:
        with self.lock:
            return self._execute(statement, values)

    def _execute(self, text: str, values: dict[str, object]) -> list[Row]:
        try:
            return self._connection.execute(text, values).fetchall()
        except (sqlite3.Error, UnicodeError) as error:
            raise self._failure(error) from error


_inherited: list[sqlite3.Connection] = []
