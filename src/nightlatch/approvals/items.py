"""Approvals that are for only some of a call's items."""

import json
from collections.abc import Iterator

from nightlatch.approvals.binding import ITEMS, Touched
from nightlatch.approvals.previews import Declared
from nightlatch.approvals.requests import Request, Stage
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.events import Event

_CRITICAL = "  (critical)"


def card_items(declared: Declared) -> Iterator[Touched]:
    if preview := declared.preview:
        critical = set(preview.critical)
        lines = [item + _CRITICAL * (item in critical) for item in preview.items]
        yield Touched(ITEMS, (f"{preview.total} in all, {len(critical)} critical", *lines), declared.digest)


def chosen_in(ledger: Ledger, event: Event | None) -> tuple[str, ...] | None:
    """The items that an approval or a verdict is kept to. None for all."""
    if event is None or "only" not in event.body:
        return None
    return tuple(json.loads(ledger.fetch(event.body["only"]) or "[]"))


def not_left_out(request: Request, declared: Declared | None) -> tuple[str, ...] | None:
    """Of the items that the call has now, which may have changed until it needs no approval. None for all."""
    approval = request.latest("request.approved")
    chosen = chosen_in(request.ledger, approval)
    if approval is None or chosen is None or not (declared and declared.preview):
        return chosen if request.stage is Stage.APPROVED else None
    items = declared.preview.items
    if request.stage is Stage.APPROVED:
        left_out = set(items).difference(chosen)
    else:  # it has returned to the queue, or expired, and says nothing of items that are new
        left_out = _shown_at(request, approval).difference(chosen)
    return tuple(item for item in items if item not in left_out)


def _shown_at(request: Request, approval: Event) -> set[str]:
    touches = request.binding(approval).touches if request.ledger.fetch(approval.body["binding"]) else ()
    return {line.removesuffix(_CRITICAL) for it in touches if it.title == ITEMS for line in it.lines[1:]}
