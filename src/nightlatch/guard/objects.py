"""What a Python object holds beyond the text that it prints."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from enum import Enum
from functools import partial
from hashlib import sha256
from inspect import unwrap
from os import PathLike
from types import BuiltinFunctionType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from uuid import UUID

from nightlatch.ledger.redaction import redact
from nightlatch.model.calls import UNPRINTED
from nightlatch.policy.provenance import UNREAD

Seen = dict[int, object]
"""By id. Each is kept, or its id could be given to another."""

_PLAIN = frozenset({str, int, float, bool, type(None)})
_CONTAINERS = frozenset({list, tuple, set, frozenset, dict})
_MOST_HOPS = 8
_ID = re.compile(r"(?:^|_)(?:id|port)$|^argument ")
_FLEETING = re.compile(r"^_|(?:^|_)(?:session|run|request|trace|last|tmp|temp)(?:_|$)")


def state_of(value: object, seen: Seen, hops: int = 0) -> object:
    """The same for an equal object in another process, so it leaves out private caches and addresses."""
    if type(value) in _PLAIN:
        return value
    if hops > _MOST_HOPS or _is_code(value):
        return type(value).__name__
    inner = partial(state_of, seen=seen, hops=hops + 1)
    if (revealed := _revealed(value)) is not None:
        return sha256(ascii(inner(revealed)).encode()).hexdigest()
    if isinstance(value, Mapping):
        return sorted(([str(key), inner(item)] for key, item in value.items()), key=repr)
    if isinstance(value, list | tuple | Set):
        return sorted(map(inner, value), key=repr) if isinstance(value, Set) else list(map(inner, value))
    if prints_whole(value) or not (public := _public_attributes(value)):
        return type(value).__name__ if " at 0x" in str(value) else str(value)
    if id(value) in seen:
        return type(value).__name__
    seen[id(value)] = value
    return {name: inner(public[name]) for name in sorted(public)}


def prints_whole(value: object) -> bool:
    """The standard library's dates, paths and the like do, and their attributes are caches."""
    return isinstance(value, PathLike) or type(value).__module__.partition(".")[0] in sys.stdlib_module_names


def aims_of(function: Callable[..., object], instance: object) -> dict[str, str]:
    """The names and ids that tell this tool from another with its code: its instance's, or its closure's.

    A counter or a session's id would never match twice, so no approval could be used.
    """
    held: dict[str, object] = {}
    function = unwrap(function)
    while isinstance(function, partial):
        held |= {f"argument {len(held) + place}": value for place, value in enumerate(function.args, 1)}
        function = function.func
    if isinstance(function, MethodType):
        instance = function.__self__
    elif isinstance(function, FunctionType):
        held |= _closure(function)
    elif not isinstance(function, BuiltinFunctionType):
        instance = function
    if isinstance(instance, type):
        held["class"] = instance.__name__
    elif instance is not None:
        held |= {"class": type(instance).__name__, **_public_attributes(instance)}
    found = {
        name: str(value)
        for name, value in sorted(held.items())
        if isinstance(value, str | PathLike | Enum | UUID) or (isinstance(value, int) and _ID.search(name))
        if not _FLEETING.search(name)
    }
    return dict(redact(found)) if found else {}


def _closure(function: FunctionType) -> dict[str, object]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable may have no value yet
            found[name] = cell.cell_contents
    return found


def text_of(result: object) -> str:
    """All the text that an agent may get from a tool's result."""
    try:
        rest = "\n".join(_unprinted(result, {}, 0))
    except Exception:  # the result's own code may raise anything
        rest = UNREAD
    return f"{result!s}{UNPRINTED}{rest}" if rest else str(result)


def _unprinted(value: object, seen: Seen, hops: int) -> Iterator[str]:
    if type(value) in _PLAIN or isinstance(value, str | bytes | bytearray):
        if hops:
            yield value.decode(errors="replace") if isinstance(value, bytes | bytearray) else str(value)
        return
    if id(value) in seen or hops > _MOST_HOPS or _is_code(value):
        return
    seen[id(value)] = value
    if isinstance(value, Iterator):
        yield from () if hops else (UNREAD,)
        return
    for part in _parts(value):
        yield from _unprinted(part, seen, hops + (type(value) not in _CONTAINERS))


def _parts(value: object) -> list[object]:
    if isinstance(value, Mapping):
        return [*value.keys(), *value.values()]
    if isinstance(value, Sequence | Set) and not isinstance(value, range):
        return list(value)
    if (revealed := _revealed(value)) is not None:
        return [revealed]
    texts = (item for item in _attributes(value).values() if isinstance(item, str | bytes))
    return [str(value), *texts, *_public_attributes(value).values()]


def _public_attributes(value: object) -> dict[str, object]:
    """With those that a property of the same name stands in front of. No property is run."""
    return {
        name.lstrip("_"): item
        for name, item in _attributes(value).items()
        if not name.startswith("_") or isinstance(getattr(type(value), name.lstrip("_"), None), property)
    }


def _attributes(value: object) -> dict[str, object]:
    found = dict(getattr(value, "__dict__", {}))
    for kind in type(value).__mro__:
        for name, slot in vars(kind).items() if "__slots__" in vars(kind) else ():
            if isinstance(slot, MemberDescriptorType):
                with suppress(AttributeError):  # a slot may be empty
                    found[name] = slot.__get__(value)
    return found


def _revealed(value: object) -> object:
    """What is in a secret, an array or a table, which print only part of themselves."""
    ways = ("tolist", "to_dict") if hasattr(type(value), "shape") else ("get_secret_value",)
    return next((getattr(value, name)() for name in ways if hasattr(type(value), name)), None)


def _is_code(value: object) -> bool:
    return isinstance(value, type | ModuleType) or hasattr(type(value), "__get__")
