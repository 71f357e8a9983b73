"""Who is at work. The kernel drops a lock when its holder dies, so `kill -9` leaves none behind."""

import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError

BEAT_SECONDS = 0.5
_GLANCE_SECONDS = 0.05


class Busy(NightlatchError):
    """Another process is at work on it."""


class Lock:
    """On a task file, or on a folder that tasks change."""

    def __init__(self, ledger: Ledger, path: Path) -> None:
        self._path = path
        self._file = ledger.chain.state / "locks" / ledger.fingerprint(str(path))

    @contextmanager
    def held(self) -> Iterator[None]:
        self._file.parent.mkdir(mode=0o700, exist_ok=True)
        with self._file.open("ab") as file:
            if not _take(file.fileno(), fcntl.LOCK_EX):
                time.sleep(_GLANCE_SECONDS)  # it may only have been `is_held`, looking
                if not _take(file.fileno(), fcntl.LOCK_EX):
                    raise Busy(f"Another `nightlatch run` is at work on {self._path}.")
            yield

    def is_held(self) -> bool:
        with suppress(FileNotFoundError), self._file.open("rb") as file:
            return not _take(file.fileno(), fcntl.LOCK_SH)
        return False

    @contextmanager
    def beating(self) -> Iterator[None]:
        """Leaves a trace of when the holder was last alive."""
        done = threading.Event()

        def beat() -> None:
            while not done.wait(BEAT_SECONDS):
                with suppress(OSError):
                    os.utime(self._file)

        os.utime(self._file)
        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def last_beat(self) -> float:
        return self._file.stat().st_mtime


def _take(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
