"""The undo functions that a guard holds. Tools may share a name, as the same method of two objects does."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from nightlatch.guard.aims import plain_set_up
from nightlatch.guard.tools import Function, GuardedTool
from nightlatch.ledger.ledger import new_id
from nightlatch.undo import functions
from nightlatch.undo.actions import Action


def place_of(undo: Function) -> functions.Place:
    """What a call records, so that this very function is found again."""
    return {**functions.locate(undo), "key": new_id(), "set_up": plain_set_up(undo)}


@dataclass(frozen=True)
class OwnUndos:
    in_use: WeakValueDictionary[str, GuardedTool] = field(default_factory=WeakValueDictionary)
    """By key, for as long as the program keeps the wrapped tool."""
    latest: dict[tuple[str, str], tuple[str, Function]] = field(default_factory=dict)
    """By tool and set-up, with its name. Wrapping a tool again, as on reconnecting, replaces it."""
    adapt: Callable[[Function], Function] = lambda function: function

    def add(self, tool: GuardedTool) -> None:
        if tool.undo:
            place = tool.declared.undo
            self.in_use[place["key"]] = tool
            self.latest[tool.name, place["set_up"]] = place["name"], tool.undo

    def adapted(self, adapt: Callable[[Function], Function]) -> "OwnUndos":
        return replace(self, adapt=adapt)

    def of(self, action: Action) -> Function | None:
        """None as well if it could be any of several."""
        fitting = self.fitting(action)
        return self.adapt(fitting[0]) if len(fitting) == 1 else None

    def fitting(self, action: Action) -> list[Function]:
        tool, place = action.start.body["tool"], action.start.body["undo"]
        if (own := self.in_use.get(place.get("key", ""))) and own.undo:
            return [own.undo]
        if alike := self.latest.get((tool, place.get("set_up", ""))):
            return [alike[1]]
        held = [it for (owner, _), it in list(self.latest.items()) if owner == tool]
        if named := [undo for name, undo in held if name == place["name"]]:
            return named
        is_importable = "file" in place and not functions.has_changed(place)
        return [] if is_importable else [undo for _, undo in held]
