"""Telling from its status alone that a file has not changed."""

import os
import time
from collections.abc import Callable
from operator import attrgetter

from nightlatch.undo.workspace.store import Store

Stamp = tuple[int, ...]
stamp_of: Callable[[os.stat_result], Stamp] = attrgetter(
    "st_mode", "st_size", "st_mtime_ns", "st_ctime_ns", "st_ino"
)

SECOND = 1_000_000_000
FINE_TICK = SECOND // 40
COARSE_TICK = 2 * SECOND + FINE_TICK


def is_settled(status: os.stat_result, now: int) -> bool:
    """Whether any write after `now` must change the stamp.

    File times move in ticks, so a second write of the same size in the same tick would not show.
    """
    tick = FINE_TICK if status.st_ctime_ns % (SECOND // 100) else COARSE_TICK
    return status.st_ctime_ns + tick < now


def seen_in(store: Store, folder: str) -> dict[str, tuple[str, str]]:
    """The stamp and digest with which each name in a folder was last saved, by any process."""
    rows = store.db.execute("SELECT name, stamp, digest FROM seen WHERE folder = ?", (os.fsencode(folder),))
    return {os.fsdecode(name): (stamp, digest) for name, stamp, digest in rows}


def remember(store: Store, folder: str, name: str, stamp: str, digest: str) -> None:
    row = (os.fsencode(folder), os.fsencode(name), stamp, digest)
    store.db.execute("REPLACE INTO seen VALUES (?, ?, ?, ?)", row)


def stamp_all(paths: list[str]) -> str | None:
    """One stamp for several files, some of which may be missing; None if any has yet to settle."""
    now = time.time_ns()
    stamps = []
    for path in paths:
        try:
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        if not is_settled(status, now):
            return None
        stamps.append((path, stamp_of(status)))
    return ascii(stamps)
