"""Works out a statement's impact, and runs it so that exactly that happens."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from nightlatch.model.errors import NightlatchError, Refusal

from .cascades import Cascade, by_table
from .changes import MAX_ROWS, Executed, Impact, Key, Params, RowChange, Unsaved, check_labels, pick
from .images import Images, digest
from .reach import widest_reach
from .schema import quote
from .session import Result, Session, StatementFailed
from .sources import may_read_the_clock, set_from_other_rows
from .statement import parse
from .targets import TOO_MANY, Targets
from .text import Span

_DRIFTED = "The statement did not change exactly the rows that were saved, so it was rolled back."


class Write:
    """One statement, with the rows that it would change. In a writing session they are now locked."""

    targets: Targets
    cascade: Cascade

    def __init__(self, session: Session, sql: str, params: Params) -> None:
        self.session, self.params = session, params
        whole = Span.of(sql, session.dialect)
        cascade, unsaved, at_least = None, "", 0
        try:
            statement = parse(whole)
            if not (unsaved := session.table(statement.table).obstacle(statement.kind)):
                # A mistake in the statement is an error for its author, not a question for a person.
                _compile(session, whole, params)
            self.targets = Targets(session, statement, params)
            self.cascade = cascade = Cascade(session, self.targets.table, self.targets.find())
            cascade.follow()
        except Unsaved as why:
            unsaved = unsaved or str(why)
            at_least = MAX_ROWS + 1 if str(why) == TOO_MANY else 0
        except StatementFailed as error:
            unsaved = unsaved or f"its rows cannot be read in advance ({error})"
        rows = cascade.rows if cascade else ()
        steady = not may_read_the_clock(whole)
        facts: list[object] = [
            [row.table, row.kind, row.direct, row.before or (steady and row.after)] for row in rows
        ]
        if rows and (taken := set_from_other_rows(self.targets)):
            facts += ([row.label, [(row.after or {}).get(it) for it in taken]] for row in rows if row.direct)
        readers = {name: table.readers for name, table in cascade.tables.items()} if cascade else {}
        reach = widest_reach(session, whole) if unsaved else tuple(by_table(rows))
        self.impact = Impact(rows, digest(facts), unsaved, at_least, readers, reach)

    def run(self, only: Collection[str] | None) -> tuple[Executed, Images]:
        session, cascade, table = self.session, self.cascade, self.targets.table
        direct = [row for row in cascade.rows if row.direct]
        chosen = None
        if only is not None:
            labels = check_labels(only, direct)
            chosen = [n for n, row in enumerate(direct) if row.label in labels]
            cascade = self._narrowed(labels)
        rows: list[RowChange] = []
        executed = Executed(0, [])
        if chosen != []:
            written = session.writes()
            result = session.run_named(*self._sql(direct, chosen))
            session.check_constraints()
            if session.writes() - written > cascade.writes:
                raise Refusal(_DRIFTED)
            width = len(table.key)
            rows = self._outcome(cascade, [row[-width:] for row in result.rows])
            names = result.names[:-width]
            returned = Result(names, [row[:-width] for row in result.rows], 0).dicts() if names else []
            executed = Executed(len(result.rows), returned)
        shapes = {name: cascade.tables[name].shape for name in by_table(rows)}
        return executed, Images(session.dialect, session.formats(), shapes, tuple(rows))

    def _narrowed(self, labels: Collection[str]) -> Cascade:
        direct = [row for row in self.targets.find() if row.label in labels]
        cascade = Cascade(self.session, self.targets.table, direct)
        cascade.follow()
        if self.targets.statement.kind == "delete":
            spared = {row.label for row in self.impact.rows if row.direct} - set(labels)
            for row in cascade.rows:
                if row.after is None and row.label in spared:
                    raise Refusal(f"{row.label} was not chosen, but would be deleted with {row.causes[0]}.")
        return cascade

    def _sql(self, direct: Sequence[RowChange], chosen: list[int] | None) -> tuple[str, Params]:
        """The statement, narrowed to the chosen rows, returning each row's key after its own columns."""
        statement, table, params = self.targets.statement, self.targets.table, dict(self.params)

        def mark(value: object) -> str:
            params[name := f"nightlatch_{len(params)}"] = value
            return f":{name}"

        if statement.kind != "insert":
            body = f"WHERE ({statement.condition or '1 = 1'})"
            if chosen is not None:
                keys = [pick(direct[n].key, table.key) for n in chosen]
                listing = self.session.listing([table.types[name] for name in table.key], keys, mark)
                values = ", ".join(f"v{n}" for n in range(len(table.key)))
                body += f" AND ({', '.join(self.targets.key_sql)}) IN (SELECT {values} FROM ({listing}) AS v)"
        elif chosen is None or len(chosen) == len(direct):
            body = str(statement.source)
        elif tuples := statement.tuples:
            body = "VALUES " + ", ".join(str(tuples[n]) for n in chosen)
        else:
            raise NightlatchError("An INSERT from a query cannot be run in part.")
        # SQLite's RETURNING sees the changed table alone, and knows it by no other name.
        own = (
            [quote(name) for name in table.key] if self.session.dialect == "sqlite" else self.targets.key_sql
        )
        returning = f"{statement.returning}," if statement.returning else "RETURNING"
        ending = [statement.tail, f"{returning} {', '.join(map(self.session.image, own))}"]
        if statement.kind != "insert":  # ON CONFLICT comes before RETURNING, and LIMIT after it
            ending.reverse()
        return " ".join([str(statement.ctes), str(statement.head), body, *ending]), params

    def _outcome(self, cascade: Cascade, returned: list[Key]) -> list[RowChange]:
        """The rows as they now are. Refuses if they are not the ones that were captured."""
        table = self.targets.table
        if self.targets.statement.kind == "insert":
            found = self.session.find(table, returned)
            if len(found) != len(returned):
                raise Refusal(f"A new row of {table.name} has NULL in its key, so it cannot be saved.")
            return [
                RowChange(table.name, {k: row[k] for k in table.key}, None, row) for row in found.values()
            ]
        rows = []
        for name, group in by_table(cascade.rows).items():
            owner = cascade.tables[name]
            found = self.session.find(owner, [pick(row.after or row.key, owner.key) for row in group])
            if any((n in found) != (row.after is not None) for n, row in enumerate(group)):
                raise Refusal(_DRIFTED)
            rows += [replace(row, after=found.get(n)) for n, row in enumerate(group)]
        # A row that a cascade deleted first is not returned by SQLite.
        direct = {pick(row.after or row.key, table.key): row for row in rows if row.direct}
        unreturned = direct.keys() - set(returned)
        if not direct.keys() >= set(returned) or any(not direct[key].causes for key in unreturned):
            raise Refusal(_DRIFTED)
        return rows


def _compile(session: Session, whole: Span, params: Params) -> None:
    try:
        session.run_named(f"EXPLAIN {whole}", params)
    except StatementFailed as error:
        raise NightlatchError(str(error)) from error
