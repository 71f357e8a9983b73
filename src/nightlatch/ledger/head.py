"""The end of the chain, kept apart from it so that cutting the chain short shows."""

import os
import weakref
from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple

from nightlatch.ledger.database import Database
from nightlatch.ledger.key import Key
from nightlatch.model.errors import Unavailable


class Link(NamedTuple):
    seq: int
    mac: str

    def __str__(self) -> str:
        return f"{self.seq}:{self.mac}"


class Replaced(Unavailable):
    """Another chain, with another key, has taken this one's place. Only a new `Chain` can use it."""


START = Link(0, "0" * 64)
_MOST_BYTES = 256


def head_line(key: Key, link: Link) -> bytes:
    text = f"{link.seq:020} {link.mac}".encode()
    return b"%s %s\n" % (text, key.mac(b"head", text).encode())


class Head(ABC):
    """One line of fixed width. It never names an event that is not committed."""

    def __init__(self, key: Key) -> None:
        self._key = key
        self._known = (head_line(key, START), START)

    @abstractmethod
    def read(self) -> Link | None:
        """None if the line is missing or was not written with the key."""

    @abstractmethod
    def before_commit(self, link: Link) -> None: ...

    @abstractmethod
    def after_commit(self, link: Link) -> None: ...

    def _line(self, link: Link) -> bytes:
        self._known = (head_line(self._key, link), link)
        return self._known[0]

    def _parse(self, line: bytes) -> Link | None:
        if line == self._known[0]:
            return self._known[1]
        if not line[:20].isdigit():
            return None
        link = Link(int(line[:20]), line[21:85].decode(errors="replace"))
        return link if line == self._line(link) else None


class HeadFile(Head):
    """It is not synced. After a power cut it may name an earlier event, which is harmless."""

    def __init__(self, path: Path, key: Key) -> None:
        super().__init__(key)
        self._path = path
        self._file: int | None = None

    def read(self) -> Link | None:
        if self._file is not None and os.pread(self._file, _MOST_BYTES, 0) == self._known[0]:
            return self._known[1]
        try:
            return self._parse(self._path.read_bytes())
        except FileNotFoundError:
            return None

    def before_commit(self, link: Link) -> None:
        pass

    def after_commit(self, link: Link) -> None:
        if self._file is None:
            # Kept open, since opening it costs as much as deciding a call.
            self._file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
            weakref.finalize(self, os.close, self._file)
        os.pwrite(self._file, self._line(link), 0)


class HeadRow(Head):
    """For a team, whose machines share no disk."""

    def __init__(self, database: Database, key: Key) -> None:
        super().__init__(key)
        self._database = database

    def read(self) -> Link | None:
        rows = self._database.run("SELECT secret, head FROM anchor")
        if rows and rows[0][0] != self._key.secret:
            raise Replaced(
                f"The ledger at {self._database.place} has been replaced, as by an import, "
                "since this process opened it. Start the process again."
            )
        return self._parse(rows[0][1]) if rows else None

    def before_commit(self, link: Link) -> None:
        self._database.run("UPDATE anchor SET head = :line", line=self._line(link))

    def after_commit(self, link: Link) -> None:
        pass
