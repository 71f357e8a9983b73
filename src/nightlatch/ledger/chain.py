"""The one chain of events in a state folder.

Invariants:
- Events are only appended, with sequence numbers 1, 2, 3 and so on.
- Each event's MAC covers its every column and the MAC before it.
- When a transaction ends without an error, its events are on disk.
- Nothing is appended to a chain that does not reach its recorded head, since that would hide the loss.
"""

import json
import os
import tempfile
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from threading import get_ident
from typing import Any, TypeVar

from nightlatch.ledger import derived
from nightlatch.ledger.database import Database, Row
from nightlatch.ledger.head import START, Head, Link
from nightlatch.ledger.key import KEY_BYTES, Key
from nightlatch.ledger.payloads import Payloads
from nightlatch.ledger.queries import EVENT_COLUMNS
from nightlatch.model.errors import NightlatchError
from nightlatch.model.events import Event
from nightlatch.model.faults import crash_point

T = TypeVar("T")

_MOST_REMEMBERED = 1000
_NESTED = nullcontext()
_INSERT = f"INSERT INTO events ({', '.join(EVENT_COLUMNS)}) VALUES (:{', :'.join(EVENT_COLUMNS)})"
_LAST = "SELECT seq, mac FROM events ORDER BY seq DESC LIMIT 1"
_MAC = "SELECT mac FROM events WHERE seq = :seq"


class Chain:
    def __init__(self, state: Path) -> None:
        if os.environ.get("NIGHTLATCH_DATABASE_URL"):
            # Going on would keep the team's limits and queue on one machine, with nobody the wiser.
            raise NightlatchError(
                "NIGHTLATCH_DATABASE_URL is set, but the ledger can only be kept in SQLite."
            )
        self.state = state
        try:
            _prepare(state)
            self.key = Key(state / "ledger.key")
            self.database = Database(state / "ledger.db")
        except OSError as error:
            raise NightlatchError(f"The state folder {state} cannot be used: {error}") from error
        self.head = Head(state / "ledger.head", self.key)
        self.payloads = Payloads(self.database, self.key)
        self._end = START
        self._writer: tuple[int, int] | None = None
        self._remembered: dict[Hashable, Any] = {}

    def transaction(self, *, despite_loss: bool = False) -> AbstractContextManager[None]:
        """All that is read inside stays true until all that is appended inside is on disk. May be nested."""
        return _NESTED if self._writer == (os.getpid(), get_ident()) else self._transaction(despite_loss)

    @contextmanager
    def _transaction(self, despite_loss: bool) -> Iterator[None]:
        with self.database.lock:
            try:
                self._writer = (os.getpid(), get_ident())
                self.database.begin()
                start = self._catch_up()
                if not despite_loss and (loss := self.loss(start)):
                    raise NightlatchError(
                        f"{loss} Nothing is recorded until a person runs `nightlatch repair`."
                    )
                yield
                crash_point("ledger.before-commit")
                self.database.commit()
                crash_point("ledger.after-commit")
                if self._end != start:
                    self.head.write(self._end)
            except OSError as error:
                raise NightlatchError(f"The ledger in {self.state} cannot be written: {error}") from error
            finally:
                self._writer = None
                self.database.finish()

    def append(self, event: Event, encoded_body: str) -> None:
        """Inside a transaction, for an event numbered `next_seq`."""
        row = (
            *(event.seq, event.id, event.at, event.kind, event.workspace, event.run),
            *(event.subject or None, event.status, encoded_body),
        )
        mac = self.mac(self._end.mac, row)
        self.database.run(_INSERT, **dict(zip(EVENT_COLUMNS, (*row, mac), strict=True)))
        self._end = Link(event.seq, mac)
        derived.apply(self.database, event)
        if event.subject:
            self._remembered.clear()

    @property
    def next_seq(self) -> int:
        return self._end.seq + 1

    def mac(self, previous: str, row: Row) -> str:
        """`row` is an event's columns, less the MAC."""
        *fields, body = row
        return self.key.mac(b"event", f"{previous}{json.dumps(fields)}{body}".encode())

    def loss(self, end: Link) -> str:
        """Says how a chain that ends at `end` falls short of the recorded head, if it does."""
        head = self.head.read()
        if head in (end, START):
            return ""
        if head is None:
            return "The record of the ledger's head is missing or altered."
        if head.seq > end.seq:
            return f"The ledger has been cut short: it ends at event {end.seq}, and once reached {head.seq}."
        if self.database.run(_MAC, seq=head.seq) != [(head.mac,)]:
            return f"The ledger has been re-chained: event {head.seq} is not the one recorded as its head."
        return ""

    def end(self) -> Link:
        rows = self.database.run(_LAST)
        return Link(*rows[0]) if rows else START

    def remember(self, name: Hashable, look_up: Callable[[], T]) -> T:
        """Caches something that depends only on subjects and their events, until any of those moves."""
        with self.database.lock:
            if not self.database.writing and self.head.read() != self._end:
                self._catch_up()
            if name not in self._remembered:
                if len(self._remembered) >= _MOST_REMEMBERED:
                    self._remembered.clear()
                self._remembered[name] = look_up()
            value: T = self._remembered[name]
            return value

    def _catch_up(self) -> Link:
        """Notices what other processes appended, and what a failed transaction did not."""
        end = self.end()
        if end != self._end:
            self._end = end
            self._remembered.clear()
        return end


def _prepare(state: Path) -> None:
    """Makes the folder private, and gives a new ledger its key and head."""
    state.mkdir(mode=0o700, parents=True, exist_ok=True)
    if state.stat().st_mode & 0o077:
        state.chmod(0o700)
    if (state / "ledger.db").exists():
        return
    _create(state / "ledger.key", os.urandom(KEY_BYTES))
    head = state / "ledger.head"
    _create(head, Head(head, Key(state / "ledger.key")).line(START))


def _create(path: Path, content: bytes) -> None:
    """The file appears whole or not at all, and of racing processes the first one wins."""
    with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as draft:
        draft.write(content)
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)
