"""Procrastinate's part: it hands each task that needs a worker to a free one.

A job holds only the name of a run. The ledger says whether there is anything to do, so a job that is lost,
or delivered twice, does no harm.
"""

import asyncio
import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from nightlatch.ledger.ledger import Ledger
from nightlatch.ledger.postgres import SCHEMA, connection_settings
from nightlatch.model.errors import Unavailable

import procrastinate  # isort: skip (after `ledger.postgres`, which says what to install)
import psycopg  # isort: skip
from procrastinate.exceptions import AlreadyEnqueued, ProcrastinateException  # isort: skip
from procrastinate.schema import SchemaManager  # isort: skip

_TASK = "nightlatch.advance"
_POOL: dict[str, Any] = {"min_size": 1, "max_size": 2, "timeout": 5}
_OPTIONS = f"-c search_path={SCHEMA} -c idle_in_transaction_session_timeout=10s"
_ONLY_INSTALLER = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'nightjob')})"
_INSTALLED = "SELECT obj_description(to_regclass('procrastinate_jobs'), 'pg_class')"
_WAITING = "SELECT queueing_lock FROM procrastinate_jobs WHERE status = 'todo' AND queue_name = :queue"
_ORPHANS = "DELETE FROM procrastinate_jobs WHERE status = 'doing' AND worker_id IS NULL"
_FAILURES = (ProcrastinateException, psycopg.Error)


class Jobs:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._queue = ledger.fingerprint("queue", ledger.project)
        settings = connection_settings(ledger.chain.url)
        options = f"{settings.get('options', '')} {_OPTIONS}".strip()
        self._settings: dict[str, Any] = settings | {"options": options}
        for name in ("procrastinate", "psycopg.pool"):  # an outage is reported once, by whoever calls
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            self._make_tables()
        except psycopg.Error as error:
            raise _unavailable(error) from error

    def wake(self, runs: Iterable[str]) -> None:
        waiting = {lock for (lock,) in self._ledger.chain.database.run(_WAITING, queue=self._queue)}
        if not (runs := [run for run in runs if run not in waiting]):
            return
        app = procrastinate.App(connector=procrastinate.SyncPsycopgConnector(kwargs=self._settings, **_POOL))
        try:
            with app.open():
                for run in runs:
                    with suppress(AlreadyEnqueued):
                        app.configure_task(_TASK, queue=self._queue, queueing_lock=run).defer(run=run)
        except _FAILURES as error:
            raise _unavailable(error) from error

    async def serve(self, work_on: Callable[[str], None]) -> None:
        """One job at a time, until it is cancelled or loses the database. The job in hand ends first."""
        app = procrastinate.App(connector=procrastinate.PsycopgConnector(kwargs=self._settings, **_POOL))

        @app.task(name=_TASK)
        async def advance(run: str) -> None:
            await asyncio.to_thread(work_on, run)

        self._ledger.chain.database.run(_ORPHANS)
        try:
            async with app.open_async():
                await app.run_worker_async(
                    queues=[self._queue], delete_jobs="always", install_signal_handlers=False
                )
        except _FAILURES as error:
            raise _unavailable(error) from error

    def _make_tables(self) -> None:
        """A comment on them names the last of Procrastinate's migrations that they have had."""
        migrations = sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql"))
        newest = migrations[-1].name
        if (self._ledger.chain.database.run(_INSTALLED)[0][0] or "") >= newest:
            return
        with psycopg.connect(**self._settings) as connection:
            connection.execute(_ONLY_INSTALLER)
            (had,) = connection.execute(_INSTALLED).fetchall()[0]
            missing = [file.read_text() for file in migrations if had and file.name > had]
            for script in missing if had else [SchemaManager.get_schema()]:
                connection.execute(script.encode())
            connection.execute(f"COMMENT ON TABLE procrastinate_jobs IS '{max(newest, had or '')}'".encode())


def _unavailable(error: Exception) -> Unavailable:
    return Unavailable(f"The queue cannot be used: {' '.join(str(error.__cause__ or error).split())}")
