"""Turns a Python call's arguments into the JSON that rules, cards and approvals see."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from enum import Enum
from hashlib import sha256
from io import BytesIO, IOBase, StringIO
from typing import Any

from nightlatch.approvals.binding import Touched
from nightlatch.guard.aims import hidden_in, set_up
from nightlatch.guard.contexts import own_part
from nightlatch.guard.objects import prints_whole
from nightlatch.guard.surroundings import Surroundings
from nightlatch.ledger.redaction import MARK, is_secret
from nightlatch.model.errors import NightlatchError

_MOST_NESTING = 50
_MOST_SHOWN_BYTES = 2**16
_RECEIVERS = ("self", "cls")
_SURELY_SECRET = re.compile(r"pass|pwd|secret|key|(?:access|api|auth|refresh|session)_?token", re.IGNORECASE)
"""Rules see what is masked here as masked too, and a printed `token` may be a coin that they ask about."""
_MIME_BOUNDARY = re.compile(r"={15}\d{19}==")
"""As Python draws it, at random for each message."""


def named_arguments(
    bound: inspect.BoundArguments, function: Callable[..., object], around: Surroundings, run: str
) -> tuple[dict[str, Any], tuple[Touched, ...], str]:
    """With defaults filled in, so that every spelling of one call is the same call.

    Also returns what an approval has to bind beyond that JSON, and the settings that could not be read.
    """
    bound.apply_defaults()
    named: dict[str, Any] = {}
    instance = None
    for position, (name, value) in enumerate(bound.arguments.items()):
        if bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            named = {**value, **named}
        elif position or name not in _RECEIVERS:
            named[name] = value
        else:
            instance = value
    args = {}
    aims, unread = set_up(function, instance, named, around, run)
    for name, value in named.items():
        abridged: list[object] = []
        args[name] = plain(value, abridged)
        aims += [hidden_in(name, abridged)] if abridged else []
    return args, tuple(aims), unread


def plain(value: object, abridged: list[object] | None = None, depth: int = 0) -> Any:
    """Adds to `abridged` the objects of which the JSON may not tell all."""
    abridged = [] if abridged is None else abridged
    if depth > _MOST_NESTING:
        raise NightlatchError(
            f"An argument is nested more than {_MOST_NESTING} levels deep, or contains itself."
        )
    match value:
        case Enum():
            return plain(value.value, abridged, depth)
        case None | bool() | int() | float() | str():
            return value
        case Decimal():
            return _number(value)
        case Mapping():
            fields = {str(name): plain(item, abridged, depth + 1) for name, item in value.items()}
            abridged += [value] if len(fields) < len(value) else []  # 1 and "1" are one key in JSON
            return fields
        case tuple() if masked := _without_secrets(value):
            abridged.append(value)
            return plain(masked, abridged, depth)
        case list() | tuple():
            return [plain(item, abridged, depth + 1) for item in value]
        case set() | frozenset():
            return sorted((plain(item, abridged, depth + 1) for item in value), key=repr)
        case IOBase() | Iterator():
            return _stream(value)
    return _object(value, abridged, depth)


def _stream(value: object) -> str:
    if isinstance(value, BytesIO) and len(content := value.getvalue()) > _MOST_SHOWN_BYTES:
        return f"{len(content):,} bytes, with the SHA-256 {sha256(content).hexdigest()}"
    if isinstance(value, BytesIO | StringIO):
        return str(value.getvalue())
    if isinstance(value, IOBase):
        raise NightlatchError("An open file cannot be judged without using it up. Pass a path or bytes.")
    raise NightlatchError("An iterator cannot be judged without using it up. Pass a list.")


def _without_secrets(value: tuple[object, ...]) -> list[object]:
    """Empty if it has none. As JSON, a named tuple loses the names by which the ledger knows a secret."""
    fields = dict(zip(getattr(value, "_fields", ()), value, strict=False))
    secrets = {name for name, item in fields.items() if isinstance(item, str) and is_secret(name, item)}
    if not secrets:
        return []

    def masking(names: set[str]) -> list[object]:
        return [MARK if name in names else item for name, item in fields.items()]

    if repr(tuple.__new__(type(value), masking(secrets))) != repr(value):
        secrets = set(filter(_SURELY_SECRET.search, secrets))
    return masking(secrets) if secrets else []


def _number(value: Decimal) -> float | str:
    """A number, so that rules can compare it, unless a float would not hold it."""
    return float(value) if value.is_finite() and Decimal(repr(float(value))) == value else str(value)


def _object(value: object, abridged: list[object], depth: int) -> Any:
    if part := own_part(value):
        return plain(part, abridged, depth)
    if dataclasses.is_dataclass(value):
        return plain(
            {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, abridged, depth
        )
    if dump := getattr(value, "model_dump", None):
        return plain(dump(), abridged, depth)
    if type(value).__module__.startswith("email."):
        return _MIME_BOUNDARY.sub("=" * 17, str(value))
    if not prints_whole(value):
        abridged.append(value)
    if type(value).__str__ is not object.__str__ or " at 0x" not in repr(value):
        return str(value)
    # An address would differ in the process that makes the approved call.
    state = {name: item for name, item in getattr(value, "__dict__", {}).items() if not name.startswith("_")}
    return plain(state, abridged, depth) if state else f"<{type(value).__name__}>"
