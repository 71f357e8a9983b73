"""The saved rows that later actions deleted. A row that has such a key now may be somebody else's."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from math import inf
from typing import NamedTuple

from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import Refusal
from nightlatch.undo import saved_rows
from nightlatch.undo.actions import Action, Status, load_action, undone_by
from nightlatch.undo.rows import RowChange, rows_in, with_cascaded

_UNDOING = ("action.undone", "action.restored")


class _Deletion(NamedTuple):
    by: Action
    row: RowChange
    back_at: float
    added_at: int
    """An undo only removes what an action had added, which is no row that an earlier action knew."""


class LaterDeletions:
    """For one undo, which takes `actions` back, newest first."""

    def __init__(
        self, ledger: Ledger, actions: Sequence[Action], unfinished: Collection[str], *, only_own: bool
    ) -> None:
        """`unfinished` grows with those of `actions` that turn out to stay.

        `only_own` is for a person who insists that the rows are the same. They are not where this very undo
        finds a deleted row's place taken.
        """
        self._only_own = only_own
        self._ledger = ledger
        self._actions = {action.id: action for action in actions}
        self._unfinished = unfinished

    def since(self, action: Action, url: str, label: str) -> RowChange | None:
        """The deletion of the row that had this label after `action`, unless it has been put back."""
        found: _Deletion | None = None
        for deletion in self._deletions.get((url, label), ()):
            is_later = deletion.added_at < action.committed < deletion.by.committed
            # A key that is deleted again was another row's, unless the first had come back by then.
            if is_later and (not found or found.back_at < deletion.by.committed):
                found = deletion
        if not found or found.back_at < inf:
            return None
        stays = found.by.id in self._unfinished if found.by.id in self._actions else not self._only_own
        return found.row if stays else None

    @cached_property
    def _deletions(self) -> dict[tuple[str, str], list[_Deletion]]:
        """By database and label, oldest first. An undo that is under way is this one."""
        if not self._actions:
            return {}
        start = min(action.committed for action in self._actions.values())
        events = self._ledger.events(kind="rows.saved", after=start)
        subjects = dict.fromkeys(event.subject for event in events if event.body["rows"]["deleted"])
        actions = (load_action(self._ledger, name.removeprefix("action:")) for name in subjects)
        found = defaultdict(list)
        for action in (it for it in actions if it and not (it.undoes and it.status is Status.OPEN)):
            for url, deletion in self._made_by(action):
                found[url, deletion.row.label].append(deletion)
        return found

    def _made_by(self, action: Action) -> Iterator[tuple[str, _Deletion]]:
        added_at = max((it.committed for it in undone_by(self._ledger, action)), default=0)
        undone_at = min((mark.seq for kind, mark in action.marks.items() if kind in _UNDOING), default=inf)
        for saved in action.rows:
            with suppress(Refusal):  # the trash was emptied
                url, images = saved_rows.fetch(self._ledger, saved)
                rows = rows_in(images)
                restored = [row.label for row in rows if row.direct and row.label in action.restored]
                back = {
                    row.label
                    for row in (rows if action.status is Status.UNDONE else with_cascaded(rows, restored))
                }
                for row in (it for it in rows if it.after is None):
                    yield url, _Deletion(action, row, undone_at if row.label in back else inf, added_at)
