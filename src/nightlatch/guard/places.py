"""The settings that say where a tool acts, among all that it reaches through helpers, decorators and configs.

Those have much else that is new each night, such as a prompt or a log's path, so a name has to say "where".
Everything goes by `type`, since `isinstance` would wake a lazy proxy and believe a mock.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import is_dataclass
from enum import Enum
from functools import cache, cached_property, partial
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any
from uuid import UUID
from weakref import ProxyTypes

from nightlatch.guard.closures import fixed_by, parameters_around, variables_of
from nightlatch.guard.objects import PLAIN, given_to, public_attributes

Named = Iterator[tuple[str, Any]]

SETTINGS = re.compile(r"(?:^|[_.])(?:cfg|conf|config|options|settings)$")
_SAYS_WHERE = re.compile(
    r"(?:^|[_.])(?:account|branch|bucket|cluster|database|db|dry_run|dsn|env|environment|host|namespace|project"
    r"|region|repo|schema|stage|table|target|tenant|uri|url)(?:_id|_name)?$"
)
THE_DATABASE = re.compile(r"(?:^|\.)(?:dbname|(?:database|db|sqlite)_?(?:file|path))$")
"""With a word before it, as in `checkpoint_db_path`, it may be new in each process."""
_PASSING_URL = re.compile(r"(?:callback|current|log|next|progress|redirect)_ur[il]$")
URL_CLASS = re.compile(r"(?:URL|Url|Dsn)$")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
CACHED = type(cache(len))
_CODE = (FunctionType, MethodType, BuiltinFunctionType, partial, CACHED)


def places_reached(function: object, instance: object) -> Named:
    """In a steady order. Two helpers may each have a setting of one name."""
    yield from _behind(function, set())
    for holder in (instance, function):
        if holder is not None and type(holder) not in _CODE:
            yield from _places(given_to(holder).items())


def _behind(helper: Any, seen: set[int]) -> Named:
    if id(helper) in seen:
        return
    seen.add(id(helper))
    if type(helper) is FunctionType:
        yield from _in_closure(helper, seen)
    elif type(helper) is MethodType:
        yield from _places(given_to(helper.__self__).items())
    elif type(helper) is partial and type(helper.func) in (FunctionType, MethodType):
        fixed = fixed_by(helper) | helper.keywords
        yield from _places(fixed.items())
        for held in (helper.func, *fixed.values()):
            yield from _behind(held, seen)
    elif type(helper) is CACHED:
        yield from _behind(helper.__wrapped__, seen)


def _in_closure(function: FunctionType, seen: set[int]) -> Named:
    if function.__globals__.get("__package__") == __package__:  # a guarded tool is judged on its own
        return
    parameters = parameters_around(function)
    for name, value in variables_of(function):
        if name == "self" and name in parameters:
            own = given_to(value)
            yield from _places(own.items())
            if "__wrapped__" not in vars(function):  # a decorator's name says nothing of the tool
                yield from spelt("name", own.get("name"))
        elif f"**{name}" in parameters and type(value) is dict and not SETTINGS.search(name):
            yield from _places(value.items())
        elif name in parameters:
            yield from _places([(name, value)])
        yield from _behind(value, seen)


def _places(named: Iterable[tuple[object, object]], config: str = "") -> Named:
    for key, value in named:
        name = config + _snake_case(str(key))
        if SETTINGS.search(name) and not config:
            is_choice = issubclass(type(value), Enum)
            yield from [(f"{name}.name", value)] if is_choice else _places(fields_of(value), f"{name}.")
        elif says_where(name):
            is_section = config.count(".") == 1 and _is_record(type(value))
            yield from _places(fields_of(value), f"{name}.") if is_section else spelt(name, value)


def says_where(name: str) -> bool:
    name = _snake_case(name)
    return bool(_SAYS_WHERE.search(name) or THE_DATABASE.search(name)) and not _PASSING_URL.search(name)


def names_settings(name: str) -> bool:
    return bool(SETTINGS.search(_snake_case(name)))


def _snake_case(name: str) -> str:
    return _HUMP.sub("_", name).lower()


def _is_record(kind: type) -> bool:
    return issubclass(kind, dict) or is_dataclass(kind) or hasattr(kind, "model_dump")


def spelt(name: str, value: Any) -> Named:
    kind = type(value)
    if issubclass(kind, str | int | PurePath | Enum | UUID):
        yield name, value
    elif URL_CLASS.search(kind.__name__) or (issubclass(kind, tuple) and PLAIN.issuperset(map(type, value))):
        yield name, str(value)


def fields_of(config: Any) -> Iterable[tuple[object, object]]:
    """None of a proxy, whose attributes come and go as it is used."""
    kind: type = type(config)
    if issubclass(kind, dict):
        return sorted(dict.items(config), key=lambda item: str(item[0]))
    if issubclass(kind, tuple):
        return zip(getattr(kind, "_fields", ()), config, strict=False)
    if is_proxy(kind):
        return ()
    bases = config.__mro__ if issubclass(kind, type) else kind.__mro__
    shared = {name: it for base in reversed(bases) for name, it in vars(base).items() if name[0] != "_"}
    own = {} if issubclass(kind, type) else public_attributes(config)
    own = {name: it for name, it in own.items() if type(shared.get(name)) is not cached_property}
    extra = config.model_extra if hasattr(kind, "model_extra") else None
    return sorted({**shared, **own, **(extra or {})}.items())


def is_proxy(kind: type) -> bool:
    forwards = hasattr(kind, "__getattr__") and not hasattr(kind, "model_extra")
    return forwards or any(kind is it for it in ProxyTypes) or type(kind.__getattribute__) is FunctionType
