"""How far a statement can get, where its rows cannot be listed."""

from itertools import pairwise

from nightlatch.model.errors import NightlatchError

from .changes import Unsaved
from .schema import ACTIONS
from .session import Session
from .statement import written_table
from .text import Span

_OVERWRITES = {("DO", "UPDATE"), ("OR", "REPLACE")}


def widest_reach(session: Session, whole: Span) -> tuple[str, ...] | None:
    """The tables in which it could alter or lose a row. None if a trigger or a function could go anywhere."""
    try:
        verb, name = written_table(whole)
        if session.volatility(whole.calls).effectful:
            return None
        table = session.table(name)
        if verb == "INSERT" and _OVERWRITES.isdisjoint(pairwise(whole.words)):
            return None if "insert" in table.obstacles else ()
        reached, waiting = {}, [table]
        while waiting:
            if (table := waiting.pop()).name not in reached:
                reached[table.name] = table
                acting = (it for it in table.children if ACTIONS & {it.on_delete, it.on_update})
                waiting += (session.table(reference.child) for reference in acting)
    except (Unsaved, NightlatchError):
        return None
    return None if any(table.obstacles for table in reached.values()) else tuple(reached)
