"""The saved rows that later actions deleted. A row that has such a key now may be somebody else's."""

from collections.abc import Collection, Sequence
from functools import cached_property
from math import inf

from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import Refusal
from nightlatch.undo import saved_rows
from nightlatch.undo.actions import Action, SavedRows, Status, load_action
from nightlatch.undo.rows import RowChange, rows_in

_UNDOING = ("action.undone", "action.restored")


class LaterDeletions:
    """For one undo, which takes `actions` back, newest first."""

    def __init__(self, ledger: Ledger, actions: Sequence[Action]) -> None:
        self._ledger = ledger
        self._actions = actions
        self._fetched: dict[SavedRows, tuple[str, list[RowChange]]] = {}
        self._put_back: dict[str, float] = {}

    def since(self, action: Action, url: str, unfinished: Collection[str]) -> list[RowChange]:
        """Those that have not been put back. `unfinished` are the undo's own actions that still stand."""
        reversed_now = {it.id for it in self._actions}.difference(unfinished)
        later = [it for it in self._deleting if it.committed > action.committed]
        standing = {it.id for it in later if it.status is not Status.UNDONE} - reversed_now
        latest: dict[str, tuple[Action, RowChange]] = {}
        for deleting in later if standing else ():
            for row in self._deleted_by(deleting, url):
                # A key that is deleted again was another row's, unless the first had come back by then.
                if row.label not in latest or self._put_back_at(*latest[row.label]) < deleting.committed:
                    latest[row.label] = deleting, row
        return [row for by, row in latest.values() if by.id in standing and row.label not in by.restored]

    def _put_back_at(self, action: Action, row: RowChange) -> float:
        if action.status is not Status.UNDONE and row.label not in action.restored:
            return inf
        if action.id not in self._put_back:
            marks = self._ledger.events(subject=f"action:{action.id}")
            self._put_back[action.id] = min((it.seq for it in marks if it.kind in _UNDOING), default=inf)
        return self._put_back[action.id]

    @cached_property
    def _deleting(self) -> list[Action]:
        events = self._ledger.events(kind="rows.saved", after=min(it.committed for it in self._actions))
        subjects = dict.fromkeys(event.subject for event in events if event.body["rows"]["deleted"])
        return [it for name in subjects if (it := load_action(self._ledger, name.removeprefix("action:")))]

    def _deleted_by(self, action: Action, url: str) -> list[RowChange]:
        found = (self._fetch(saved) for saved in action.rows if saved.deleted)
        return [row for address, rows in found if address == url for row in rows]

    def _fetch(self, saved: SavedRows) -> tuple[str, list[RowChange]]:
        if saved not in self._fetched:
            try:
                url, images = saved_rows.fetch(self._ledger, saved)
                self._fetched[saved] = url, [row for row in rows_in(images) if row.after is None]
            except Refusal:  # the trash was emptied
                self._fetched[saved] = "", []
        return self._fetched[saved]
