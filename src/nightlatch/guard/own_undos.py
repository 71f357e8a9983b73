"""The undo functions that a guard holds. Tools may share a name, as the same method of two objects does."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple
from weakref import WeakMethod, WeakValueDictionary

from nightlatch.guard.aims import are_interchangeable, plain_set_up
from nightlatch.guard.tools import Function, GuardedTool
from nightlatch.ledger.ledger import new_id
from nightlatch.undo import functions
from nightlatch.undo.actions import Action


def place_of(undo: Function) -> functions.Place:
    """What a call records, so that this very function is found again."""
    module = getattr(undo.func if type(undo) is partial else undo, "__module__", "")
    return {"module": str(module), **functions.locate(undo), "key": new_id(), "set_up": plain_set_up(undo)}


class _Likeness(NamedTuple):
    """What another process can compare. It leaves out keys and clients, which are renewed."""

    tool: str
    module: str
    set_up: str

    @classmethod
    def of(cls, tool: str, place: functions.Place) -> "_Likeness":
        return cls(tool, place.get("module", ""), place.get("set_up", ""))


@dataclass(frozen=True)
class OwnUndos:
    in_use: WeakValueDictionary[str, GuardedTool] = field(default_factory=WeakValueDictionary)
    """By key, for as long as the program keeps the wrapped tool."""
    methods: dict[str, tuple[_Likeness, WeakMethod[Function]]] = field(default_factory=dict)
    """By key, for as long as it keeps their object."""
    latest: dict[_Likeness, tuple[str, Function]] = field(default_factory=dict)
    """Each with its name. Wrapping a tool again, as on reconnecting, replaces it."""
    adapt: Callable[[Function], Function] = lambda function: function

    def add(self, tool: GuardedTool) -> None:
        if not tool.undo:
            return
        place, methods = tool.declared.undo, self.methods
        key, likeness = place["key"], _Likeness.of(tool.name, place)
        self.in_use[key] = tool
        self.latest[likeness] = place["name"], tool.undo
        with suppress(TypeError):  # it is no method, or its object has slots
            methods[key] = likeness, WeakMethod(tool.undo, lambda _: methods.pop(key))

    def adapted(self, adapt: Callable[[Function], Function]) -> "OwnUndos":
        return replace(self, adapt=adapt)

    def of(self, action: Action) -> Function | None:
        """None as well if it could be any of several."""
        fitting = self.fitting(action)
        return self.adapt(fitting[0]) if len(fitting) == 1 else None

    def fitting(self, action: Action) -> list[Function]:
        place = action.start.body["undo"]
        key, wanted = place.get("key", ""), _Likeness.of(action.start.body["tool"], place)
        if (tool := self.in_use.get(key)) and tool.undo:
            return [tool.undo]
        if own := (method := self.methods.get(key)) and method[1]():
            latest = self.latest[method[0]][1]  # its connection is the likeliest to be open
            return [latest if are_interchangeable(own, latest) else own]
        likenesses = self._nearest(wanted, place)
        if len(likenesses) != 1:
            return [self.latest[it][1] for it in likenesses]
        latest = self.latest[likenesses[0]][1]
        return [latest, *(it for it in self._kept(likenesses[0]) if not are_interchangeable(it, latest))]

    def _nearest(self, wanted: _Likeness, place: functions.Place) -> list[_Likeness]:
        """Empty if the recorded function had better be imported."""
        if wanted in self.latest:
            return [wanted]
        held = {key: it for key, it in self.latest.copy().items() if key.tool == wanted.tool}
        is_importable = "file" in place and not functions.has_changed(place)
        # Another module may be the same script under another name, or one to which the function has moved.
        near = [key for key in held if key.module == wanted.module] or [
            key
            for key, (_, undo) in held.items()
            if not is_importable or functions.locate(undo).get("file") == place["file"]
        ]
        return (
            [key for key in near if key.set_up == wanted.set_up]
            or [key for key in near if held[key][0] == place["name"]]
            or ([] if is_importable else list(held))
        )

    def _kept(self, likeness: _Likeness) -> Iterator[Function]:
        """Two that the program keeps side by side may be for two accounts, however alike they look."""
        for its_likeness, method in self.methods.copy().values():
            if its_likeness == likeness and (undo := method()):
                yield undo
        for tool in self.in_use.copy().values():
            if tool.undo and _Likeness.of(tool.name, tool.declared.undo) == likeness:
                yield tool.undo
