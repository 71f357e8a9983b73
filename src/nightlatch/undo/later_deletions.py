"""The saved rows that later actions deleted. A row that has such a key now may be somebody else's."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from math import inf
from typing import NamedTuple

from nightlatch.ledger.ledger import Ledger
from nightlatch.model.events import Event
from nightlatch.undo import saved_rows
from nightlatch.undo.actions import Action, SavedRows, Status, load_action, undone_by
from nightlatch.undo.rows import RowChange, with_cascaded

Place = tuple[str, str]
"""A database's URL and a row's label."""

_UNDOING = ("action.undone", "action.restored")


class _Deletion(NamedTuple):
    by: Action
    saved: SavedRows
    row: RowChange
    back_at: float
    added_at: int
    """An undo only removes what an action had added, which is no row that an earlier action knew."""


class LaterDeletions:
    """For one undo, which takes `actions` back, newest first."""

    def __init__(
        self,
        ledger: Ledger,
        actions: Sequence[Action],
        unfinished: Collection[str],
        stuck: Collection[SavedRows],
        *,
        only_own: bool,
    ) -> None:
        """`unfinished` grows with those of `actions` that turn out to stay, and `stuck` with their rows.

        `only_own` is for a person who insists that the rows are the same. They are not where this very undo
        finds a deleted row's place taken.
        """
        self._only_own = only_own
        self._ledger = ledger
        self._actions = {action.id: action for action in actions}
        self._unfinished = unfinished
        self._stuck = stuck

    def since(self, action: Action, url: str, label: str) -> RowChange | None:
        """The deletion of the row that had this label after `action`, unless it has been put back."""
        found: _Deletion | None = None
        for deletion in self._deletions.get((url, label), ()):
            is_later = deletion.added_at < action.committed < deletion.by.committed
            is_stuck = deletion.by.id == action.id and deletion.saved in self._stuck
            # A key that is deleted again was another row's, unless the first had come back by then.
            if (is_later or is_stuck) and (not found or found.back_at < deletion.by.committed):
                found = deletion
        if not found or found.back_at < inf:
            return None
        stays = found.by.id in self._unfinished if found.by.id in self._actions else not self._only_own
        return found.row if stays else None

    @cached_property
    def _deletions(self) -> dict[Place, list[_Deletion]]:
        """Oldest first. An undo that is under way is this one."""
        if not self._actions:
            return {}
        events = self._since_the_first("rows.saved")
        subjects = dict.fromkeys(event.subject for event in events if event.body["rows"]["deleted"])
        actions = (load_action(self._ledger, name.removeprefix("action:")) for name in subjects)
        found = defaultdict(list)
        for action in (it for it in actions if it and not (it.undoes and it.status is Status.OPEN)):
            for url, deletion in self._made_by(action):
                found[url, deletion.row.label].append(deletion)
        return found

    @cached_property
    def _partial_undos(self) -> list[Action]:
        """They met a conflict, and so marked nothing as undone that they had begun."""
        undos = (load_action(self._ledger, event.id) for event in self._since_the_first("undo"))
        return [undo for undo in undos if undo and undo.status is Status.FAILED]

    def _since_the_first(self, kind: str) -> Iterator[Event]:
        return self._ledger.events(kind=kind, after=min(it.start.seq for it in self._actions.values()))

    def _made_by(self, action: Action) -> Iterator[tuple[str, _Deletion]]:
        added = self._added_by(undone_by(self._ledger, action))
        redos = self._partial_undos if action.undoes else ()
        returned = self._added_by(redo for redo in redos if action.id in redo.undoes)
        undone_at = min((mark.seq for kind, mark in action.marks.items() if kind in _UNDOING), default=inf)
        for position, url, rows in saved_rows.still_saved(self._ledger, action):
            restored = [row.label for row in rows if row.direct and row.label in action.restored]
            back = {
                it.label for it in (rows if action.status is Status.UNDONE else with_cascaded(rows, restored))
            }
            for row in (it for it in rows if it.after is None):
                place = url, row.label
                back_at = undone_at if row.label in back else returned.get(place, inf)
                added_at = added.get(place, action.committed) if action.undoes else 0
                yield url, _Deletion(action, action.rows[position], row, back_at, added_at)

    def _added_by(self, actions: Iterable[Action]) -> dict[Place, int]:
        """When each row was last inserted."""
        return {
            (url, row.label): action.committed
            for action in sorted(actions, key=lambda action: action.committed)
            for _, url, rows in saved_rows.still_saved(self._ledger, action)
            for row in rows
            if row.before is None
        }
