"""One workspace's store: content by digest, and the list of points, in one SQLite file.

Everything happens inside `session`, which is one transaction under a lock that the kernel drops when its
holder dies. So a crash leaves a whole point or none, and nothing to clean up.
"""

import fcntl
import hashlib
import os
import sqlite3
import weakref
import zlib
from collections.abc import Set
from pathlib import Path

from nightlatch.model.errors import NightlatchError
from nightlatch.model.interrupts import Block, holding

FORMAT = 1
CHUNK_BYTES = 1 << 20
SAMPLE_BYTES = 1 << 14

SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE chunks (digest TEXT, part INTEGER, data BLOB NOT NULL, PRIMARY KEY (digest, part));
CREATE TABLE points (id TEXT PRIMARY KEY, taken REAL NOT NULL, git_objects TEXT);
CREATE TABLE seen (
    folder BLOB, name BLOB, stamp TEXT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (folder, name)
) WITHOUT ROWID;
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Store:
    db: sqlite3.Connection

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.generation = 0
        """Rises whenever content may have left the store, so that what is remembered of it is void."""
        self._file = folder / "points.sqlite3"
        self._inode: int | None = None
        self._last_sweep: str | None = None

    @holding
    def session(self) -> Block:
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        with open(self.folder / "lock", "ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # each opening is its own holder, so threads wait too
            self._connect()
            try:
                self.db.execute("BEGIN IMMEDIATE")
                if (sweep := self.note("sweep")) != self._last_sweep:
                    self._last_sweep = sweep
                    self.generation += 1
                yield
                self.db.commit()
            except BaseException:
                self.generation += 1
                self.db.rollback()
                raise
            finally:
                fcntl.flock(lock, fcntl.LOCK_UN)  # closing would leave it to a child forked meanwhile

    def checkpoint(self) -> None:
        """Makes the session's work so far durable."""
        self.db.commit()
        self.db.execute("BEGIN IMMEDIATE")

    def _connect(self) -> None:
        if self._file.exists() and self._file.stat().st_ino == self._inode:
            return
        self.folder.chmod(0o700)
        self.db = sqlite3.connect(self._file, isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self.db.close)
        (version,) = self.db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise NightlatchError(f"The restore points in {self.folder} need a newer Nightlatch.")
        if version == 0:
            self.db.executescript(SCHEMA)
        self.db.executescript(f"PRAGMA synchronous = FULL; PRAGMA journal_size_limit = {4 * CHUNK_BYTES};")
        self._inode = self._file.stat().st_ino
        self.generation += 1

    def put(self, data: bytes) -> str:
        digest = digest_of(data)
        if not self.db.execute("SELECT 1 FROM chunks WHERE digest = ?", (digest,)).fetchone():
            starts = range(0, len(data) or 1, CHUNK_BYTES)
            rows = ((digest, part, _pack(data[at : at + CHUNK_BYTES])) for part, at in enumerate(starts))
            self.db.executemany("INSERT INTO chunks VALUES (?, ?, ?)", rows)
        return digest

    def get(self, digest: str) -> bytes:
        rows = self.db.execute("SELECT data FROM chunks WHERE digest = ? ORDER BY part", (digest,))
        data = b"".join(zlib.decompress(chunk) for (chunk,) in rows)
        if digest_of(data) != digest:
            raise NightlatchError(f"The restore points in {self.folder} are damaged: {digest} is lost.")
        return data

    def note(self, name: str) -> str | None:
        row = self.db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None

    def set_note(self, name: str, value: str) -> None:
        self.db.execute("REPLACE INTO notes VALUES (?, ?)", (name, value))

    def sweep(self, live: Set[str]) -> None:
        """Drops all other content, and gives its disk back."""
        stored = self.db.execute("SELECT digest FROM chunks WHERE part = 0").fetchall()
        self.db.executemany("DELETE FROM chunks WHERE digest = ?", (r for r in stored if r[0] not in live))
        self.db.execute("DELETE FROM seen WHERE digest NOT IN (SELECT digest FROM chunks)")
        self.set_note("sweep", os.urandom(8).hex())
        self.db.commit()
        self.db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE); BEGIN IMMEDIATE;")


def _pack(chunk: bytes) -> bytes:
    # Media and archives do not shrink, and trying is the slowest part of saving them.
    dense = len(chunk) > 4 * SAMPLE_BYTES and len(zlib.compress(chunk[-SAMPLE_BYTES:], 1)) > SAMPLE_BYTES
    return zlib.compress(chunk, 0 if dense else 1)
