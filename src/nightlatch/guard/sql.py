"""A SQL tool that counts and saves the rows before it changes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

from nightlatch.approvals.binding import Touched
from nightlatch.approvals.previews import MOST_OUTCOMES, Declared, Preview
from nightlatch.effects.data.sql import Sort, Statement, statements
from nightlatch.effects.programs.arguments import words
from nightlatch.guard.admission import Answer
from nightlatch.guard.arguments import plain
from nightlatch.guard.calling import Caller, failing_closed
from nightlatch.guard.critical_rows import Critical, critical_rows
from nightlatch.guard.databases import strictest_name, url_named, url_of
from nightlatch.guard.receipts import Repeated
from nightlatch.guard.sql_levels import UNDECLARED, graded
from nightlatch.guard.sql_losses import loses_unseen_rows, may_cross_a_skip
from nightlatch.model.effects import Effect, Kind, Level, Undo
from nightlatch.model.errors import Denied, NightlatchError, Refusal
from nightlatch.model.text import counted
from nightlatch.policy.settings import without_password
from nightlatch.undo.rows import Database, Impact, outcome, row_outcomes

_UNLISTED = Touched(
    "Rows that are not listed",
    ("It may change rows that could not be found in advance, and any of those may be critical.",),
)
_VERBS = words(
    """ABORT ALTER ANALYSE ANALYZE ATTACH BEGIN CALL CHECKPOINT CLOSE CLUSTER COMMENT COMMIT COPY CREATE
    DEALLOCATE DECLARE DELETE DETACH DISCARD DO DROP END EXECUTE EXPLAIN FETCH GRANT IMPORT INSERT LISTEN LOAD
    LOCK MERGE MOVE NOTIFY PRAGMA PREPARE REASSIGN REFRESH REINDEX RELEASE REPLACE RESET REVOKE ROLLBACK
    SAVEPOINT SECURITY SELECT SET SHOW START TABLE TRUNCATE UNLISTEN UPDATE VACUUM VALUES WITH"""
)
"""Those of SQLite and PostgreSQL. A misspelt one is for its author to mend, not for a person to approve."""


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
    twin: str = ""
    """The stricter entry for the same database, from which it has its standing."""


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
            if params and not isinstance(params, Mapping):
                raise NightlatchError("Write parameters as :name, and give their values in a dict.")
            statement = _one_statement(query, database)
            if database.read_only and statement.sort is not Sort.READ:
                raise Denied(f"The URL of {target.name} opens it read-only.", "data.read-only")
            writes = statement.sort in (Sort.BOUNDED_WRITE, Sort.UNBOUNDED_WRITE)
            impact = database.preview(query, params) if writes else None
            declared = self._declare(target, impact)
            if may_cross_a_skip(statement, impact):
                reach = impact.reach if impact else database.reach(query)
                declared = replace(declared, unlisted=reach != (), tables=reach or ())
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
                result = self._write(target, query, params, declared, answer)
        except Exception as error:
            self.caller.finish(call, declared, answer, None, error)
            raise
        self.caller.finish(call, declared, answer, result, None)
        return result

    def _write(
        self,
        target: _Target,
        query: str,
        params: Mapping[str, object] | None,
        declared: Declared,
        answer: Answer,
    ) -> SqlResult:
        def is_no_graver(impact: Impact) -> bool:
            """A person approves certain rows. A rule allows any that are as few, and not critical."""
            judged = declared.preview.total if declared.preview else 0
            is_as_few = answer.verdict.level < Level.L3 and impact.count <= judged
            return is_as_few and not critical_rows(self.critical, impact)

        try:
            done = Database(target.url).execute(
                query,
                params,
                expect=declared.digest if declared.saves_rows else None,
                save=partial(self.caller.channel.save_rows, answer.id, target.name, target.url),
                only=answer.only,
                tolerate=is_no_graver,
            )
        except Refusal as refusal:
            raise Denied(f"{refusal} A new call is judged afresh.", "data.changed") from refusal
        return SqlResult(done.rows, done.rowcount)

    def _target(self) -> _Target:
        """A database is declared by its name in the policy, or by having the same URL as one there."""
        entries, workspace = self.caller.channel.databases(), self.caller.channel.workspace
        name, url = self.database, url_named(self.database, entries, workspace)
        if name in entries:
            if not url:
                variable = without_password(entries[name].url_env)
                raise NightlatchError(f"{variable}, which holds the URL of {name}, is not set.")
        elif "://" not in url:
            raise NightlatchError(f"The policy in force declares no database named {name}.")
        else:
            bare = without_password(url)
            same = (
                key for key, entry in entries.items() if without_password(url_of(entry, workspace)) == bare
            )
            if not (name := next(same, "")):
                return _Target(without_password(self.database), url, UNDECLARED)
        strictest = strictest_name(name, url, entries, workspace)
        return _Target(name, url, entries[strictest].kind, "" if strictest == name else strictest)

    def _declare(self, target: _Target, impact: Impact | None) -> Declared:
        declared = replace(self.declared, aims=(Touched("Database", (without_password(target.url),)),))
        if impact is None:
            return declared
        cascades = tuple(row.label for row in impact.rows if not row.direct)
        declared = replace(declared, cascades=cascades, tables=impact.reach or ())
        if not impact.unsaved or any(row.before for row in impact.rows):
            declared = replace(declared, digest=impact.digest)
        direct = [row.label for row in impact.rows if row.direct]
        critical = critical_rows(self.critical, impact)
        following = tuple(sorted(critical.difference(direct)))
        caveats = (Touched("Critical rows that change by cascade", following),) if following else ()
        # Only leaving out the rows that lead to a critical one spares it.
        leading = impact.leading_to(critical)
        preview = Preview(direct, [label for label in direct if label in leading], impact.count)
        if impact.unsaved:
            return replace(declared, preview=preview if direct else None, caveats=(*caveats, _UNLISTED))
        each = tuple(islice(row_outcomes(impact.rows), MOST_OUTCOMES))
        declared = replace(declared, outcome=outcome(impact.rows), item_outcomes=each)
        declared = replace(declared, lost_with=_lost_with(impact, (*preview.items, *cascades)))
        return replace(declared, preview=preview, caveats=caveats, divisible=True, saves_rows=True)

    def _effect(
        self, statement: Statement, target: _Target, impact: Impact | None, declared: Declared
    ) -> Effect:
        if statement.sort is Sort.READ:
            return Effect(
                Kind.READ, Level.L0, "data.read", f"reads from {target.name}", Undo.NOT_NEEDED, target.name
            )
        where = f"the {target.standing} database {target.name}"
        where += f" (which has the address of {target.twin})" if target.twin else ""
        on_table = f" on {statement.table}" if statement.table else ""
        summary = f"runs {_verb(statement, impact)}{on_table} in {where}"
        if impact:
            summary += f", and {impact.unsaved}" if impact.unsaved else f", changing {_rows(impact)}"
        undo = Undo.SAVED_ROWS if declared.saves_rows else Undo.IMPOSSIBLE
        critical = bool(declared.preview and declared.preview.critical)
        standing = target.standing
        # Not by its reach, which misses a function in a default or a view: a critical row takes no such risk.
        if standing == "disposable" and self.critical and loses_unseen_rows(statement, impact):
            summary += ", so its rows cannot be checked for critical ones"
            standing = UNDECLARED
        count = impact.count if impact else 0
        write = Effect(Kind.DATA, Level.L3, "", summary, undo, target.name, count=count, critical=critical)
        return graded(write, statement.sort, standing)


def _lost_with(impact: Impact, listed: Sequence[str]) -> tuple[tuple[int, ...], ...]:
    places = {label: place for place, label in enumerate(listed)}
    following = (row for row in impact.rows if not row.direct)
    return tuple(tuple(map(places.__getitem__, row.causes)) if row.after is None else () for row in following)


def _verb(statement: Statement, impact: Impact | None) -> str:
    rows = impact.rows if impact and statement.verb == "WITH" else ()
    return next((row.kind.upper() for row in rows if row.direct), statement.verb)


def _rows(impact: Impact) -> str:
    cascaded = sum(not row.direct for row in impact.rows)
    return counted(impact.count, "row") + (f" ({cascaded:,} by cascade)" if cascaded else "")


def _one_statement(query: str, database: Database) -> Statement:
    if not isinstance(query, str):
        raise NightlatchError(f"Give the statement as a string, not as {type(query).__name__}.")
    found = statements(query, "sqlite" if database.dialect == "sqlite" else "postgres")
    if len(found) != 1:
        raise NightlatchError("Give one statement at a time. Each runs in a transaction of its own.")
    if found[0].sort is Sort.TRANSACTION_CONTROL:
        alone = "each call is one statement, with a connection and a transaction of its own"
        raise NightlatchError(f"This {found[0].verb} would have no effect: {alone}.")
    if found[0].sort is Sort.UNKNOWN and found[0].verb not in _VERBS:
        raise NightlatchError(f"No statement begins with {found[0].verb}.")
    # It reads every row, but stores statistics, which a read-only transaction cannot.
    is_upkeep = found[0].verb == "ANALYZE" and found[0].sort is Sort.READ
    return replace(found[0], sort=Sort.UNKNOWN) if is_upkeep else found[0]
