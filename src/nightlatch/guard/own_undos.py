"""The undo functions that a guard holds. Tools may share a name, as the same method of two objects does."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

from nightlatch.guard.aims import fine_set_up, plain_set_up
from nightlatch.guard.tools import Function, GuardedTool
from nightlatch.ledger.ledger import new_id
from nightlatch.undo import functions
from nightlatch.undo.actions import Action


def place_of(undo: Function) -> functions.Place:
    """What a call records, so that this very function is found again."""
    module = getattr(undo.func if type(undo) is partial else undo, "__module__", "")
    marks = {"key": new_id(), "set_up": plain_set_up(undo), "fine_set_up": fine_set_up(undo)}
    return {"module": str(module), **functions.locate(undo), **marks}


class _Likeness(NamedTuple):
    """An undo that is alike in all these replaces the one before, as on reconnecting."""

    tool: str
    module: str
    set_up: str
    fine_set_up: str

    @classmethod
    def of(cls, tool: str, place: functions.Place) -> "_Likeness":
        return cls(tool, *(place.get(name, "") for name in cls._fields[1:]))


@dataclass(frozen=True)
class OwnUndos:
    in_use: WeakValueDictionary[str, GuardedTool] = field(default_factory=WeakValueDictionary)
    """By key, for as long as the program keeps the wrapped tool."""
    latest: dict[_Likeness, tuple[str, Function]] = field(default_factory=dict)
    """Each with its name."""
    adapt: Callable[[Function], Function] = lambda function: function

    def add(self, tool: GuardedTool) -> None:
        if tool.undo:
            place = tool.declared.undo
            self.in_use[place["key"]] = tool
            self.latest[_Likeness.of(tool.name, place)] = place["name"], tool.undo

    def adapted(self, adapt: Callable[[Function], Function]) -> "OwnUndos":
        return replace(self, adapt=adapt)

    def of(self, action: Action) -> Function | None:
        """None as well if it could be any of several."""
        fitting = self.fitting(action)
        return self.adapt(fitting[0]) if len(fitting) == 1 else None

    def fitting(self, action: Action) -> list[Function]:
        place = action.start.body["undo"]
        wanted = _Likeness.of(action.start.body["tool"], place)
        if (own := self.in_use.get(place.get("key", ""))) and own.undo:
            return [own.undo]
        if alike := self.latest.get(wanted):
            return [alike[1]]
        held = {key: it for key, it in self.latest.copy().items() if key.tool == wanted.tool}
        is_importable = "file" in place and not functions.has_changed(place)
        same_module = {key: it for key, it in held.items() if key.module == wanted.module}
        # Another module may be the same script under another name, or the function may have moved there.
        near = same_module or {
            key: it for key, it in held.items() if not is_importable or _is_in_file(it[1], place["file"])
        }
        return (
            [undo for key, (_, undo) in near.items() if key.set_up == wanted.set_up]
            or [undo for name, undo in near.values() if name == place["name"]]
            or ([] if is_importable else [undo for _, undo in held.values()])
        )


def _is_in_file(undo: Function, file: str) -> bool:
    return functions.locate(undo).get("file") == file
