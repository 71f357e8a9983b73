"""The undo functions that a guard holds. Tools may share a name, as the same method of two objects does."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from nightlatch.ledger.ledger import new_id
from nightlatch.undo import functions
from nightlatch.undo.actions import Action

Function = Callable[..., object]


class _Undo(NamedTuple):
    tool: str
    place: functions.Place
    function: Function


@dataclass(frozen=True)
class OwnUndos:
    by_key: dict[str, _Undo] = field(default_factory=dict)
    adapt: Callable[[Function], Function] = lambda function: function

    def add(self, tool: str, function: Function) -> functions.Place:
        """Returns what a call has to record, so that this very function is found again."""
        key = new_id()
        place = {**functions.locate(function), "key": key}
        self.by_key[key] = _Undo(tool, place, function)
        return place

    def adapted(self, adapt: Callable[[Function], Function]) -> "OwnUndos":
        return replace(self, adapt=adapt)

    def of(self, action: Action) -> Function | None:
        """None as well if it could be any of several."""
        fitting = self.fitting(action)
        return self.adapt(fitting[0]) if fitting and all(it == fitting[0] for it in fitting) else None

    def fitting(self, action: Action) -> list[Function]:
        """A call from another guard or process is known only by the names of its tool and its undo."""
        call = action.start.body
        if own := self.by_key.get(call["undo"].get("key", "")):
            return [own.function]
        held = [it for it in list(self.by_key.values()) if it.tool == call["tool"]]
        named = [it for it in held if it.place["name"] == call["undo"]["name"]]
        return [it.function for it in named or held]
