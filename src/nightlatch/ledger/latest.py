"""What a writer need not ask the database again, for as long as nobody else has written."""

from collections import deque

from nightlatch.ledger.derived import Totals
from nightlatch.model.events import Event

_MOST = 1000


class Latest:
    def __init__(self) -> None:
        self.totals: Totals = {}
        self.events: dict[tuple[str, str, str], deque[Event]] = {}
        """The last few of a project, a run and a kind, newest first."""

    def note(self, event: Event) -> None:
        if (events := self.events.get((event.workspace, event.run, event.kind))) is not None:
            events.appendleft(event)

    @property
    def is_full(self) -> bool:
        return len(self.totals) + len(self.events) > _MOST

    def clear(self) -> None:
        self.totals.clear()
        self.events.clear()
