"""The program's own functions that a tool may come to call. None is run, and no library is entered."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from inspect import getattr_static
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from nightlatch.guard.bytecode import Trail, Uses, uses_of
from nightlatch.guard.closures import variables_of
from nightlatch.guard.places import CACHED, is_proxy

Scope = dict[str, Any]
Lead = tuple[object, object]
"""What may be called, and its `self`."""

ABSENT = object()
_FIELDS = (MemberDescriptorType, type(vars(Uses)["names"]))
"""Of a class with slots, and of a named tuple."""
_CALL = frozenset({"__call__"})


class OwnCode:
    def __init__(self, tool: Any, instance: object) -> None:
        waiting, seen = [(tool, instance)], set()
        while type(tool) is partial:
            tool = tool.func
        self._package = str(getattr(tool, "__module__", "")).partition(".")[0]
        self.trails: list[tuple[Scope, Trail]] = []
        """Each from the module that holds its global, so that `config.HOST` is `HOST` in `config`."""
        self.uses: list[Uses] = []
        while waiting:
            helper, instance = waiting.pop()
            if id(helper) not in seen:
                seen.add(id(helper))
                waiting += self._behind(helper, instance)

    def _behind(self, helper: Any, instance: object) -> Iterator[Lead]:
        kind = type(helper)
        if kind is FunctionType:
            yield from self._in_function(helper, instance)
        elif kind is MethodType:
            yield helper.__func__, helper.__self__
        elif kind is partial:
            yield helper.func, instance
        elif kind is CACHED or kind is staticmethod or kind is classmethod:
            yield helper.__wrapped__, instance
        elif kind is property:
            yield helper.fget, instance
        elif not issubclass(kind, type):
            yield from _methods(helper, _CALL)

    def _in_function(self, function: FunctionType, instance: object) -> Iterator[Lead]:
        scope = function.__globals__
        if scope.get("__package__") == __package__:  # a guarded tool is judged on its own
            return
        yield vars(function).get("__wrapped__"), instance
        if not self._is_own(scope):
            return
        uses, variables = uses_of(function.__code__), dict(variables_of(function))
        instance = variables.get("self", instance)
        trails = [self._from_its_module(scope, trail) for trail in sorted(uses.trails)]
        self.uses.append(uses)
        self.trails += trails
        named = [home.get(trail[0]) for home, trail in trails]
        yield from ((value, instance) for value in (*variables.values(), *named))
        for holder in (instance, *named):
            yield from _methods(holder, uses.names)
        for name in sorted(uses.names) if instance is not None else ():  # as in `self.store.wipe()`
            yield from _methods(part_of(instance, name), uses.names)

    def _from_its_module(self, scope: Scope, trail: Trail) -> tuple[Scope, Trail]:
        while trail[1:] and type(module := scope.get(trail[0])) is ModuleType and self._is_own(vars(module)):
            scope, trail = vars(module), trail[1:]
        return scope, trail

    def _is_own(self, scope: Scope) -> bool:
        """The tool's own package may be installed among the libraries."""
        package, file = str(scope.get("__name__")).partition(".")[0], str(scope.get("__file__"))
        is_library = package in sys.stdlib_module_names or "-packages/" in file
        return package == self._package or not is_library


def part_of(holder: Any, key: str) -> object:
    """An item or an attribute. None of a proxy, whose attributes come and go as it is used."""
    if issubclass(type(holder), dict):
        return dict.get(holder, key, ABSENT)
    if not is_proxy(type(holder)):
        with suppress(Exception):  # as from a metaclass that cannot be hashed
            found = getattr_static(holder, key, ABSENT)
            return found.__get__(holder) if type(found) in _FIELDS else found
    return ABSENT


def _methods(holder: object, names: frozenset[str]) -> Iterator[Lead]:
    """Those of an object or a class that the code may call."""
    is_class = issubclass(type(holder), type)
    kind: Any = holder if is_class else type(holder)
    for base in kind.__mro__ if kind.__module__ != "builtins" else ():
        named = vars(base).keys() & (names | {"__init__"} if is_class else names)
        yield from ((vars(base)[name], holder) for name in sorted(named))
