"""The one chain of events in a state folder, or in a team's database.

Invariants:
- Events are only appended, with sequence numbers 1, 2, 3 and so on.
- Each event's MAC covers its every column and the MAC before it.
- When a transaction ends without an error, its events are on disk.
- Nothing is appended to a chain that does not reach its recorded head, since that would hide the loss.
- Nor to one that has moved to a team's database, since that would escape the team's limits and stop button.
"""

import os
import threading
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar

from nightlatch.ledger import derived
from nightlatch.ledger.absences import Absences, Newcomer
from nightlatch.ledger.database import Row
from nightlatch.ledger.head import START, Link
from nightlatch.ledger.latest import Latest
from nightlatch.ledger.names import check_names
from nightlatch.ledger.payloads import Payloads
from nightlatch.ledger.queries import EVENT_COLUMNS
from nightlatch.ledger.spelling import spaced
from nightlatch.ledger.stores import MOVED_FILE, URL_VARIABLE, machine_name, open_store
from nightlatch.model.errors import NightlatchError, Unavailable
from nightlatch.model.events import Event
from nightlatch.model.faults import crash_point
from nightlatch.model.interrupts import Block, holding, leaving_nothing_held

T = TypeVar("T")

_MOST_REMEMBERED = 1000
_FURTHEST_AHEAD = 1000
_INSERT = f"INSERT INTO events ({', '.join(EVENT_COLUMNS)}) VALUES ({', '.join('?' * len(EVENT_COLUMNS))})"
_LAST = "SELECT seq, mac FROM events ORDER BY seq DESC LIMIT 1"
_BUSY = ("action:", "news:", "receipt:", "refusal:", "request:")
"""Subjects that move with every few calls, so that nothing about them is worth remembering."""
_MOVED = f"""
    SELECT 1 FROM events WHERE seq > :after AND subject IS NOT NULL
    {" ".join(f"AND subject NOT LIKE '{topic}%'" for topic in _BUSY)} LIMIT 1
"""
_MAC = "SELECT mac FROM events WHERE seq = :seq"


class _Thread(threading.local):
    held: AbstractContextManager[object] | None = None
    """While it writes, the database's lock, which it may take again."""


class Chain:
    def __init__(self, state: Path, url: str | None = None) -> None:
        """`url` is a team's database. Empty means the state folder's own, and None asks the environment."""
        self.state = state
        self.url = os.environ.get(URL_VARIABLE, "").strip() if url is None else url
        self.database, self.key, self.head = open_store(state, self.url)
        self.machine = machine_name(state) if self.url else ""
        """Empty for a chain that only this machine writes to."""
        self.payloads = Payloads(self.database, self.key)
        self._moved = "" if self.url else str(state / MOVED_FILE)
        self._end = START
        self._thread = _Thread()
        self._remembered: dict[Hashable, Any] = {}
        self._latest = Latest()
        self._absences: Absences | None = None

    def transaction(self, *, despite_loss: bool = False) -> AbstractContextManager[object]:
        """All that is read inside stays true until all that is appended inside is on disk. May be nested."""
        return self._held() or self._transaction(despite_loss)

    def _held(self) -> AbstractContextManager[object] | None:
        """A child that was forked inside a write has another lock, and no part in that write."""
        held = self._thread.held
        return held if held and held is self.database.lock else None

    @holding
    def _transaction(self, despite_loss: bool) -> Block:
        return self._write(despite_loss)

    def atomically(self, work: Callable[[], T]) -> T:
        """As `transaction`, which would cost a verdict 2% more."""
        if self._held():
            return work()
        steps = self._write(despite_loss=False)
        try:
            next(steps)
            result = work()
            next(steps, None)
        except BaseException as error:
            steps.throw(error)
            raise
        return result

    def _write(self, despite_loss: bool) -> Block:
        """Pauses once, between its beginning and its commit."""
        thread = vars(self._thread)  # another thread may be the one to collect an interrupted write
        with (lock := self.database.lock):
            try:
                thread["held"] = lock
                self.database.begin()
                start = self._catch_up()
                if not despite_loss:
                    self._require_writable(start)
                yield
                if self._end != start:
                    self.head.before_commit(self._end)
                crash_point("ledger.before-commit")
                self.database.commit()
                crash_point("ledger.after-commit")
                if self._end != start:
                    self.head.after_commit(self._end)
            except BaseException as error:
                self._remembered.clear()  # it may follow from events that are now rolled back
                self._latest.clear()
                if isinstance(error, OSError):
                    raise Unavailable(f"The ledger in {self.state} cannot be written: {error}") from error
                raise
            finally:
                thread["held"] = self._absences = None
                self.database.finish()

    def interruptibly(self, work: Callable[[], T]) -> T:
        """For a program that may outlive Ctrl-C. A write that the work began does not stay open."""
        try:
            return leaving_nothing_held(work)
        except BaseException:
            with self.database.lock:
                if not self._held():
                    self.database.finish()  # it may have been cut off itself, or a query half-way
            raise

    def require_no_write(self) -> None:
        if self._held():
            raise NightlatchError("This thread is in a write to the ledger, which may never be committed.")

    def require_unmoved(self) -> None:
        if self._moved and os.access(self._moved, os.F_OK):
            raise NightlatchError(
                f"This machine's ledger has moved to {Path(self._moved).read_text()}. Set {URL_VARIABLE} to "
                f"use it there. To start a new one here, move the files ledger.* out of {self.state}."
            )

    def _require_writable(self, end: Link) -> None:
        self.require_unmoved()
        if loss := self.loss(end):
            raise NightlatchError(f"{loss} Nothing is recorded until a person runs `nightlatch repair`.")

    def append(self, event: Event, encoded_body: str) -> None:
        """Inside a transaction, for an event numbered `next_seq`."""
        names = (event.kind, event.workspace, event.run, event.subject or None, event.status)
        fields = (event.seq, event.id, event.at, *names)
        check_names(EVENT_COLUMNS, fields)
        mac = self.mac(self._end.mac, row := (*fields, encoded_body))
        consequences = derived.writes(self.database, event, self._latest.totals)
        self.database.write([(_INSERT, (*row, mac)), *consequences])
        self._end = Link(event.seq, mac)
        self._latest.note(event)
        if self._absences:
            self._absences.note(event)
        if event.subject and not event.subject.startswith(_BUSY):
            self._remembered.clear()

    def look_ahead(self, project: str, calls: Sequence[Newcomer]) -> None:
        """Inside a transaction. SQLite has no round trips to save."""
        if self.url and calls:
            self._absences = Absences(self.database, project, calls)

    @property
    def absences(self) -> Absences | None:
        return self._absences if self._absences and self._thread.held else None

    @property
    def latest(self) -> Latest:
        """Outside a transaction it is empty, since anyone may have written."""
        return self._latest if self._thread.held else Latest()

    @property
    def next_seq(self) -> int:
        return self._end.seq + 1

    def mac(self, previous: str, row: Row) -> str:
        """`row` is an event's columns, less the MAC."""
        return self.key.mac(b"event", f"{previous}{spaced(row[:-1])}{row[-1]}".encode())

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
        """Caches something that depends only on the events of subjects that are not busy, until one moves."""
        value: T
        if self._thread.held and name in self._remembered:
            value = self._remembered[name]
            return value
        with self.database.lock:
            if not self.database.writing and self.head.read() != self._end:
                self._catch_up()
            if name in self._remembered:
                value = self._remembered[name]
                return value
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            end, value = self._end, look_up()
            if self._end == end:  # or else it caught up half-way, and what it read first may be out of date
                self._remembered[name] = value
            return value

    def _catch_up(self) -> Link:
        """Notices what other processes appended, and what a failed transaction did not."""
        rows = self.database.execute(_LAST)
        if rows == [self._end] and not self._latest.is_full:
            return self._end
        self._latest.clear()
        end = Link(*rows[0]) if rows else START
        if end != self._end:
            is_ahead = self._remembered and 0 < end.seq - self._end.seq < _FURTHEST_AHEAD
            if not is_ahead or self.database.run(_MOVED, after=self._end.seq):
                self._remembered.clear()
            self._end = end
        return end
