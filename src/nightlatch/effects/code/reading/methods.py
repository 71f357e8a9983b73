"""The methods of text, lists and mappings that lead to a path or a command, under each language's names."""

import os
import re
from collections.abc import Mapping, Sequence

from nightlatch.effects.code.reading.values import (
    ANYTHING,
    MAX_ITEMS,
    Items,
    PathText,
    Scope,
    Value,
    capped,
    either,
    elements,
    is_unset,
    joined,
    text_of,
)
from nightlatch.effects.inspection import UNKNOWN

_FIELD = re.compile(r"\{\{|\}\}|\{(\w*)[^{}]{0,40}\}")
_PERCENT = re.compile(r"%%|%(?:\((\w+)\))?[-\d.]{0,9}[a-z]")
_SAME_TEXT = frozenset({"encode", "decode", "toString", "to_s", "freeze", "dup", "to_path"})
_SAME_ITEMS = frozenset(
    {"copy", "sort", "reverse", "to_a", "flatten", "flat", "uniq", "compact", "slice", "freeze"}
)
_MAX_REPLACEMENTS = 100


def text_method(text: str, name: str, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    words = [text_of(argument) for argument in args]
    match name, words:
        case "format", _:
            return fill(_FIELD, text, args, keywords)
        case "join", [_]:
            return joined(elements(args[0]), text)
        case "split" | "splitlines", [] | [_]:
            separator = "\n" if name == "splitlines" else "".join(words) or None
            return Items(list(text.split(separator, MAX_ITEMS)))
        case "replace" | "replaceAll" | "sub" | "gsub", [old, new] if UNKNOWN not in old:
            return capped(text.replace(old, new, _MAX_REPLACEMENTS))
        case "strip" | "trim" | "chomp" | "rstrip" | "lstrip", [] | [_]:
            strip = {"rstrip": text.rstrip, "lstrip": text.lstrip}.get(name, text.strip)
            return strip(*words)
        case "lower" | "toLowerCase" | "downcase" | "upper" | "toUpperCase" | "upcase", []:
            return text.upper() if "up" in name.lower() else text.lower()
    return text if name in _SAME_TEXT else ANYTHING


def percent(template: str, values: Value) -> str:
    named = values.names if isinstance(values, Scope) else {}
    return fill(_PERCENT, template, values.values if isinstance(values, Items) else [values], named)


def fill(field: re.Pattern[str], template: str, args: Sequence[Value], named: Mapping[str, Value]) -> str:
    known = {**{str(index): argument for index, argument in enumerate(args)}, **named}
    following = iter(args)

    def value(match: re.Match[str]) -> str:
        if match[0] in ("{{", "}}", "%%"):
            return match[0][0]
        return text_of(known.get(match[1]) if match[1] else next(following, None))

    return capped(field.sub(value, template, count=_MAX_REPLACEMENTS))


def items_method(items: Items, name: str, args: Sequence[Value]) -> Value:
    match name, args:
        case "append" | "push" | "add", _:
            extend(items, args)
        case "extend" | "concat" | "update", [more]:
            extend(items, elements(more))
        case "insert", [int(index), item]:
            items.values.insert(min(index, MAX_ITEMS), item)
        case "shift", []:
            return items.values.pop(0) if items.values else None
        case "pop" | "first" | "last" | "at", _:
            return either(items.values)
        case "join", _:
            return joined(items.values, text_of(args[0]) if args else "")
        case "slice", [int(start)]:
            return Items(items.values[start:])
        case _ if name not in _SAME_ITEMS:
            return ANYTHING
    return items


def extend(items: Items, more: Sequence[Value]) -> Items:
    """A list can double at each step, so past a limit its further items are unknown."""
    items.values += more
    if len(items.values) > MAX_ITEMS:
        items.values[MAX_ITEMS:] = [ANYTHING]
    return items


def mapping_method(mapping: Scope, name: str, args: Sequence[Value]) -> Value:
    match name, args:
        case "get" | "fetch" | "pop" | "setdefault", [key, *default]:
            found = lookup(mapping, key)
            return (
                default[0] if default and is_unset(found) else either([found, *default[found != ANYTHING :]])
            )
        case "items" | "entries", [] if mapping.names:
            return Items([Items([key, value]) for key, value in mapping.names.items()])
        case "values", [] if mapping.names:
            return Items(list(mapping.names.values()))
        case "keys" | "copy", []:
            return Scope(dict(mapping.names), otherwise=mapping.otherwise)
        case "update", [Scope() as more]:
            mapping.names.update(more.names)
    return ANYTHING


def lookup(mapping: Scope, key: Value) -> Value:
    name = text_of(key)
    if UNKNOWN in name:
        return either([*mapping.names.values(), ANYTHING])
    return mapping.names.get(name, mapping.otherwise)


def path_attribute(path: str, name: str) -> Value:
    """None for a name that is a method."""
    trimmed = path.rstrip("/") or path
    match name:
        case "parent":
            return PathText(parent(trimmed))
        case "parents":
            return Items([PathText(trimmed := parent(trimmed)) for _ in range(min(path.count("/") + 1, 30))])
        case "name" if not isinstance(path, PathText):  # of a temporary folder, or of an entry in a listing
            return path
        case "name":
            return os.path.basename(trimmed)
        case "stem" | "suffix":
            return os.path.splitext(os.path.basename(trimmed))[name == "suffix"]
        case "path":
            return str(path)
    return None


def parent(path: str) -> str:
    folder, name = os.path.split(path)
    return UNKNOWN if name.startswith(UNKNOWN) and not folder else folder or "."
