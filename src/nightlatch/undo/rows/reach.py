"""How far a statement can get, where its rows cannot be listed."""

from collections.abc import Callable, Iterable
from itertools import pairwise

from nightlatch.model.errors import NightlatchError

from .changes import Unsaved
from .schema import ACTIONS, Reference, Table
from .session import Session
from .statement import whole_tables, written_table
from .text import Span

_OVERWRITES = {("DO", "UPDATE"), ("OR", "REPLACE")}


def widest_reach(session: Session, whole: Span) -> tuple[str, ...] | None:
    """The tables in which it could alter or lose a row. None if a trigger or a function could go anywhere."""
    try:
        if session.volatility(whole.calls).effectful:
            return None
        if names := whole_tables(whole):  # TRUNCATE CASCADE follows a foreign key that has no action too
            tables = map(session.describe if whole.first == "DROP" else session.table, names)
            return _downwards(session, filter(None, tables), lambda reference: True)
        verb, name = written_table(whole)
        table = session.table(name)
        if verb == "INSERT" and _OVERWRITES.isdisjoint(pairwise(whole.words)):
            return None if "insert" in table.obstacles else ()
        return _downwards(session, [table], lambda it: bool(ACTIONS & {it.on_delete, it.on_update}))
    except (Unsaved, NightlatchError):
        return None


def _downwards(
    session: Session, tables: Iterable[Table], follows: Callable[[Reference], bool]
) -> tuple[str, ...] | None:
    reached, waiting = {}, list(tables)
    while waiting:
        if (table := waiting.pop()).name not in reached:
            reached[table.name] = table
            waiting += (session.table(reference.child) for reference in filter(follows, table.children))
    return None if any(table.obstacles for table in reached.values()) else tuple(reached)
