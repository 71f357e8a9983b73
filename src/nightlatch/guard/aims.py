"""What tells a call from another with the same JSON: how its tool was set up, and what its arguments hide.

Only what an object or a closure was given counts. What it makes for itself, such as an id or a counter,
differs from one process to the next, and would keep every approval from being used.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import partial
from hashlib import sha256
from os import PathLike
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any
from uuid import UUID

from nightlatch.approvals.binding import Touched
from nightlatch.approvals.previews import REACHES, READS
from nightlatch.guard.closures import fixed_by, parameters_around, variables_of
from nightlatch.guard.objects import given_to, is_fleeting, keeps_all_it_was_given, state_of
from nightlatch.guard.places import SETTINGS, THE_DATABASE, Named, places_reached
from nightlatch.guard.surroundings import LIBRARY_VARIABLES, Surroundings
from nightlatch.ledger.redaction import MARK, redact
from nightlatch.model.places import in_any_run, worktree_around
from nightlatch.policy.settings import without_password

_LONGEST_SETTING = 1000
_LONGEST_NAMES = 150
_RAISED = object()
"""Stands for a value that is yet to be filled in, or whose source is down."""
_ID = re.compile(r"(?:^|_)(?:id|port)$")
_NAMES_A_PLACE = re.compile(
    r"(?:^|[_.])(?:account|branch|bucket|channel|class|cluster|database|db|dir|env|environment|folder|host|id"
    r"|mode|name|namespace|path|port|project|region|repo|root|schema|stage|table|target|tenant|url|user)$"
)
_PAST_THE_USER = r"(?:[^/?#]*@)?(?=[^@]*$)"
_PLAIN_PLACE = re.compile(rf"(?:(\w+://){_PAST_THE_USER}([\w.:-]*).*)|([\w ./~-]{{1,200}})", re.DOTALL)
_MAY_SIGN_IN = re.compile(r"(?:db|database)=\w+/\w+$|=[^:]*[A-Za-z0-9]{25}")
"""Oracle's `user/password`, or an encoded key."""
_DATABASE_URL = re.compile(
    rf"((?:duckdb|mariadb|mongodb|mysql|postgres|redis|sqlite)[\w+]*://){_PAST_THE_USER}([\w.:/-]*)"
)


def set_up(
    function: Callable[..., object],
    instance: object,
    named: Mapping[str, object],
    around: Surroundings,
    run: str,
) -> tuple[list[Touched], str]:
    """Also names what could not be read. `instance` is any `self` of the call, and `named` its arguments."""
    found, aims = list(_identifying(_given(function, instance).items())), []
    if given := {name: value for name, value in found if value is not _RAISED}:
        lines = tuple(f"{name}: {_lasting(_shown(name, it), run)}" for name, it in sorted(given.items()))
        seal = _seal({name: _lasting(str(it), run) for name, it in given.items()})
        aims.append(Touched("The tool is set up with", lines, seal))
    aims += _places(REACHES, places_reached(function, instance), {**named, **given}, _shown, run)
    aims += _places(READS, around.places(instance), {}, _shown_global, run)
    return aims, _in_short(sorted({name for name, value in found if value is _RAISED}))


def plain_set_up(function: Callable[..., object]) -> str:
    """Stands for a function and what it was given, alike in each process. It wakes no proxy."""
    found = []
    with suppress(Exception):  # a setting's own code may raise anything
        # Stored calls have a seal that was made without these.
        reached = (it for it in places_reached(function, None) if not THE_DATABASE.search(it[0]))
        named = (*_given(function, None).items(), *reached)
        settings = (it for it in named if _may_be_bound(it[0]) and _is_setting(*it, type(it[1])))
        found = sorted((name, without_password(str(value))) for name, value in settings)
    inner = function.func if type(function) is partial else function
    name = getattr(inner, "__qualname__", type(inner).__qualname__)
    line = inner.__code__.co_firstlineno if type(inner) is FunctionType and "<lambda>" in name else 0
    return _seal([name, line, found])[:16]


def are_interchangeable(one: Callable[..., object], other: Callable[..., object]) -> bool:
    """For two with the same `plain_set_up`: whether even their keys and clients are known to be equal."""
    with suppress(Exception):  # a value's own `__eq__` may raise anything
        if not isinstance(one, MethodType) or keeps_all_it_was_given(one.__self__):
            return _given(one, None) == _given(other, None)
    return one == other


def _places(
    title: str, found: Named, known: Mapping[str, object], show: Callable[[str, object], str], run: str
) -> Iterator[Touched]:
    places = [it for it in _identifying(found) if it[1] is not _RAISED]
    if new := [(name, it) for name, it in places if known.get(name) is not it]:
        shown = {f"{name}: {_lasting(show(_shown_as(name), it), run)}" for name, it in new}
        seal = _seal([(name, _lasting(without_password(str(it)), run)) for name, it in places])
        yield Touched(title, tuple(sorted(shown)), seal)


def _lasting(setting: str, run: str) -> str:
    """The next run has another worktree. Text that only holds its path, as flags may, stays whole."""
    worktree = worktree_around(setting, run)
    return in_any_run(setting, worktree) if worktree and os.path.isdir(worktree) else setting


def _shown_as(name: str) -> str:
    return "path" if name.endswith(("dbname", "file", "path")) else re.sub("uri$", "url", name)


def _in_short(names: list[str]) -> str:
    text = ", ".join(names).encode(errors="replace").decode()
    return text if len(text) <= _LONGEST_NAMES else f"{text[:_LONGEST_NAMES]}… ({_seal(names)[:12]})"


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
            given |= fixed_by(function)
            function = function.func
        elif not isinstance(function, MethodType) and hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        else:
            break
    instance = given.pop("self", instance)
    if isinstance(function, MethodType):
        instance = function.__self__
    elif isinstance(function, FunctionType):
        parameters = parameters_around(function)
        given |= {name: value for name, value in variables_of(function) if name in parameters}
    elif not isinstance(function, BuiltinFunctionType):
        instance = function
    if isinstance(instance, type):
        return given | {"class": instance.__name__}
    return given if instance is None else given | {"class": type(instance).__name__, **given_to(instance)}


def _identifying(given: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, object]]:
    """Names, ids and switches. Numbers and collections are often state, and secrets are renewed."""
    for name, value in given:
        kind = None if value is _RAISED else _kind(name, value)
        if (kind is None or _stands_for_nothing(name, value, kind)) and _may_be_bound(name):
            yield name, _RAISED
        if kind is None:
            continue
        if SETTINGS.search(name) and "." not in name and not issubclass(kind, str | PathLike):
            yield from _identifying(_inside(name, value, kind))
        elif _is_setting(name, value, kind) and _may_be_bound(name):
            yield name, value


def _inside(name: str, config: Any, kind: type) -> Iterator[tuple[str, object]]:
    """A config raises whatever its library likes, and the tool may never read that value."""
    try:
        inner = config if issubclass(kind, Mapping) else given_to(config)
        keys = list(inner)
    except Exception:
        yield name, _RAISED
        return
    for key in keys:
        try:
            yield f"{name}.{key}", inner[key]
        except Exception:
            yield f"{name}.{key}", _RAISED


def _kind(name: str, value: object) -> type | None:
    """Asking wakes a lazy proxy, so only what may be a setting is asked. None if that fails."""
    try:
        return value.__class__ if _may_be_asked(name) else type(value)
    except Exception:  # a proxy runs its owner's code, which may raise anything
        return None


def _stands_for_nothing(name: str, value: object, kind: type) -> bool:
    """Outside its context, a proxy like Flask's gives its own class, and is false."""
    is_bare_proxy = kind is type(value) and any("__class__" in vars(base) for base in kind.__mro__[:-1])
    try:
        return is_bare_proxy and _may_be_asked(name) and not value
    except Exception:
        return True


def _may_be_asked(name: str) -> bool:
    return bool(SETTINGS.search(name) or _NAMES_A_PLACE.search(name))


def _may_be_bound(name: str) -> bool:
    return not is_fleeting(name) and redact({name: "x"}) == {name: "x"}


def _is_setting(name: str, value: Any, kind: type) -> bool:
    if issubclass(kind, str):
        return len(value) <= _LONGEST_SETTING
    return issubclass(kind, bool | PathLike | Enum | UUID) or (
        issubclass(kind, int) and bool(_ID.search(name))
    )


def _shown(name: str, value: object) -> str:
    """Nobody meant a tool's settings to be shown. Those that name a place are, and of a URL its host."""
    if not isinstance(value, str):
        return str(value)
    text = value if issubclass(type(value), str) else str(value)  # a proxy only passes for text
    plain = _PLAIN_PLACE.fullmatch(text) if _NAMES_A_PLACE.search(name) else None
    return "".join(plain.groups("")) if plain else MARK


def _shown_global(name: str, value: object) -> str:
    """Not for other settings, whose lines are part of the aim by which stored requests are found."""
    database = _DATABASE_URL.match(value) if isinstance(value, str) else None
    if database:
        return "".join(database.groups(""))
    if isinstance(value, str) and _MAY_SIGN_IN.search(f"{name}={value}"):
        return MARK
    return _shown("path" if name.upper() in LIBRARY_VARIABLES else name, value)


def _seal(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
