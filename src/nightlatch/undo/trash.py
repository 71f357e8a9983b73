"""The trash is a view: the files and rows that recent actions deleted, and that are still saved."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from nightlatch.ledger.ledger import Ledger
from nightlatch.model.people import person
from nightlatch.undo import saved_rows
from nightlatch.undo.actions import Action, Status, find_actions, undone_by
from nightlatch.undo.recorder import Recorder
from nightlatch.undo.workspace import Point


@dataclass(frozen=True)
class Entry:
    action: Action
    items: tuple[str, ...]
    expires: float


def entries(recorder: Recorder, keep_seconds: float) -> list[Entry]:
    """Undoing an undo deletes things again. Those are listed once, under the action that stands again."""
    since, found, now = time.time() - keep_seconds, [], cache(recorder.points.take)
    for action in _standing(recorder.ledger, since):
        redone = (first for first in _redone_by(recorder.ledger, action) if first.start.at >= since)
        unlisted = {name for first in redone for name in _deleted(recorder, first)}
        if items := tuple(name for name in _gone(recorder, action, now) if name not in unlisted):
            found.append(Entry(action, items, action.start.at + keep_seconds))
    return found


def deleted_rows(ledger: Ledger, action: Action) -> Iterator[dict[str, object]]:
    """With those that went by cascade. A blob is given in hexadecimal."""
    for database, row, _ in saved_rows.losses(ledger, action):
        values = {name: v.hex() if isinstance(v, bytes) else v for name, v in (row.before or {}).items()}
        yield {"database": database, "table": row.table, "row": values}


def holders(recorder: Recorder, keep_seconds: float) -> list[Action]:
    """The actions that have saved something which is gone."""
    now = cache(recorder.points.take)
    return [it for it in _standing(recorder.ledger, time.time() - keep_seconds) if _gone(recorder, it, now)]


def empty(recorder: Recorder, doomed: Sequence[Action]) -> None:
    """A deleted file is in every restore point before its deletion, so all of those go."""
    ledger = recorder.ledger
    with ledger.transaction():
        ledger.append("trash.emptied", {"by": person(), "actions": [action.id for action in doomed]})
        for action in doomed:
            for saved in action.rows:
                ledger.chain.payloads.discard(saved.images)
    if with_files := [action for action in doomed if action.before]:
        last = with_files[-1].start
        later = [action for action in find_actions(ledger, after=last.seq) if action.start.seq > last.seq]
        keep = {point for action in later for point in (action.before, action.after)}
        recorder.points.retain(keep - {action.before for action in with_files}, before=time.time())


def _standing(ledger: Ledger, since: float) -> list[Action]:
    return [
        it for it in find_actions(ledger, since=since) if not (it.status is Status.UNDONE or it.elsewhere)
    ]


def _redone_by(ledger: Ledger, action: Action) -> Iterator[Action]:
    """A redo that met a conflict has brought none of them back, until another finishes it."""
    for undo in undone_by(ledger, action):
        for first in undone_by(ledger, undo):
            if (redone := first.marks.get("action.redone")) and redone.seq > action.start.seq:
                yield first


def _gone(recorder: Recorder, action: Action, now: Callable[[], Point]) -> list[str]:
    """A file that is back as it was is not in the trash, however it came back."""
    names = [name for name in _deleted(recorder, action) if name not in action.restored]
    files = {change.name for change in action.changes}.intersection(names)
    if back := {name for name in files if os.path.lexists(recorder.points.folder / name)}:
        back -= {change.name for change in recorder.points.changes(action.before, now().id)}
    return [name for name in names if name not in back]


def _deleted(recorder: Recorder, action: Action) -> list[str]:
    names = [c.name for c in action.changes if c.what == "deleted" and not c.name.startswith("git:")]
    if names and not recorder.points.has(action.before):
        names = []
    return names + [loss.row.label for loss in saved_rows.losses(recorder.ledger, action) if loss.row.direct]
