"""Approvals that are for only some of a call's items."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator

from nightlatch.approvals.binding import ITEMS, Touched
from nightlatch.approvals.previews import Declared
from nightlatch.approvals.requests import KEPT_SECONDS, Request
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.events import Event
from nightlatch.model.graphs import reachable

_CRITICAL = "  (critical)"


def card_items(declared: Declared) -> Iterator[Touched]:
    if preview := declared.preview:
        critical = set(preview.critical)
        lines = [item + _CRITICAL * (item in critical) for item in preview.items]
        yield Touched(ITEMS, (f"{preview.total} in all, {len(critical)} critical", *lines), declared.digest)


def keep_chosen(ledger: Ledger, items: Collection[str] | None) -> str | None:
    """What an approval or a verdict records as `only`."""
    return None if items is None else ledger.keep(json.dumps(list(items)).encode(), KEPT_SECONDS)


def chosen_in(ledger: Ledger, event: Event | None) -> tuple[str, ...] | None:
    """The items that an approval or a verdict is kept to. None for all."""
    if event is None or not event.body.get("only"):
        return None
    return tuple(json.loads(ledger.fetch(event.body["only"]) or "[]"))


def left_out(declared: Declared | None, only: Collection[str] | None) -> list[str]:
    """The previewed items that are not among `only`, where None is all."""
    preview = declared and declared.preview
    return sorted(set(preview.items).difference(only)) if preview and only is not None else []


def changing(declared: Declared | None, only: Collection[str] | None) -> list[str]:
    """The previewed items and the cascades that may change, if the call is kept to `only`."""
    if declared is None:
        return []
    items = declared.preview.items if declared.preview else ()
    listed = [*items, *declared.cascades]
    if only is None:
        return listed
    chosen, takes, loose = set(only), defaultdict(list), set(range(len(items), len(listed)))
    for place, causes in enumerate(declared.lost_with, len(items)):
        for cause in causes:
            takes[cause].append(place)
            loose.discard(place)
    reached = reachable((*loose, *(place for place, item in enumerate(items) if item in chosen)), takes)
    return [item for place, item in enumerate(listed) if place in reached]


def spared(declared: Declared | None, only: Collection[str] | None) -> list[str]:
    """The items that are left out, and those that would have been lost with them alone."""
    return sorted(set(changing(declared, None)).difference(changing(declared, only)))


def approved_items(request: Request, declared: Declared | None = None) -> tuple[str, ...] | None:
    """In the order of the call's preview, if there is one."""
    chosen = chosen_in(request.ledger, request.latest("request.approved"))
    if chosen is None or not (declared and declared.preview):
        return chosen
    wanted = set(chosen)
    return tuple(item for item in declared.preview.items if item in wanted)


def not_left_out(request: Request, declared: Declared | None) -> tuple[str, ...] | None:
    """The call's items as they are now, less those that an approval left out. None if that is all of them."""
    approval = request.latest("request.approved")
    chosen = chosen_in(request.ledger, approval)
    if approval is None or chosen is None or not (declared and declared.preview):
        return None
    skipped = set(items_on_card(request, approval)).difference(chosen)
    kept = tuple(item for item in declared.preview.items if item not in skipped)
    return None if len(kept) == len(declared.preview.items) else kept


def items_on_card(request: Request, event: Event) -> list[str]:
    """Those that a showing or an approval had, in their order."""
    touches = request.binding(event).touches if request.ledger.fetch(event.body["binding"]) else ()
    return [line.removesuffix(_CRITICAL) for it in touches if it.title == ITEMS for line in it.lines[1:]]
