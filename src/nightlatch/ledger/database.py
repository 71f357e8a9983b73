"""What the chain needs of a database: durable, one writer at a time, and migrated before use.

Statements are plain SQL on the driver. SQLAlchemy is loaded only to migrate: importing it would slow
every command, and executing through it would cost more than a durable write does.
"""

import copy
import os
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, Self

from nightlatch.ledger.names import check_names
from nightlatch.model.errors import NightlatchError, Unavailable

if TYPE_CHECKING:
    from sqlalchemy import Connection

REVISION = "0001"
"""The newest migration."""

_PARAMETER = re.compile(r"(?<![:\w]):(\w+)")

Row = tuple[Any, ...]
Write = tuple[str, Row]


class Database(ABC):
    def __init__(self, place: str) -> None:
        self.place = place
        """For messages. It holds no password."""
        self._start()

    def _start(self) -> None:
        self._threads = threading.RLock()
        self._open()
        self._process = os.getpid()  # last, or a child that failed to connect would use its parent's

    @property
    def lock(self) -> threading.RLock:
        """Held by the thread that is using the connection."""
        if self._process != os.getpid():
            self._leave_parent()
        return self._threads

    def _leave_parent(self) -> None:
        with _one_thread():
            if self._process != os.getpid():
                # Closing a connection that came through fork() would drop the locks that are held through it.
                _inherited.append(vars(self).copy())
                self._start()

    def run(self, statement: str, /, **values: object) -> list[Row]:
        """For a statement with `:name` parameters."""
        check_names(values, values.values())
        text, names = _positional(statement) if values else (statement, [])
        with self.lock:
            return self.execute(text, tuple(map(values.__getitem__, names)))

    @abstractmethod
    def execute(self, text: str, values: Row = ()) -> list[Row]:
        """For a statement with `?` parameters. The caller holds `lock`, and has checked any names."""

    def write(self, writes: Sequence[Write]) -> None:
        """As `execute`, for independent statements, which may travel together."""
        for text, values in writes:
            self.execute(text, values)

    @contextmanager
    def snapshot(self) -> Iterator[Self]:
        """The database as it is now, to read at leisure on a connection that keeps no writer waiting."""
        with self.lock:
            view = copy.copy(self)
        view._threads = threading.RLock()
        with view._reading():
            yield view

    @abstractmethod
    def load(self, table: str, rows: Iterable[Row]) -> None:
        """Inserts whole rows in bulk, inside a write."""

    @property
    @abstractmethod
    def writing(self) -> bool: ...

    @abstractmethod
    def begin(self) -> None:
        """Starts a write. The caller holds `lock`, and calls `finish` whatever happens."""

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def finish(self) -> None:
        """Drops whatever was not committed, and lets the next writer in."""

    @abstractmethod
    def _open(self) -> None: ...

    @abstractmethod
    def _reading(self) -> AbstractContextManager[None]:
        """Replaces the connection with one that is in a read-only transaction, and closes it at the end."""

    def _is_current(self, revisions: list[Row]) -> bool:
        if revisions and revisions[0][0] > REVISION:
            raise NightlatchError(f"The ledger at {self.place} is from a newer Nightlatch. Upgrade this one.")
        return revisions == [(REVISION,)]

    def _failure(self, error: Exception) -> NightlatchError:
        return Unavailable(f"The ledger at {self.place} cannot be used: {' '.join(str(error).split())}")


@cache
def _positional(statement: str) -> tuple[str, list[str]]:
    return _PARAMETER.sub("?", statement), _PARAMETER.findall(statement)


def migrate(connection: "Connection") -> None:
    """The caller is the only writer, and commits."""
    from alembic import command, config

    settings = config.Config()
    settings.set_main_option("script_location", "nightlatch.ledger:migrations")
    settings.attributes["connection"] = connection
    with _one_thread():  # Alembic keeps the connection in a global
        command.upgrade(settings, REVISION)


def _one_thread() -> threading.RLock:
    """Each process has its own, since fork() may copy one that is held."""
    return _locks.setdefault(os.getpid(), threading.RLock())


_locks: dict[int, "threading.RLock"] = {}
_inherited: list[object] = []
