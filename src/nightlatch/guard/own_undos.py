"""The undo functions that a guard holds. Tools may share a name, as the same method of two objects does."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from nightlatch.guard.aims import plain_set_up
from nightlatch.ledger.ledger import new_id
from nightlatch.undo import functions
from nightlatch.undo.actions import Action

Function = Callable[..., object]


def place_of(undo: Function) -> functions.Place:
    """What a call records, so that this very function is found again."""
    return {**functions.locate(undo), "key": new_id(), "set_up": plain_set_up(undo)}


@dataclass(frozen=True)
class OwnUndos:
    in_use: dict[str, Function] = field(default_factory=dict)
    """By key, for as long as the program keeps the wrapped tool."""
    latest: dict[tuple[str, str, str], Function] = field(default_factory=dict)
    """By tool, name and set-up. One that is wrapped again, as after reconnecting, replaces the first."""
    adapt: Callable[[Function], Function] = lambda function: function

    def add(self, tool: str, place: functions.Place, undo: Function, wrapped: object) -> None:
        self.in_use[place["key"]] = self.latest[tool, place["name"], place["set_up"]] = undo
        weakref.finalize(wrapped, self.in_use.pop, place["key"])

    def adapted(self, adapt: Callable[[Function], Function]) -> "OwnUndos":
        return replace(self, adapt=adapt)

    def of(self, action: Action) -> Function | None:
        """None as well if it could be any of several."""
        fitting = self.fitting(action)
        return self.adapt(fitting[0]) if len(fitting) == 1 else None

    def fitting(self, action: Action) -> list[Function]:
        tool, place = action.start.body["tool"], action.start.body["undo"]
        same = self.in_use.get(place.get("key")) or self.latest.get(
            (tool, place["name"], place.get("set_up"))
        )
        if same:
            return [same]
        held = [(name, undo) for (owner, name, _), undo in list(self.latest.items()) if owner == tool]
        named = [undo for name, undo in held if name == place["name"]]
        is_importable = "file" in place and not functions.has_changed(place)
        return named if named or is_importable else [undo for _, undo in held]
