"""The end of the chain, kept apart from it so that cutting the chain short shows."""

import os
from pathlib import Path
from typing import NamedTuple

from nightlatch.ledger.key import Key


class Link(NamedTuple):
    seq: int
    mac: str


START = Link(0, "0" * 64)


class Head:
    """One line of fixed width, overwritten after each commit.

    It is not synced. After a power cut it may name an earlier event, which is harmless, never a later one.
    """

    def __init__(self, path: Path, key: Key) -> None:
        self._path = str(path)
        self._key = key
        self._last = (self.line(START), START)

    def line(self, link: Link) -> bytes:
        text = f"{link.seq:020} {link.mac}".encode()
        return b"%s %s\n" % (text, self._key.mac(b"head", text).encode())

    def read(self) -> Link | None:
        """None if the file is missing or was not written with the key."""
        try:
            file = os.open(self._path, os.O_RDONLY)
        except FileNotFoundError:
            return None
        try:
            line = os.read(file, 256)
        finally:
            os.close(file)
        if line == self._last[0]:
            return self._last[1]
        if not line[:20].isdigit():
            return None
        link = Link(int(line[:20]), line[21:85].decode(errors="replace"))
        return link if line == self.line(link) else None

    def write(self, link: Link) -> None:
        line = self.line(link)
        file = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.write(file, line)
        finally:
            os.close(file)
        self._last = (line, link)
