"""What tells a call from another with the same JSON: how its tool was set up, and what its arguments hide.

Only what an object or a closure was given counts. What it makes for itself, such as an id or a counter,
differs from one process to the next, and would keep every approval from being used.
"""

import inspect
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import cache, partial
from hashlib import sha256
from numbers import Number
from os import PathLike
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any
from uuid import UUID

from nightlatch.approvals.binding import Touched
from nightlatch.guard.closures import parameters_around, variables_of
from nightlatch.guard.objects import given_to, is_fleeting, state_of
from nightlatch.ledger.redaction import MARK, redact

_CACHED = type(cache(len))
_LONGEST_SETTING = 1000
_ID = re.compile(r"(?:^|_)(?:id|port)$")
_SETTINGS = re.compile(r"(?:^|[_.])(?:cfg|conf|config|options|settings)$")
_NAMES_A_PLACE = re.compile(
    r"(?:^|[_.])(?:account|branch|bucket|channel|class|cluster|database|db|dir|env|environment|folder|host|id"
    r"|mode|name|namespace|path|port|project|region|repo|root|schema|stage|table|target|tenant|url|user)$"
)
_SAYS_WHERE = re.compile(
    r"(?:^|[_.])(?:account|branch|bucket|cluster|database|db|dry_run|env|environment|host|namespace|project"
    r"|region|repo|schema|stage|table|target|tenant|url)(?:_id|_name)?$"
)
"""An agent's object or a helper has much else that is new each night, such as a prompt or a log's path."""
_PLAIN_PLACE = re.compile(r"(?:(\w+://)(?:[^/?#]*@)?(?=[^@]*$)([\w.:-]*).*)|([\w ./~-]{1,200})", re.DOTALL)


def set_up(function: Callable[..., object], instance: object) -> Iterator[Touched]:
    """`instance` is the `self` that the call passed, if it did."""
    found = dict(_identifying(_given(function, instance)))
    if found:
        lines = tuple(f"{name}: {_shown(name, value)}" for name, value in sorted(found.items()))
        yield Touched("The tool is set up with", lines, _seal({name: str(it) for name, it in found.items()}))


def hidden_in(name: str, objects: list[object]) -> Touched:
    """The card does not show it, since a `repr` may hide things for a reason."""
    seal = _seal([state_of(value, {}) for value in objects])
    return Touched(
        f"The argument {name}", ("as it was then, with the attributes that it does not print",), seal
    )


def _given(function: Callable[..., object], instance: object) -> dict[str, object]:
    given: dict[str, object] = {}
    while True:
        if isinstance(function, partial):
            given |= _fixed_by(function)
            function = function.func
        elif not isinstance(function, MethodType) and hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        else:
            break
    instance = given.pop("self", instance)
    if isinstance(function, MethodType):
        instance = function.__self__
    elif isinstance(function, FunctionType):
        given |= _closure(function, {id(function)})
    elif not isinstance(function, BuiltinFunctionType):
        instance = function
    if isinstance(instance, type):
        return given | {"class": instance.__name__}
    return given if instance is None else given | {"class": type(instance).__name__, **given_to(instance)}


def _fixed_by(function: partial[object]) -> dict[str, object]:
    """A number here is an argument, such as an amount, and no counter."""
    with suppress(TypeError, ValueError):  # some built-in functions have no signature
        fixed = inspect.signature(function.func).bind_partial(*function.args).arguments
        return {name: str(it) if issubclass(type(it), Number) else it for name, it in fixed.items()}
    return {}


def _closure(function: FunctionType, seen: set[int]) -> dict[str, object]:
    """The parameters of the functions that made it, and the places that it reaches through its variables."""
    if not function.__closure__ or function.__globals__.get("__package__") == __package__:
        return {}
    parameters, variables = parameters_around(function), dict(variables_of(function))
    found = {name: value for name, value in variables.items() if name in parameters}
    for name, value in variables.items():
        if is_own := name == "self" and name in parameters:
            reached = given_to(value)
        elif f"**{name}" in parameters and type(value) is dict and not _SETTINGS.search(name):
            reached = value
        else:
            reached = _behind(value, seen)
        for key, it in reached.items():
            says_where = _SAYS_WHERE.search(str(key)) or (is_own and key == "name")
            if says_where and issubclass(type(it), str | int | PathLike | Enum | UUID):
                found[key if found.get(key, it) is it else f"{name}.{key}"] = it
    return found


def _behind(helper: Any, seen: set[int]) -> dict[str, object]:
    """Goes by `type`, since `isinstance` would wake a lazy proxy and believe a mock."""
    if id(helper) in seen:
        return {}
    seen.add(id(helper))
    if type(helper) is FunctionType:
        return _closure(helper, seen)
    if type(helper) is MethodType:
        return given_to(helper.__self__)
    if type(helper) is partial and type(helper.func) in (FunctionType, MethodType):
        return _behind(helper.func, seen) | _fixed_by(helper) | helper.keywords
    return _behind(helper.__wrapped__, seen) if type(helper) is _CACHED else {}


def _identifying(given: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    """Names, ids and switches. Numbers and collections are often state, and secrets are renewed."""
    for name, value in given.items():
        if _SETTINGS.search(name) and "." not in name and not isinstance(value, str | PathLike):
            inner = value if isinstance(value, Mapping) else given_to(value)
            yield from _identifying({f"{name}.{key}": item for key, item in inner.items()})
        elif _is_setting(name, value) and redact({name: "x"}) == {name: "x"}:
            yield name, value


def _is_setting(name: str, value: object) -> bool:
    if is_fleeting(name):
        return False
    if isinstance(value, str):
        return len(value) <= _LONGEST_SETTING
    return isinstance(value, bool | PathLike | Enum | UUID) or (
        isinstance(value, int) and bool(_ID.search(name))
    )


def _shown(name: str, value: object) -> str:
    """Nobody meant a tool's settings to be shown. Those that name a place are, and of a URL its host."""
    if not isinstance(value, str):
        return str(value)
    plain = _PLAIN_PLACE.fullmatch(value) if _NAMES_A_PLACE.search(name) else None
    return "".join(plain.groups("")) if plain else MARK


def _seal(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
