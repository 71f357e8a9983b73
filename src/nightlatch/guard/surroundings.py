"""The settings that a tool's code reads from its module or the environment, if they say where it acts.

The code is read and never run. It is followed into the program's own functions, and not into libraries.
"""

import dis
import os
import sys
from collections.abc import Iterator
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from nightlatch.guard.closures import variables_of
from nightlatch.guard.objects import given_to, is_code, is_fleeting
from nightlatch.guard.places import CACHED, Named, is_proxy, places_among

_CALL = frozenset({"__call__"})
_READS_ENVIRONMENT = frozenset({"environ", "getenv"})


class _Uses(NamedTuple):
    loads: frozenset[str]
    stores: frozenset[str]
    names: frozenset[str]
    """Of globals and attributes alike."""
    texts: frozenset[str]


def places_read(function: object, instance: object) -> Named:
    """A global that the tool itself sets, such as a connection made at first use, is state and no setting."""
    walk = _Walk(_package_of(function))
    walk.follow(function, instance)
    for module, name in sorted(walk.read.keys() - walk.written):
        if not is_fleeting(name.lower()):
            value = walk.read[module, name]
            yield from places_among([(name, value)])
            if not (is_proxy(type(value)) or is_code(value)):  # a client or an engine
                yield from (
                    (f"{name.lower()}.{inner}", it) for inner, it in places_among(given_to(value).items())
                )


class _Walk:
    def __init__(self, package: str) -> None:
        self._package = package
        self._seen: set[int] = set()
        self.read: dict[tuple[str, str], object] = {}
        """By module and name."""
        self.written: set[tuple[str, str]] = set()

    def follow(self, start: object, instance: object) -> None:
        waiting = [(start, instance)]
        while waiting:
            helper, instance = waiting.pop()
            if id(helper) not in self._seen:
                self._seen.add(id(helper))
                waiting += self._behind(helper, instance)

    def _behind(self, helper: Any, instance: object) -> Iterator[tuple[object, object]]:
        kind = type(helper)
        if kind is FunctionType:
            yield from self._in_function(helper, instance)
        elif kind is MethodType:
            yield helper.__func__, helper.__self__
        elif kind is partial:
            yield helper.func, instance
        elif kind in (CACHED, staticmethod, classmethod):
            yield helper.__wrapped__, instance
        elif kind is property:
            yield helper.fget, instance
        elif not issubclass(kind, type):
            yield from _members(helper, _CALL)

    def _in_function(self, function: FunctionType, instance: object) -> Iterator[tuple[object, object]]:
        scope = function.__globals__
        if scope.get("__package__") == __package__:  # a guarded tool is judged on its own
            return
        yield vars(function).get("__wrapped__"), instance
        if not self._is_own(scope):
            return
        uses, variables = _uses(function.__code__), dict(variables_of(function))
        instance = variables.get("self", instance)
        yield from ((value, instance) for value in variables.values())
        yield from _members(instance, uses.names)
        self.written.update((scope.get("__name__", ""), name) for name in uses.stores)
        if uses.names & _READS_ENVIRONMENT:
            self.read |= {("", name): os.environ[name] for name in uses.texts if name in os.environ}
        for value in self._take(scope, uses):
            yield value, None
            yield from _members(value, uses.names)

    def _take(self, scope: dict[str, Any], uses: _Uses) -> Iterator[object]:
        """Notes the globals that the code reads, in its own module or as `config.HOST`."""
        scopes, waiting = {id(scope)}, [(scope, uses.loads)]
        while waiting:
            scope, names = waiting.pop()
            for name in sorted(scope.keys() & names):
                value = scope[name]
                if type(value) is not ModuleType:
                    self.read[scope.get("__name__", ""), name] = value
                    yield value
                elif id(inner := vars(value)) not in scopes and self._is_own(inner):
                    scopes.add(id(inner))
                    waiting.append((inner, uses.names))

    def _is_own(self, scope: dict[str, Any]) -> bool:
        """The tool's own package may be installed among the libraries."""
        package, file = str(scope.get("__name__")).partition(".")[0], str(scope.get("__file__"))
        is_library = package in sys.stdlib_module_names or "-packages/" in file
        return package == self._package or not is_library


def _members(holder: object, names: frozenset[str]) -> Iterator[tuple[object, object]]:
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


@lru_cache(maxsize=4096)
def _uses(code: CodeType) -> _Uses:
    steps = list(dis.get_instructions(code))
    own = _Uses(
        frozenset(it.argval for it in steps if it.opname == "LOAD_GLOBAL"),
        frozenset(it.argval for it in steps if it.opname == "STORE_GLOBAL"),
        frozenset(code.co_names),
        frozenset(it for it in code.co_consts if isinstance(it, str) and it.isidentifier()),
    )
    inner = (_uses(it) for it in code.co_consts if isinstance(it, CodeType))
    return _Uses(*(frozenset().union(*parts) for parts in zip(own, *inner, strict=True)))
