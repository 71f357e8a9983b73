"""Puts saved rows back, or says why they cannot be.

A plan is the same work in a transaction that is rolled back, so the database's own constraints judge it.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from nightlatch.model.errors import NightlatchError

from .cascades import by_table
from .changes import (
    Key,
    Row,
    RowChange,
    RowConflict,
    RowPlan,
    RowReversal,
    differing,
    label_of,
    pick,
    with_cascaded,
)
from .images import Images
from .schema import Reference, Shape, Table
from .session import Session, StatementFailed

_AS_IT_IS = "leave as it is"
_UNLINKED = "do not link it again, as it has been deleted since, or its key has changed"
_TAKEN = "another row has taken its key"
_BY_HAND = "`nightlatch trash rows` gives its values"
_NO_PLACE = f"{_TAKEN}. {_BY_HAND}"
_SUCCEEDED = f"{_TAKEN}. If it is the same row, `nightlatch undo` this one action with --all"

Deleted = Callable[[str], RowChange | None]
"""Given a label, the row that had it and is known to have been deleted since."""


class Reversal:
    def __init__(
        self, session: Session, images: Images, only: Collection[str] | None, deleted: Deleted
    ) -> None:
        if images.dialect != session.dialect:
            raise NightlatchError(f"These rows were saved from {images.dialect}, not {session.dialect}.")
        self.session, self.images, self._deleted = session, images, deleted
        self.rows = list(images.rows) if only is None else with_cascaded(images.rows, only)
        self.tables: dict[str, Table] = {}
        self.conflicts: dict[str, str] = {}
        self._idle: dict[str, str] = {}
        """Rows with nothing to take back, such as those that had the new values already, and what to say."""
        self._current: dict[str, Row] = {}
        self._restored: dict[str, Row] = {}

    def attempt(self) -> RowPlan:
        """Reverses the rows. The caller must roll back if the plan has conflicts."""
        self.session.prepare_undo(self.images.formats)
        self._check_schema()
        for check in (self._check_rows, self._check_dependants):
            for name, rows in by_table(self._clear()).items():
                check(self.tables[name], rows)
        self._write()
        if not self.conflicts:
            for name, rows in by_table(self.rows).items():
                self._check_result(self.tables[name], rows)
        if not self.conflicts:
            try:
                self.session.check_constraints()
            except StatementFailed as error:
                self.conflicts[", ".join(self.tables)] = str(error)
        reversals = (RowReversal(row.label, self._description(row)) for row in self._clear())
        return RowPlan(
            (*reversals, *(RowReversal(*idle) for idle in sorted(self._idle.items()))),
            tuple(RowConflict(name, why) for name, why in self.conflicts.items()),
        )

    def own_images(self) -> Images:
        """The change that the reversal made. Each row keeps its label."""
        rows = (
            replace(row, before=self._current.get(row.label), after=self._restored.get(row.label))
            for row in self.rows
        )
        shapes = {name: table.shape for name, table in self.tables.items()}
        return replace(self.images, shapes=shapes, rows=tuple(rows))

    def _clear(self) -> list[RowChange]:
        return [row for row in self.rows if row.label not in self.conflicts]

    def _conflict(self, row: RowChange, why: str) -> None:
        self.conflicts.setdefault(row.label, why)

    def _check_schema(self) -> None:
        for name, rows in by_table(self.rows).items():
            shape = self.images.shapes[name]
            table = self.session.describe(shape.sql)
            altered = _altered(shape, table, rows) if table else []
            for row in rows:
                if table is None:
                    self._conflict(row, f"the table {name} is gone")
                elif altered:
                    changed = f"the columns or key of {name} have changed since, in {', '.join(altered)}"
                    self._conflict(row, changed + f". {_BY_HAND}" * (row.after is None))
                elif obstacle := table.obstacle(row.kind):
                    self._conflict(row, obstacle)
                else:
                    self.tables[name] = table

    def _is_successor(self, table: Table, now: Row, *, to_remove: bool = False) -> bool:
        """It has the key of another row that was deleted, as SQLite gives the highest id out again.

        One with the same values passes for the old row, but is not ours to remove: somebody else added it.
        """
        deleted = self._deleted(_label(table, now))
        return deleted is not None and (to_remove or not _is_back(table, deleted, now))

    def _check_rows(self, table: Table, rows: list[RowChange]) -> None:
        found = self.session.find(table, [_key_now(table, row) for row in rows])
        for n, row in enumerate(rows):
            if not row.changed and (n not in found or self._is_successor(table, found[n])):
                self._idle[row.label] = _AS_IT_IS
            elif row.after is None:
                if n in found:
                    self._conflict(row, "it is already back" if _is_back(table, row, found[n]) else _NO_PLACE)
            elif n not in found and _was_only_unlinked(row) and not self._deleted(row.label):
                self._idle[row.label] = _UNLINKED
            elif n not in found:
                self._conflict(row, "it has been deleted since, or its key has changed")
            elif self._is_successor(table, found[n], to_remove=row.before is None):
                self._conflict(row, _SUCCEEDED)
            elif changed := differing(dict.fromkeys(table.types) | row.after, found[n], _guarded(table, row)):
                self._conflict(row, f"it has changed since, in {', '.join(changed)}")
            else:
                self._current[row.label] = found[n]
        self.rows = [row for row in self.rows if row.label not in self._idle]

    def _check_dependants(self, table: Table, rows: list[RowChange]) -> None:
        """No row outside the reversal may refer to a value that the reversal takes away."""
        for reference in table.children:
            losing = [row for row in rows if row.after and set(reference.targets) & set(row.changed)]
            if not losing:
                continue
            child = self.session.table(reference.child)
            ours = {
                _key_now(child, row)
                for row in self.rows
                if row.table == child.name and row.table in self.tables and row.after
                if set(reference.columns) & set(row.changed)
            }
            for n, found in self.session.referring(reference, [_key_now(table, row) for row in losing]):
                if pick(found, child.key) not in ours:
                    other = RowChange(child.name, {name: found[name] for name in child.key}, None, None)
                    self._conflict(losing[n], f"{other.label.strip()} now refers to it")

    def _write(self) -> None:
        rows, session = self._clear(), self.session

        def whole(batch: Iterable[RowChange]) -> list[tuple[Table, Row]]:
            return [(self.tables[row.table], row.before or row.after or {}) for row in batch]

        def update(batch: Iterable[RowChange]) -> None:
            session.update([(t := self.tables[row.table], _key_now(t, row), _reset(t, row)) for row in batch])

        updates = [row for row in rows if row.kind == "update" and _reset(self.tables[row.table], row)]
        self._apply([row for row in rows if row.kind == "delete"], lambda batch: session.insert(whole(batch)))
        self._apply(updates, update)
        self._apply([row for row in rows if row.kind == "insert"], lambda batch: session.delete(whole(batch)))

    def _apply(self, rows: list[RowChange], write: Callable[[Sequence[RowChange]], None]) -> None:
        """Writes all at once; failing that, row by row, for as long as one makes room for another."""
        if not rows or not self._failure(rows, write):
            return
        while True:
            failed = [(row, why) for row in reversed(rows) if (why := self._failure([row], write))]
            if len(failed) == len(rows):
                break
            rows = [row for row, _ in failed]
        for row, why in failed:
            self._conflict(row, why)

    def _failure(self, rows: Sequence[RowChange], write: Callable[[Sequence[RowChange]], None]) -> str:
        why = ""
        self.session.run("SAVEPOINT attempt")
        try:
            write(rows)
        except StatementFailed as error:
            why = " ".join(str(error).split())
            self.session.run("ROLLBACK TO attempt")
        self.session.run("RELEASE attempt")
        return why

    def _check_result(self, table: Table, rows: list[RowChange]) -> None:
        rows = [row for row in rows if row.before is not None]
        found = self.session.find(table, [pick(row.before or {}, table.key) for row in rows])
        for n, row in enumerate(rows):
            if n not in found or differing(row.before or {}, found[n], _compared(table, row)):
                self._conflict(row, "it can only go back together with the row that it refers to")
            else:
                self._restored[row.label] = found[n]
        for reference in table.parents:
            moved = [r for r in rows if r.label in self._restored and set(reference.columns) & set(r.changed)]
            if moved:
                self._check_parents(table, reference, moved)

    def _check_parents(self, table: Table, reference: Reference, rows: list[RowChange]) -> None:
        parent, restored = self.session.table(reference.parent), [self._restored[row.label] for row in rows]
        own = {row.label for row in self.rows if row.table == parent.name}
        suspects: list[tuple[RowChange, Key]] = []
        for n, key in self.session.parents(reference, restored, parent.key).items():
            if key is None:
                self._conflict(rows[n], f"the row of {parent.name} that it refers to is missing")
            elif (label := _label(parent, key)) not in own and self._deleted(label):
                suspects.append((rows[n], pick(key, parent.key)))
        for n, now in self.session.find(parent, [key for _, key in suspects]).items():
            if self._is_successor(parent, now):
                self._conflict(
                    suspects[n][0], f"the row of {parent.name} that it refers to is gone, and {_SUCCEEDED}"
                )

    def _description(self, row: RowChange) -> str:
        if row.kind != "update":
            return "put the row back" if row.kind == "delete" else "remove the row"
        if not row.changed:
            return _AS_IT_IS
        # Only a person can tell an edited row from a new one that the application gave the same key.
        table, after = self.tables[row.table], row.after or {}
        edited = differing(after, self._current[row.label], table.writable(after))
        kept = f", and keep the later change in {', '.join(edited)}" if edited else ""
        return f"set {', '.join(row.changed)} back{kept}"


def _altered(shape: Shape, table: Table, rows: Sequence[RowChange]) -> list[str]:
    """The columns that these rows can no longer rely on. A new one may have taken a renamed one's name."""
    altered = [name for name, kind in shape.types.items() if table.types.get(name) != kind]
    altered += [*shape.key, *table.key] if list(table.key) != shape.key else []
    # A dump that is loaded again can give the table the same number, and close the gaps between its columns.
    places = {} if list(table.types)[: len(shape.types)] == list(shape.types) else shape.places
    renamed = [name for place, name in places.items() if table.places.get(place, name) != name]
    altered += [name for name in renamed if name in shape.key or any(name in row.changed for row in rows)]
    return list(dict.fromkeys(altered))


def _label(table: Table, row: Row) -> str:
    return label_of(table.name, {name: row[name] for name in table.key})


def _was_only_unlinked(row: RowChange) -> bool:
    """By SET NULL or SET DEFAULT. Its parent can come back without it."""
    return row.kind == "update" and not (row.direct or row.carried)


def _is_back(table: Table, deleted: RowChange, now: Row) -> bool:
    return not differing(deleted.before or {}, now, _compared(table, deleted))


def _key_now(table: Table, row: RowChange) -> Key:
    return pick(row.after or row.before or {}, table.key)


def _compared(table: Table, row: RowChange) -> list[str]:
    """The columns that the change set. A hidden row number that is not the key may have been reused."""
    ignored = table.generated | ({table.rowid} - set(table.key))
    return [name for name in row.changed if name not in ignored]


def _guarded(table: Table, row: RowChange) -> list[str]:
    """Removing an inserted row would also lose what has been put in a column that was added since."""
    added = [name for name in table.writable(table.types) if row.before is None and name not in row.changed]
    return [*_compared(table, row), *added]


def _reset(table: Table, row: RowChange) -> Row:
    before = row.before or {}
    return {name: before[name] for name in row.changed if name not in (*table.generated, *row.carried)}
