"""The saved rows that later actions deleted. A row that has such a key now may be somebody else's."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from math import inf

from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import Refusal
from nightlatch.undo import saved_rows
from nightlatch.undo.actions import Action, Status, load_action
from nightlatch.undo.rows import RowChange, rows_in

_UNDOING = ("action.undone", "action.restored")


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
        found: tuple[Action, RowChange] | None = None
        for by, row in self._deletions.get((url, label), ()):
            # A key that is deleted again was another row's, unless the first had come back by then.
            if by.committed > action.committed and (not found or self._back_at(*found) < by.committed):
                found = by, row
        if not found or self._back_at(*found) < inf:
            return None
        is_own = found[0].id in self._actions
        stays = found[0].id in self._unfinished if is_own else not self._only_own
        return found[1] if stays else None

    def _back_at(self, action: Action, row: RowChange) -> float:
        if action.status is not Status.UNDONE and row.label not in action.restored:
            return inf
        return min(mark.seq for kind, mark in action.marks.items() if kind in _UNDOING)

    @cached_property
    def _deletions(self) -> dict[tuple[str, str], list[tuple[Action, RowChange]]]:
        """By database and label, oldest first. An undo only removes what an action had added."""
        if not self._actions:
            return {}
        start = min(action.committed for action in self._actions.values())
        events = self._ledger.events(kind="rows.saved", after=start)
        subjects = dict.fromkeys(event.subject for event in events if event.body["rows"]["deleted"])
        actions = (load_action(self._ledger, name.removeprefix("action:")) for name in subjects)
        found = defaultdict(list)
        for action in (it for it in actions if it and not it.undoes):
            for saved in action.rows:
                with suppress(Refusal):  # the trash was emptied
                    url, images = saved_rows.fetch(self._ledger, saved)
                    for row in (it for it in rows_in(images) if it.after is None):
                        found[url, row.label].append((action, row))
        return found
