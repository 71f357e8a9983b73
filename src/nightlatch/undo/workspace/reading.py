"""Reading a file that another process may be writing, SQLite databases above all."""

import os
import sqlite3
import stat
import subprocess
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from nightlatch.undo.workspace.stamps import stamp_of

SQLITE_HEADER = b"SQLite format 3\0"
LOGS = ("-wal", "-journal")
SIDECARS = (*LOGS, "-shm")
LOG_STARTS = (b"\x37\x7f\x06", b"\xd9\xd5\x05", b"\0\0\0", b"")  # WAL, journal, unfinished, emptied
SMALLEST_PAGE = 512
READ_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK  # a listed file may be a link or a FIFO by now
ATTEMPTS = 3
LOCK_WAIT_SECONDS = 0.25


class Unsavable(Exception):
    """A file is too large, or cannot be read."""


def read_file(path: str, limit: int) -> bytes:
    """The file's bytes. Of one that never rests, such as a log, the last reading has to do."""
    for _ in range(ATTEMPTS):
        data, steady = _read_once(path, limit)
        if data.startswith(SQLITE_HEADER) and (not steady or has_log(path)):
            return read_database(path, limit) or data
        if steady:
            break
    return data


def read_database(path: str, limit: int) -> bytes | None:
    """What a database has committed, as the file that closing it would leave. None if it is no database.

    SQLite opens the file itself: closing a descriptor of ours would drop this process's locks on it.
    """
    try:
        source = f"{Path(path).as_uri()}?mode=ro"
        with closing(sqlite3.connect(source, uri=True, timeout=LOCK_WAIT_SECONDS)) as database:
            return _pages(database, limit)
    except sqlite3.OperationalError:  # locked by a long transaction, or left behind by a crash
        return _recover_copy(path, limit)
    except sqlite3.DatabaseError:
        return None


def _pages(database: sqlite3.Connection, limit: int) -> bytes | None:
    database.execute("BEGIN")
    (count,) = database.execute("PRAGMA page_count").fetchone()
    (size,) = database.execute("PRAGMA page_size").fetchone()
    if count * size > limit:
        raise Unsavable
    return database.serialize() if count else None


def _recover_copy(path: str, limit: int) -> bytes | None:
    """Copies a database with its log while both rest, and lets SQLite recover the copy."""
    for _ in range(ATTEMPTS):
        files = [path + suffix for suffix in ("", *LOGS) if os.path.isfile(path + suffix)]
        with tempfile.TemporaryDirectory() as folder, suppress(FileNotFoundError):
            stamps = [stamp_of(os.lstat(file)) for file in files]
            if any(os.path.getsize(file) > limit for file in files):
                break
            # Another process copies, since the lock that stopped us may be this one's.
            failed = subprocess.run(["/bin/cp", *files, folder], capture_output=True).returncode
            if not failed and stamps == [stamp_of(os.lstat(file)) for file in files]:
                copy = sqlite3.connect(Path(folder, os.path.basename(path)))
                with closing(copy), suppress(sqlite3.DatabaseError):
                    return _pages(copy, limit)
                return None
    raise Unsavable


def has_log(path: str) -> bool:
    """Whether a file is a database with a log beside it, judged without opening the file itself."""
    sidecars = [path + suffix for suffix in SIDECARS if os.path.lexists(path + suffix)]
    logs = [sidecar for sidecar in sidecars if sidecar.endswith(LOGS)]
    return (
        bool(logs)
        and all(os.path.isfile(file) and not os.path.islink(file) for file in (path, *sidecars))
        and os.path.getsize(path) >= SMALLEST_PAGE  # SQLite deletes the log of an empty file
        and all(_start_of(log, 3) in LOG_STARTS for log in logs)
    )


def _read_once(path: str, limit: int) -> tuple[bytes, bool]:
    with open(os.open(path, READ_FLAGS), "rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode) or status.st_size > limit:
            raise Unsavable
        data = file.read(status.st_size)
        return data, stamp_of(os.fstat(file.fileno())) == stamp_of(status)


def open_databases(paths: list[str]) -> dict[str, int]:
    """Those of these files that are databases which a process has open, each with that process's id."""
    candidates = {
        path for path in paths if has_log(path) or _start_of(path, len(SQLITE_HEADER)) == SQLITE_HEADER
    }
    if not candidates:
        return {}
    import psutil

    return {
        file.path: process.pid
        for process in psutil.process_iter(["open_files"])
        for file in process.info["open_files"] or ()
        if file.path in candidates
    }


def _start_of(path: str, size: int) -> bytes | None:
    with suppress(OSError), open(os.open(path, READ_FLAGS), "rb") as file:
        return file.read(size)
    return None
