"""What tells a call from another with the same JSON: how its tool was set up, and what its arguments hide.

Only what an object or a closure was given counts. What it makes for itself, such as an id or a counter,
differs from one process to the next, and would keep every approval from being used.
"""

import inspect
import json
import linecache
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import lru_cache, partial, reduce
from hashlib import sha256
from numbers import Number
from os import PathLike
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType
from uuid import UUID

from nightlatch.approvals.binding import Touched
from nightlatch.guard.objects import given_to, is_fleeting, state_of
from nightlatch.ledger.redaction import MARK, redact

RECEIVERS = ("self", "cls")
_LONGEST_SETTING = 1000
_ID = re.compile(r"(?:^|_)(?:id|port)$")
_SETTINGS = re.compile(r"(?:^|[_.])(?:cfg|conf|config|options|settings)$")
_NAMES_A_PLACE = re.compile(
    r"(?:^|[_.])(?:account|branch|bucket|channel|class|cluster|database|db|dir|env|environment|folder|host|id"
    r"|mode|name|namespace|path|port|project|region|repo|root|schema|stage|table|target|tenant|url|user)$"
)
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
            with suppress(ValueError):  # some built-in functions have no signature
                fixed = inspect.signature(function.func).bind_partial(*function.args).arguments
                # A number here is an argument, such as an amount, and no counter.
                given |= {name: str(it) if isinstance(it, Number) else it for name, it in fixed.items()}
            function = function.func
        elif not isinstance(function, MethodType) and hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        else:
            break
    instance = given.pop("self", instance)
    if isinstance(function, MethodType):
        instance = function.__self__
    elif isinstance(function, FunctionType):
        given |= _closure(function, set())
    elif not isinstance(function, BuiltinFunctionType):
        instance = function
    return given if instance is None else given | _of_instance(instance)


def _of_instance(instance: object) -> dict[str, object]:
    if isinstance(instance, type):
        return {"class": instance.__name__}
    return {"class": type(instance).__name__, **given_to(instance)}


def _closure(function: FunctionType, seen: set[FunctionType]) -> dict[str, object]:
    """The parameters of the functions that made it, and that made those which it leaves its work to."""
    if not function.__closure__:
        return {}
    seen.add(function)
    code = function.__code__
    parameters = {*_makers_parameters(function), *_parameters_in_source(code.co_filename, code.co_qualname)}
    variables = dict(_variables(function))
    found = {name: value for name, value in variables.items() if name in parameters}
    for name, value in variables.items():
        inner: Mapping[str, object] = {}
        if name in RECEIVERS and name in parameters:
            inner = _of_instance(value)
        elif f"**{name}" in parameters and isinstance(value, Mapping) and not _SETTINGS.search(name):
            inner = value
        elif isinstance(value, FunctionType) and value not in seen and _leaves_work_to(function, value):
            inner = _closure(value, seen)
        found |= {key if found.get(key, it) is it else f"{name}.{key}": it for key, it in inner.items()}
    return found


def _variables(function: FunctionType) -> Iterator[tuple[str, object]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable may have no value yet
            yield name, cell.cell_contents


def _leaves_work_to(function: FunctionType, other: FunctionType) -> bool:
    """A helper beside it, or what it decorates. A library's callback is made anew in each process."""
    passes_all_on = function.__code__.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    is_guarded = other.__globals__.get("__package__") == __package__
    return not is_guarded and (bool(passes_all_on) or other.__globals__ is function.__globals__)


def _makers_parameters(function: FunctionType) -> Iterator[str]:
    """Found by name, which works without the source, but not past most decorators."""
    place = function.__code__.co_qualname
    top, *inner = place.partition(".<locals>")[0].split(".")
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        maker = reduce(getattr, inner, function.__globals__[top])
        yield from inspect.signature(maker).parameters
        yield from _enclosing_parameters(inspect.unwrap(maker).__code__, place)


@lru_cache(maxsize=1024)
def _parameters_in_source(file: str, place: str) -> frozenset[str]:
    with suppress(SyntaxError, ValueError):  # the file may have been edited since
        module = compile("".join(linecache.getlines(file)), file, "exec", dont_inherit=True)
        return frozenset(_enclosing_parameters(module, place))
    return frozenset()


def _enclosing_parameters(outer: CodeType, place: str) -> Iterator[str]:
    """Of the functions inside `outer` that enclose the one with that qualified name."""
    for code in outer.co_consts:
        if isinstance(code, CodeType) and place.startswith(f"{code.co_qualname}."):
            named, rest, keywords = inspect.getargs(code)
            yield from filter(None, (*named, rest, keywords, keywords and f"**{keywords}"))
            yield from _enclosing_parameters(code, place)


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
