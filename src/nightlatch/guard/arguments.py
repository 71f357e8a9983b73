"""Turns a Python call's arguments into the JSON that rules, cards and approvals see."""

import dataclasses
import inspect
from collections.abc import Iterator, Mapping
from decimal import Decimal
from enum import Enum
from typing import Any

from nightlatch.model.errors import NightlatchError

_MOST_NESTING = 50
_RECEIVERS = ("self", "cls")


def named_arguments(bound: inspect.BoundArguments) -> dict[str, Any]:
    """With defaults filled in, so that every spelling of one call is the same call."""
    bound.apply_defaults()
    named: dict[str, Any] = {}
    for position, (name, value) in enumerate(bound.arguments.items()):
        if bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            named = {**value, **named}
        elif position or name not in _RECEIVERS:
            named[name] = value
    return {name: plain(value) for name, value in named.items()}


def plain(value: object, depth: int = 0) -> Any:
    if depth > _MOST_NESTING:
        raise NightlatchError(
            f"An argument is nested more than {_MOST_NESTING} levels deep, or contains itself."
        )
    match value:
        case Enum():
            return plain(value.value, depth)
        case None | bool() | int() | float() | str():
            return value
        case Decimal():
            return _number(value)
        case Mapping():
            return {str(name): plain(item, depth + 1) for name, item in value.items()}
        case list() | tuple():
            return [plain(item, depth + 1) for item in value]
        case set() | frozenset():
            return sorted((plain(item, depth + 1) for item in value), key=repr)
        case Iterator():
            raise NightlatchError("An iterator cannot be judged without using it up. Pass a list.")
    return _object(value, depth)


def _number(value: Decimal) -> float | str:
    """A number, so that rules can compare it, unless a float would not hold it."""
    return float(value) if value.is_finite() and Decimal(repr(float(value))) == value else str(value)


def _object(value: object, depth: int) -> Any:
    if dataclasses.is_dataclass(value):
        return plain({field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, depth)
    if dump := getattr(value, "model_dump", None):
        return plain(dump(), depth)
    if type(value).__str__ is not object.__str__ or " at 0x" not in repr(value):
        return str(value)
    # An address would differ in the process that makes the approved call.
    state = {name: item for name, item in getattr(value, "__dict__", {}).items() if not name.startswith("_")}
    return plain(state, depth) if state else f"<{type(value).__name__}>"
