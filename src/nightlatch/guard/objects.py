"""What a Python object holds beyond the text that it prints."""

import re
import sys
from collections.abc import Mapping, Set
from contextlib import suppress
from functools import lru_cache, partial
from hashlib import sha256
from inspect import signature
from os import PathLike
from types import MemberDescriptorType, ModuleType

Seen = dict[int, object]
"""By id. Each is kept, or its id could be given to another."""

PLAIN = frozenset({str, int, float, bool, type(None)})
_MOST_HOPS = 8
_ANY_KEYWORD = "**"
_FLEETING = re.compile(
    r"(?:^|[_.])(?:correlation|last|request|(?<!dry_)run|session|task|temp|tmp|trace)(?:_|$)"
)


def state_of(value: object, seen: Seen, hops: int = 0) -> object:
    """The same for an equal object in another process, so it leaves out private caches and addresses."""
    if type(value) in PLAIN:
        return value
    if hops > _MOST_HOPS or is_code(value):
        return type(value).__name__
    inner = partial(state_of, seen=seen, hops=hops + 1)
    if (revealed := _revealed(value)) is not None:
        return sha256(ascii(inner(revealed)).encode()).hexdigest()
    if isinstance(value, Mapping):
        return sorted(([str(key), inner(item)] for key, item in value.items()), key=repr)
    if isinstance(value, bytes | bytearray):
        return sha256(value).hexdigest()
    if isinstance(value, list | tuple) and PLAIN.issuperset(map(type, value)):
        return value
    if isinstance(value, list | tuple | Set):
        return sorted(map(inner, value), key=repr) if isinstance(value, Set) else list(map(inner, value))
    if prints_whole(value) or not (given := given_to(value) or public_attributes(value)):
        return type(value).__name__ if " at 0x" in str(value) else str(value)
    if id(value) in seen:
        return type(value).__name__
    seen[id(value)] = value
    return {name: inner(given[name]) for name in sorted(given)}


def prints_whole(value: object) -> bool:
    """The standard library's dates, paths and the like do, and their attributes are caches."""
    return isinstance(value, PathLike) or type(value).__module__.partition(".")[0] in sys.stdlib_module_names


def given_to(value: object) -> dict[str, object]:
    """The attributes that are named after a parameter of its constructor."""
    kind: type = type(value)
    return {name.lstrip("_"): item for name, item in attributes(value).items() if _is_given(kind, name)}


def keeps_all_it_was_given(value: object) -> bool:
    """Not if its constructor used an argument up, as in `self.client = Client(api_key)`."""
    kind: type = type(value)
    kept = [f"_{name}_" for name in given_to(value)]
    return all(any(f"_{name}_" in it for it in kept) for name in _parameters(kind) - {_ANY_KEYWORD})


def is_fleeting(name: str) -> bool:
    """Even when it is handed in, such a value is new each time that the program starts."""
    return bool(_FLEETING.search(name))


@lru_cache(maxsize=4096)
def _is_given(kind: type, attribute: str) -> bool:
    parameters, padded = _parameters(kind), f"_{attribute}_"
    takes_any = parameters == {_ANY_KEYWORD} and not attribute.startswith("_")
    return not is_fleeting(attribute) and (takes_any or any(f"_{name}_" in padded for name in parameters))


@lru_cache(maxsize=256)
def _parameters(kind: type) -> frozenset[str]:
    """Of its constructor and those of its bases, less those whose default is made anew each time."""
    names: set[str] = set()
    for base in kind.__mro__:
        with suppress(TypeError, ValueError):  # a built-in class may have no signature
            names.update(
                _ANY_KEYWORD if it.kind is it.VAR_KEYWORD else it.name
                for it in signature(base).parameters.values()
                if it.kind is not it.VAR_POSITIONAL and repr(it.default) != "<factory>"
            )
    return frozenset(names)


def public_attributes(value: object) -> dict[str, object]:
    """With those that a property of the same name stands in front of. No property is run."""
    return {
        name.lstrip("_"): item
        for name, item in attributes(value).items()
        if not name.startswith("_") or isinstance(getattr(type(value), name.lstrip("_"), None), property)
    }


def attributes(value: object) -> dict[str, object]:
    kind: type = type(value)
    found = dict(getattr(value, "__dict__", {}))
    for slot in _slots(kind):
        with suppress(AttributeError):  # a slot may be empty
            found[slot.__name__] = slot.__get__(value)
    return found


@lru_cache(maxsize=256)
def _slots(kind: type) -> list[MemberDescriptorType]:
    members = (member for base in kind.__mro__ if "__slots__" in vars(base) for member in vars(base).values())
    return [member for member in members if isinstance(member, MemberDescriptorType)]


def _revealed(value: object) -> object:
    """What is in a secret, an array or a table, which print only part of themselves."""
    ways = ("tolist", "to_dict") if hasattr(type(value), "shape") else ("get_secret_value",)
    return next((getattr(value, name)() for name in ways if hasattr(type(value), name)), None)


def is_code(value: object) -> bool:
    return isinstance(value, type | ModuleType) or hasattr(type(value), "__get__")
