"""Which items of each request `approve` is for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nightlatch.cli.terminal import say
from nightlatch.model.errors import NightlatchError

if TYPE_CHECKING:
    from nightlatch.approvals.previews import Preview
    from nightlatch.approvals.requests import Request


@dataclass(frozen=True)
class Choice:
    only: Sequence[str]
    skip: Sequence[str]
    skip_critical: bool

    @property
    def is_partial(self) -> bool:
        return bool(self.only or self.skip or self.skip_critical)

    def items(self, requests: Sequence["Request"]) -> dict[str, list[str] | None]:
        """By request, where None is all. An item has to be on one of the cards, and not on each."""
        if self.is_partial:
            self._require_known(requests)
        chosen = {request.id: self._of(request) for request in requests}
        if all(items == [] for items in chosen.values()):
            raise NightlatchError("That leaves no item to approve. Reject the request instead.")
        return chosen

    def _require_known(self, requests: Sequence["Request"]) -> None:
        listed = {item for request in requests for item in _preview(request).items}
        if not (unknown := {*self.only, *self.skip} - listed):
            return
        item, all_declared = min(unknown), (request.original().declared for request in requests)
        if any(declared and item in declared.cascades for declared in all_declared):
            raise NightlatchError(f"{item!r} changes by cascade. Name the item that it follows instead.")
        raise NightlatchError(f"{item!r} is not one of the items on the card.")

    def _of(self, request: "Request") -> list[str] | None:
        from nightlatch.approvals.items import not_left_out
        from nightlatch.approvals.requests import UNDECIDED

        was_approved = request.stage in UNDECIDED and request.latest("request.approved")
        kept = not_left_out(request, request.original().declared) if was_approved and not self.only else None
        if kept is not None:
            say("The items that were left out before stay out. To choose afresh, use --only.")
        elif not self.is_partial:
            return None
        preview = _preview(request)
        left_out = {*self.skip, *(preview.critical if self.skip_critical else ())}
        offered = [item for item in dict.fromkeys(self.only) if item in preview.items] if self.only else kept
        return [item for item in (preview.items if offered is None else offered) if item not in left_out]


def _preview(request: "Request") -> "Preview":
    original = request.original()
    declared = original.declared
    if not (declared and declared.divisible and declared.preview):
        why = "its rows cannot be saved" if original.is_statement else "it cannot be kept to some items"
        raise NightlatchError(
            f"This call cannot be approved in part, as {why}. Reject it, or change it with `nightlatch edit`."
        )
    return declared.preview
