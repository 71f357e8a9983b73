"""Reading a hook's JSON, where a missing field or a wrong type is an error that names it."""

import json
import os
from collections.abc import Mapping
from typing import Any, NoReturn

from nightlatch.hosts.client import MAX_EVENT_BYTES
from nightlatch.hosts.host import JsonObject
from nightlatch.model.errors import NightlatchError

MAX_DEPTH = 100


def parse_object(data: bytes, what: str) -> JsonObject:
    if len(data) > MAX_EVENT_BYTES:
        raise NightlatchError(f"{what} is larger than {MAX_EVENT_BYTES >> 20} MiB")
    if not data.strip():
        raise NightlatchError(f"{what} is empty")
    try:
        parsed = json.loads(data, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise NightlatchError(f"{what} is not valid JSON: {error}") from None
    if not isinstance(parsed, dict):
        raise NightlatchError(f"{what} is not a JSON object")
    if _is_too_deep(parsed):
        raise NightlatchError(f"{what} is nested more than {MAX_DEPTH} deep")
    return parsed


def text(fields: Mapping[str, Any], name: str) -> str:
    value = optional_text(fields, name)
    if not value:
        raise NightlatchError(f"the field {name!r} is missing or empty")
    return value


def optional_text(fields: Mapping[str, Any], name: str) -> str:
    value = fields.get(name)
    if not isinstance(value, str | None):
        raise NightlatchError(f"the field {name!r} must be text")
    return value or ""


def folder(fields: Mapping[str, Any], name: str) -> str:
    value = text(fields, name)
    if not os.path.isabs(value):
        raise NightlatchError(f"the field {name!r} must be an absolute path")
    return value


def texts(fields: Mapping[str, Any], name: str) -> list[str]:
    values = fields.get(name)
    if not (isinstance(values, list) and values and all(isinstance(value, str) for value in values)):
        raise NightlatchError(f"the field {name!r} must be a list of texts")
    return values


def flag(fields: Mapping[str, Any], name: str) -> bool:
    value = fields.get(name)
    if not isinstance(value, bool | None):
        raise NightlatchError(f"the field {name!r} must be true or false")
    return bool(value)


def section(fields: Mapping[str, Any], name: str) -> JsonObject:
    value = fields.get(name)
    if not isinstance(value, dict):
        raise NightlatchError(f"the field {name!r} is missing or is not an object")
    return value


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _is_too_deep(parsed: JsonObject) -> bool:
    level: list[Any] = [parsed]
    for _ in range(MAX_DEPTH):
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        level = [child for child in children if isinstance(child, dict | list)]
        if not level:
            return False
    return True
