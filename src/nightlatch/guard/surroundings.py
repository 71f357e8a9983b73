"""The settings that a tool's code reads from its module or the environment, if they say where it acts.

None of the program's code is run. It is followed into the program's own functions, and not into libraries.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from inspect import getattr_static
from types import FunctionType, MethodType, ModuleType
from typing import Any

from nightlatch.guard.bytecode import Trail, uses_of
from nightlatch.guard.closures import variables_of
from nightlatch.guard.places import CACHED, SETTINGS, URL_CLASS, Named, is_proxy, says_where, spelt

Scope = dict[str, Any]
Lead = tuple[object, object]
"""What may be called, and its `self`."""

_CALL = frozenset({"__call__"})
_ADDRESSES = ("base_url", "_base_url", "url")
_ABSENT = object()
_SECRETS = re.compile(r"^(https?://[^?]*)\?.*|\b(?:password|pwd) ?=[^\s;&]*", re.IGNORECASE)


def places_read(function: object, instance: object) -> Named:
    """What the tool itself sets, such as an account that it looks up once, is state and no setting."""
    walk = _Walk(_package_of(function))
    walk.follow(function, instance)
    for (_, *path), value in sorted(walk.read.items(), key=lambda it: it[0]):
        if walk.sets.isdisjoint(path):
            with suppress(Exception):  # a URL's own `__str__` may raise anything
                named = spelt(".".join(path).lower(), value)
                yield from ((name, _without_secrets(it)) for name, it in named)


def _without_secrets(value: object) -> object:
    """They are renewed, which must not void an approval."""
    return _SECRETS.sub(r"\1", value) if isinstance(value, str) else value


class _Walk:
    def __init__(self, package: str) -> None:
        self._package = package
        self.read: dict[Trail, object] = {}
        """By module, and the way from there."""
        self.sets: set[str] = set()

    def follow(self, start: object, instance: object) -> None:
        waiting, seen = [(start, instance)], set()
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
            yield from _members(helper, _CALL)

    def _in_function(self, function: FunctionType, instance: object) -> Iterator[Lead]:
        scope = function.__globals__
        if scope.get("__package__") == __package__:  # a guarded tool is judged on its own
            return
        yield vars(function).get("__wrapped__"), instance
        if not self._is_own(scope):
            return
        uses, variables = uses_of(function.__code__), dict(variables_of(function))
        instance = variables.get("self", instance)
        yield from ((value, instance) for value in variables.values())
        yield from _members(instance, uses.names)
        self.sets |= uses.sets
        for name in filter(str.isupper, uses.texts):
            self._note_variable(name)
        for trail in sorted(uses.trails):
            value = self._along(scope, trail)
            yield value, None
            yield from _members(value, uses.names)

    def _along(self, scope: Scope, trail: Trail) -> object:
        """Notes the setting that a trail leads to, and returns the global that it starts from."""
        name, *rest = trail
        value = scope.get(name)
        while rest and type(value) is ModuleType and self._is_own(scope := vars(value)):
            value = scope.get(name := rest.pop(0))
        start = (str(scope.get("__name__")), name)
        if says_where(name):
            self.read[start] = value
        self.read |= {(*start, key.lstrip("_")): address for key, address in _address_of(value)}
        keys = [key for key in rest if key != "get"]
        if any(SETTINGS.search(step.lower()) for step in (name, *keys)):
            self._in_settings(start, value, keys)
        return value

    def _in_settings(self, path: Trail, value: object, keys: list[str]) -> None:
        for key in keys:
            path, value = (*path, key), _part_of(value, key)
            if says_where(key) and value is _ABSENT:  # behind a call or a proxy, and most likely from there
                self._note_variable(key.upper())
            elif says_where(key):
                self.read[path] = value

    def _note_variable(self, name: str) -> None:
        if says_where(name) and name in os.environ:
            self.read["", name] = os.environ[name]

    def _is_own(self, scope: Scope) -> bool:
        """The tool's own package may be installed among the libraries."""
        package, file = str(scope.get("__name__")).partition(".")[0], str(scope.get("__file__"))
        is_library = package in sys.stdlib_module_names or "-packages/" in file
        return package == self._package or not is_library


def _part_of(holder: Any, key: str) -> object:
    """None of a proxy, whose attributes come and go as it is used."""
    if issubclass(type(holder), dict):
        return dict.get(holder, key, _ABSENT)
    if not is_proxy(type(holder)):
        with suppress(Exception):  # as from a metaclass that cannot be hashed
            return getattr_static(holder, key, _ABSENT)
    return _ABSENT


def _address_of(client: object) -> Named:
    """Of an engine or an HTTP client. A plain `url` or `host` may move, as a browser's does."""
    if type(client).__module__ != "builtins":
        for key in _ADDRESSES:
            address = _part_of(client, key)
            if URL_CLASS.search(type(address).__name__) or (type(address) is str and key != "url"):
                yield key, address


def _members(holder: object, names: frozenset[str]) -> Iterator[Lead]:
    """The methods of an object or a class that the code may call."""
    is_class = issubclass(type(holder), type)
    kind: Any = holder if is_class else type(holder)
    for base in kind.__mro__ if kind.__module__ != "builtins" else ():
        named = vars(base).keys() & (names | {"__init__"} if is_class else names)
        yield from ((vars(base)[name], holder) for name in sorted(named))


def _package_of(function: Any) -> str:
    while type(function) is partial:
        function = function.func
    return str(getattr(function, "__module__", "")).partition(".")[0]
