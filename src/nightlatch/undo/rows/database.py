"""A user's database: reads, previews, writes that are saved first, and their undoing."""

import re
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from nightlatch.extras import how_to_add
from nightlatch.model.addresses import DatabaseFile
from nightlatch.model.errors import NightlatchError, Refusal

from . import sqlite
from .changes import Executed, Impact, Params, RowPlan
from .execution import Write
from .images import Images
from .reach import widest_reach
from .reversal import Deleted, Reversal
from .session import Session
from .text import Span

_WAIT_SECONDS = 10
_READS = ("SELECT", "WITH", "VALUES", "TABLE", "SHOW", "EXPLAIN", "PRAGMA", "(")


class Database:
    """Each call has a connection and a transaction of its own, so threads can share an instance."""

    def __init__(self, url: str) -> None:
        file = DatabaseFile.at(url)
        self.read_only = bool(file and file.read_only)
        if file and file.scheme.startswith("sqlite") and Path(file.path).is_absolute():
            self.dialect, self._address = "sqlite", file.path
            if not Path(self._address).is_file():
                raise NightlatchError(f"There is no SQLite database at {self._address}.")
        elif found := re.fullmatch(r"postgres(?:ql)?(?:\+\w+)?://(.*)", url):
            self.dialect, self._address = "postgres", f"postgresql://{found[1]}"
        else:
            raise NightlatchError("A database URL is sqlite:////absolute/path or postgresql://...")

    def query(self, sql: str, params: Params | None = None) -> list[dict[str, Any]]:
        """Runs a read, in a transaction that the database keeps read-only."""
        if Span.of(sql, self.dialect).first not in _READS:
            raise NightlatchError("The statement is not a query.")
        with self._session(write=False) as session:
            return session.run_named(sql, params or {}).dicts()

    def preview(self, sql: str, params: Params | None = None) -> Impact:
        """What one INSERT, UPDATE or DELETE would change, found in a read-only transaction."""
        with self._session(write=False) as session:
            return Write(session, sql, params or {}).impact

    def reach(self, sql: str) -> tuple[str, ...] | None:
        """The tables whose rows a statement could alter or lose. None if that cannot be told."""
        with suppress(NightlatchError), self._session(write=False) as session:
            return widest_reach(session, Span.of(sql, self.dialect))
        return None

    def execute(
        self,
        sql: str,
        params: Params | None = None,
        *,
        expect: str | None,
        save: Callable[[bytes], None],
        only: Collection[str] | None = None,
        tolerate: Callable[[Impact], bool] = lambda impact: False,
    ) -> Executed:
        """Runs a statement if its rows still match the digest `expect`, and calls `save` before committing.

        `only` restricts it to the direct rows with those labels. With `expect=None` nothing is saved.
        `tolerate` says whether rows that no longer match will do as well.
        """
        if expect is None and only is not None:
            raise NightlatchError("A statement whose rows are not saved cannot be run in part.")
        with self._session(write=True) as session:
            if expect is None:
                return _run_unsaved(session, sql, params or {})
            write = Write(session, sql, params or {})
            if write.impact.unsaved:
                raise Refusal(f"The statement cannot be made undoable: {write.impact.unsaved}.")
            if write.impact.digest != expect and not tolerate(write.impact):
                raise Refusal("The rows have changed since the preview, so the statement was not run.")
            executed, images = write.run(only)
            save(images.dump())
            session.run("COMMIT")
            return executed

    def plan_undo(
        self, saved: bytes, only: Collection[str] | None = None, deleted: Deleted = lambda label: None
    ) -> RowPlan:
        """What `undo` would do, and what stands in its way. Changes nothing."""
        with self._session(write=True) as session:
            return Reversal(session, Images.load(saved), only, deleted).attempt()

    def undo(
        self,
        saved: bytes,
        *,
        save: Callable[[bytes], None],
        only: Collection[str] | None = None,
        deleted: Deleted = lambda label: None,
    ) -> RowPlan:
        """Puts rows back, all or nothing, and calls `save` with its own change before committing.

        `only` chooses rows by label, each with the rows that its change cascaded to. A conflict is a Refusal.
        `deleted` finds rows that have been deleted since, so that a new row with such a key is left alone.
        """
        with self._session(write=True) as session:
            reversal = Reversal(session, Images.load(saved), only, deleted)
            plan = reversal.attempt()
            if plan.conflicts:
                first, others = plan.conflicts[0], len(plan.conflicts) - 1
                more = f" (and {others} more)" if others else ""
                raise Refusal(f"These rows were left as they are. {first.name}: {first.why}{more}")
            save(reversal.own_images().dump())
            session.run("COMMIT")
            return plan

    def _session(self, *, write: bool) -> AbstractContextManager[Session]:
        """A transaction that is rolled back unless it is told to commit."""
        if self.dialect == "sqlite":
            return sqlite.connect(Path(self._address), write=write, wait=_WAIT_SECONDS)
        try:
            from . import postgres
        except ImportError as error:
            raise NightlatchError(f"PostgreSQL needs psycopg. {how_to_add('postgres')}") from error
        return postgres.connect(self._address, write=write, wait=_WAIT_SECONDS)


def _run_unsaved(session: Session, sql: str, params: Params) -> Executed:
    # One statement is atomic by itself, and some, such as VACUUM, cannot run inside a transaction.
    session.run("COMMIT")
    result = session.run_named(sql, params)
    return Executed(result.rowcount, result.dicts())
