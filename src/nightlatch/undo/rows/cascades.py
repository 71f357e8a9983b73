"""Follows foreign-key actions from the rows that a statement names to every row that changes with them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from .changes import MAX_ROWS, Key, Row, RowChange, Unsaved, differing, pick
from .schema import ACTIONS, Reference, Table
from .session import Session
from .targets import TOO_MANY


class Cascade:
    """The rows that change, in the order in which they were reached."""

    def __init__(self, session: Session, table: Table, direct: Sequence[RowChange]) -> None:
        self.session = session
        self.tables = {table.name: table}
        self.writes = len(direct)
        """The most writes that the database will make: it can reach a row by several paths."""
        self._direct = direct
        self._rows: dict[tuple[str, Key], RowChange] = {
            _identity(row): row for row in direct if row.before is not None
        }

    @property
    def rows(self) -> tuple[RowChange, ...]:
        return tuple(self._rows.values() or self._direct)

    def follow(self) -> None:
        """Raises Unsaved unless every row that changes can be saved and put back."""
        wave = list(self._rows.values())
        while wave:
            reached: dict[tuple[str, Key], None] = {}
            for name, rows in by_table(wave).items():
                for reference in self.tables[name].children:
                    reached |= dict.fromkeys(self._cross(reference, rows))
            wave = [self._rows[identity] for identity in reached]
        for name, rows in by_table(self.rows).items():
            self._check(self.tables[name], rows)

    def _cross(self, reference: Reference, rows: list[RowChange]) -> Iterable[tuple[str, Key]]:
        """Applies one foreign key's action, and yields the rows whose fate it changed."""
        parents = [row for row in rows if _action(reference, row) in ACTIONS]
        if not parents:
            return
        table = self.session.table(reference.child)
        self.tables[table.name] = table
        for n, before in self.session.referring(reference, [tuple(row.key.values()) for row in parents]):
            if not table.key:
                raise Unsaved(table.obstacle("update"))
            key = {name: before[name] for name in table.key}
            untouched = RowChange(table.name, key, before, before, direct=False)
            identity = _identity(untouched)
            old = self._rows.get(identity, untouched)
            self._rows[identity] = new = _affected(old, reference, parents[n])
            self.writes += 1
            if len(self._rows) > MAX_ROWS or self.writes > 10 * MAX_ROWS:
                raise Unsaved(TOO_MANY)
            if new.after != old.after:
                yield identity

    def _check(self, table: Table, rows: list[RowChange]) -> None:
        for kind in sorted({row.kind for row in rows}):
            if obstacle := table.obstacle(kind):
                raise Unsaved(obstacle)
        existing = [row for row in rows if row.before is not None]
        for row in existing:
            if None in row.key.values():
                raise Unsaved(f"a row of {table.name} has NULL in its key")
            if row.after is not None and not row.after.keys() >= set(table.key):
                raise Unsaved(f"the new key of {row.label} cannot be told in advance")
        for reference in table.parents:
            moved = [row for row in existing if set(reference.columns) & set(row.changed)]
            for n in self.session.orphans(reference, [row.before or {} for row in moved]):
                raise Unsaved(f"{moved[n].label} refers to a missing row, so it could not be put back")


def by_table(rows: Iterable[RowChange]) -> dict[str, list[RowChange]]:
    groups: dict[str, list[RowChange]] = {}
    for row in rows:
        groups.setdefault(row.table, []).append(row)
    return groups


def _identity(row: RowChange) -> tuple[str, Key]:
    return row.table, pick(row.key, row.key)


def _action(reference: Reference, parent: RowChange) -> str:
    if parent.after is None:
        return reference.on_delete
    return reference.on_update if differing(parent.before or {}, parent.after, reference.targets) else ""


def _affected(child: RowChange, reference: Reference, parent: RowChange) -> RowChange:
    action = _action(reference, parent)
    child = replace(child, causes=tuple(dict.fromkeys((*child.causes, parent.label))))
    if child.after is None or (parent.after is None and action == "CASCADE"):
        return replace(child, after=None, carried=())
    columns = reference.cleared if parent.after is None else reference.columns
    if child.direct:  # what the statement itself sets, the action does not
        columns = tuple(name for name in columns if name in child.carried or name not in child.changed)
    after: Row = {name: value for name, value in child.after.items() if name not in columns}
    if action == "SET NULL":
        after |= dict.fromkeys(columns)
    elif action == "CASCADE" and parent.after is not None:
        pairs = zip(reference.columns, reference.targets, strict=True)
        after |= {own: parent.after[its] for own, its in pairs if own in columns and its in parent.after}
        child = replace(child, carried=tuple(dict.fromkeys((*child.carried, *columns))))
    return replace(child, after=after)
