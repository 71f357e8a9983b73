"""One person's database: a file in the state folder."""

import fcntl
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from nightlatch.ledger.database import Database, Row, migrate


class Sqlite(Database):
    def __init__(self, path: Path) -> None:
        self._path = path
        super().__init__(str(path))

    def _open(self) -> None:
        # SQLite's own busy handler starves writers, and before 3.51.3 they can race in the WAL.
        self._writers = self._path.with_suffix(".lock").open("ab", buffering=0)
        fcntl.flock(self._writers, fcntl.LOCK_EX)
        try:
            self._connection = self._connect()
            self._migrate()
        except sqlite3.Error as error:
            raise self._failure(error) from error
        finally:
            fcntl.flock(self._writers, fcntl.LOCK_UN)

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA page_size=2048")  # a verdict syncs three or four pages, for a small row
        connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA secure_delete=ON")
        return connection

    def _migrate(self) -> None:
        versioned = self.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'")
        if versioned and self._is_current(self.execute("SELECT * FROM alembic_version")):
            return
        import sqlalchemy as sa

        engine = sa.create_engine("sqlite://", creator=self._connect, poolclass=sa.NullPool)
        try:
            with engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                migrate(connection)
        except sa.exc.DBAPIError as error:
            raise self._failure(error) from error

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            self._connection = self._connect()
        except sqlite3.Error as error:
            raise self._failure(error) from error
        self._connection.text_factory = partial(bytes.decode, errors="replace")  # damage is for the reader
        with closing(self._connection):
            self.execute("BEGIN")
            yield

    def load(self, table: str, rows: Iterable[Row]) -> None:
        for row in rows:
            self.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)

    def close(self) -> None:
        self._connection.close()
        self._writers.close()

    @property
    def writing(self) -> bool:
        return self._connection.in_transaction

    def begin(self) -> None:
        fcntl.flock(self._writers, fcntl.LOCK_EX)
        self.execute("BEGIN IMMEDIATE")

    def commit(self) -> None:
        self.execute("COMMIT")

    def finish(self) -> None:
        try:
            if self.writing:
                self.execute("ROLLBACK")
        finally:
            fcntl.flock(self._writers, fcntl.LOCK_UN)

    def execute(self, text: str, values: Row = ()) -> list[Row]:
        try:
            return self._connection.execute(text, values).fetchall()
        except (sqlite3.Error, UnicodeError) as error:
            raise self._failure(error) from error
