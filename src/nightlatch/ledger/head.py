"""The end of the chain, kept apart from it so that cutting the chain short shows."""

import os
import weakref
from pathlib import Path
from typing import NamedTuple

from nightlatch.ledger.key import Key


class Link(NamedTuple):
    seq: int
    mac: str


START = Link(0, "0" * 64)
_MOST_BYTES = 256


class Head:
    """One line of fixed width, overwritten after each commit.

    It is not synced. After a power cut it may name an earlier event, which is harmless, never a later one.
    """

    def __init__(self, path: Path, key: Key) -> None:
        self._path = path
        self._key = key
        self._file: int | None = None
        self._written = (self.line(START), START)

    def line(self, link: Link) -> bytes:
        text = f"{link.seq:020} {link.mac}".encode()
        return b"%s %s\n" % (text, self._key.mac(b"head", text).encode())

    def read(self) -> Link | None:
        """None if the file is missing or was not written with the key."""
        if self._file is not None and os.pread(self._file, _MOST_BYTES, 0) == self._written[0]:
            return self._written[1]
        try:
            line = self._path.read_bytes()
        except FileNotFoundError:
            return None
        if not line[:20].isdigit():
            return None
        link = Link(int(line[:20]), line[21:85].decode(errors="replace"))
        return link if line == self.line(link) else None

    def write(self, link: Link) -> None:
        if self._file is None:
            # Kept open, since opening it costs as much as deciding a call.
            self._file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
            weakref.finalize(self, os.close, self._file)
        line = self.line(link)
        os.pwrite(self._file, line, 0)
        self._written = (line, link)
