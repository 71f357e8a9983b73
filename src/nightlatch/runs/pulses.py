"""Signs of life in a team's database, so that any machine can tell what is at work on another.

They are no part of the record, and decide only when to look at the ledger. The database's clock times them.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from nightlatch.ledger.chain import Chain
from nightlatch.ledger.database import Database
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import Unavailable

USUAL_SECONDS = 30.0

_BEATS = 6
"""In the time that one lasts."""
_EXISTS = "SELECT 1 WHERE to_regclass('pulses') IS NOT NULL"
_CREATE = """
    CREATE TABLE IF NOT EXISTS pulses (
        project text, name text, at timestamptz NOT NULL, lasts interval NOT NULL, PRIMARY KEY (project, name)
    )
"""
_BEAT = """
    INSERT INTO pulses VALUES (:project, :name, clock_timestamp(), make_interval(secs => :seconds))
    ON CONFLICT (project, name) DO UPDATE SET at = excluded.at
"""
_END = "DELETE FROM pulses WHERE (project = :project AND name = :name) OR at < now() - interval '1 day'"
# Nothing could beat while the database was down, so each gets its time again after a restart.
_ALIVE = """
    SELECT name FROM pulses
    WHERE project = :project AND greatest(at, pg_postmaster_start_time()) + lasts > clock_timestamp()
"""


def alive(ledger: Ledger) -> set[str]:
    database = ledger.chain.database
    rows = database.run(_ALIVE, project=ledger.project) if database.run(_EXISTS) else []
    return {name for (name,) in rows}


@dataclass(frozen=True)
class Pulse:
    ledger: Ledger
    name: str
    seconds: float = USUAL_SECONDS

    def beat(self) -> None:
        database = self.ledger.chain.database
        if not database.run(_EXISTS):
            with self.ledger.transaction():
                database.run(_CREATE)
        self._beat(database)

    @contextmanager
    def beating(self) -> Iterator[None]:
        """On a connection of its own, which never waits for a writer."""
        self.beat()
        chain, done = self.ledger.chain, threading.Event()
        database = Chain(chain.state, chain.url).database

        def keep_beating() -> None:
            while not done.wait(self.seconds / _BEATS):
                with suppress(Unavailable):
                    self._beat(database)

        thread = threading.Thread(target=keep_beating, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            with suppress(Unavailable):
                database.run(_END, project=self.ledger.project, name=self.name)

    def _beat(self, database: Database) -> None:
        database.run(_BEAT, project=self.ledger.project, name=self.name, seconds=float(self.seconds))
