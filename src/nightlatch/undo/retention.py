"""How long restore points last."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable

from nightlatch.undo.actions import Action, find_actions
from nightlatch.undo.recorder import Recorder

GRACE_SECONDS = 60
"""A point taken a moment ago may belong to a call that is not in the ledger yet."""


def enforce(recorder: Recorder, keep_seconds: float, max_bytes: int, reviewed: Collection[str]) -> None:
    """Drops what is too old, and then whole runs, oldest first, until the store fits its cap.

    The cap never takes a run that nobody has reviewed, nor a deleted file from the trash.
    """
    now = time.time()
    recent = find_actions(recorder.ledger, since=now - keep_seconds)
    kept: list[Action] = []
    evictable: defaultdict[str, list[Action]] = defaultdict(list)
    for action in (action for action in recent if not action.elsewhere):
        in_trash = any(change.what == "deleted" for change in action.changes)
        (evictable[action.run] if action.run in reviewed and not in_trash else kept).append(action)

    runs = list(evictable.values())
    while True:
        needed = _points(kept).union(*map(_points, runs))
        recorder.points.retain(needed, before=now - GRACE_SECONDS)
        if not runs or recorder.points.size() <= max_bytes:
            return
        del runs[0]


def _points(actions: Iterable[Action]) -> set[str]:
    return {point for action in actions for point in (action.before, action.after) if point}
