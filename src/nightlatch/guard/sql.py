"""A SQL tool that counts and saves the rows before it changes them."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from nightlatch.approvals.previews import Declared, Preview
from nightlatch.effects.data.sql import Sort, Statement, statements
from nightlatch.guard.arguments import plain
from nightlatch.guard.calling import Caller, failing_closed
from nightlatch.guard.channel import absolute_url
from nightlatch.guard.receipts import Repeated
from nightlatch.model.effects import Effect, Kind, Level, Undo
from nightlatch.model.errors import NightlatchError
from nightlatch.model.text import counted
from nightlatch.policy.settings import without_password
from nightlatch.undo.rows import Database, Impact

Critical = Callable[[str, Mapping[str, Any]], bool]

_RULES = {
    Sort.BOUNDED_WRITE: "write",
    Sort.UNBOUNDED_WRITE: "unbounded-write",
    Sort.SCHEMA_CHANGE: "schema-change",
    Sort.UNKNOWN: "unknown",
}


@dataclass(frozen=True)
class SqlResult:
    rows: list[dict[str, Any]]
    changed: int = 0
    """How many rows the statement changed directly."""


@dataclass(frozen=True)
class _Target:
    name: str
    url: str
    standing: str
    """production, development, disposable or undeclared."""


@dataclass(frozen=True)
class SqlTool:
    caller: Caller
    name: str
    database: str
    critical: Critical | None
    declared: Declared

    def __call__(self, query: str, params: Mapping[str, object] | None) -> SqlResult:
        with failing_closed():
            target = self._target()
            database = Database(target.url)
            statement = _one_statement(query, database)
            writes = statement.sort in (Sort.BOUNDED_WRITE, Sort.UNBOUNDED_WRITE)
            impact = database.preview(query, params) if writes else None
            declared = self._declare(impact)
            args = {"database": target.name, "query": query, "params": plain(params or {})}
            call = self.caller.call(self.name, args)
        try:
            answer = self.caller.admit(call, declared, (self._effect(statement, target, impact, declared),))
        except Repeated as repeated:
            result: SqlResult = repeated.result
            return result
        try:
            if statement.sort is Sort.READ:
                result = SqlResult(database.query(query, params))
            else:
                save = partial(self.caller.channel.save_rows, answer.id, target.name, target.url)
                done = database.execute(
                    query, params, expect=declared.digest or None, save=save, only=answer.only
                )
                result = SqlResult(done.rows, done.rowcount)
        except Exception as error:
            self.caller.finish(call, declared, answer, None, error)
            raise
        self.caller.finish(call, declared, answer, result, None)
        return result

    def _target(self) -> _Target:
        """A database is declared by its name in the policy, or by having the same URL as one there."""
        for name, entry in self.caller.channel.databases().items():
            url = self._absolute(entry.url or os.environ.get(entry.url_env, ""))
            if name == self.database:
                if not url:
                    raise NightlatchError(f"{entry.url_env}, which holds the URL of {name}, is not set.")
                return _Target(name, url, entry.kind)
            if url and without_password(url) == without_password(self._absolute(self.database)):
                return _Target(name, self._absolute(self.database), entry.kind)
        if "://" not in self.database:
            raise NightlatchError(f"The policy in force declares no database named {self.database}.")
        return _Target(without_password(self.database), self._absolute(self.database), "undeclared")

    def _absolute(self, url: str) -> str:
        return absolute_url(url, self.caller.channel.workspace)

    def _declare(self, impact: Impact | None) -> Declared:
        if impact is None:
            return self.declared
        is_critical = self.critical or (lambda table, row: False)
        critical = [row.label for row in impact.rows if row.before and is_critical(row.table, row.before)]
        preview = Preview([row.label for row in impact.rows if row.direct], critical, impact.count)
        if impact.unsaved:
            return replace(self.declared, preview=preview)
        # Leaving out a row that only follows by cascade would not spare it.
        divisible = {row.label for row in impact.rows if row.direct}.issuperset(critical)
        return replace(
            self.declared, preview=preview, digest=impact.digest, divisible=divisible, saves_rows=True
        )

    def _effect(
        self, statement: Statement, target: _Target, impact: Impact | None, declared: Declared
    ) -> Effect:
        if statement.sort is Sort.READ:
            return Effect(
                Kind.READ, Level.L0, "data.read", f"reads from {target.name}", Undo.NOT_NEEDED, target.name
            )
        where = f"the {target.standing} database {target.name}"
        summary = f"runs {statement.verb}{f' on {statement.table}' if statement.table else ''} in {where}"
        if impact:
            summary += f", and {impact.unsaved}" if impact.unsaved else f", changing {_rows(impact)}"
        undo = Undo.SAVED_ROWS if declared.saves_rows else Undo.IMPOSSIBLE
        rule, level = f"data.{_RULES[statement.sort]}", Level.L3
        if target.standing == "production":
            rule = f"data.production-{_RULES[statement.sort]}"
        elif target.standing == "disposable":
            return Effect(Kind.DATA, Level.L1, "data.disposable", summary, Undo.REGENERATE, target.name)
        elif (
            target.standing == "development" and statement.sort is Sort.BOUNDED_WRITE and declared.saves_rows
        ):
            level = Level.L2
        critical = bool(declared.preview and declared.preview.critical)
        return Effect(
            Kind.DATA,
            level,
            rule,
            summary,
            undo,
            target.name,
            count=impact.count if impact else 0,
            critical=critical,
        )


def _rows(impact: Impact) -> str:
    cascaded = sum(not row.direct for row in impact.rows)
    return counted(impact.count, "row") + (f" ({cascaded:,} by cascade)" if cascaded else "")


def _one_statement(query: str, database: Database) -> Statement:
    found = statements(query, "sqlite" if database.dialect == "sqlite" else "postgres")
    if len(found) != 1 or found[0].sort is Sort.TRANSACTION_CONTROL:
        raise NightlatchError("Give one statement at a time. Each runs in a transaction of its own.")
    return found[0]
