"""The desk, for a person who may have several cards of one request open."""

from collections.abc import Sequence

from nightlatch.approvals.cards import Card
from nightlatch.approvals.requests import Request, Stage
from nightlatch.guard.desk import Desk, _Look
from nightlatch.guard.gate import Gate
from nightlatch.model.errors import Refusal


class BoundDesk(Desk):
    """Approves a request as a given showing had it, where `Desk` goes by the latest showing."""

    def __init__(self, gate: Gate, showings: Sequence[str] = ()) -> None:
        super().__init__(gate)
        self._showings = showings
        self.showing = ""
        """Names the card that this desk presented last."""

    def _present(self, request: Request, look: _Look) -> Card:
        with self._ledger.transaction():
            card = super()._present(request, look)
            shown = request.latest("request.shown")
        self.showing = shown.id if shown else ""
        return card

    def _changes(self, request: Request, look: _Look) -> list[str]:
        if request.stage is Stage.EXPIRED:
            return super()._changes(request, look)
        events = (self._ledger.event(id=name, kind="request.shown") for name in self._showings)
        shown = next((event for event in events if event and event.subject == f"request:{request.id}"), None)
        if shown is None:
            raise Refusal(f"That form was not made from a card of request {request.id}.")
        return look.binding.changes_since(request.binding(shown))
