"""Reads ordinary YAML straight from the C parser's events, so that a thousand cases load quickly."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.nodes import ScalarNode

from nightlatch.policy.yaml_files import MAX_DEPTH

_TEXT = "tag:yaml.org,2002:str"
_ENDS = (events.MappingEndEvent, events.SequenceEndEvent)


class Unusual(ValueError):
    """Aliases, tags, directives, deep nesting or a duplicate key, which are for the careful reader."""


def load(text: str) -> object:
    parser = _yaml().Parser(text)
    next_event = parser.get_event
    _, start = next_event(), next_event()
    if not isinstance(start, events.DocumentStartEvent) or start.version:
        raise Unusual
    value = _collection(next_event(), next_event, 0)
    _, end = next_event(), next_event()
    if not isinstance(end, events.StreamEndEvent):
        raise Unusual
    return value


@cache
def _yaml() -> YAML:
    return YAML(typ="safe")


def _collection(event: Any, next_event: Callable[[], Any], depth: int) -> object:
    if depth >= MAX_DEPTH or event.anchor or event.ctag or isinstance(event, events.ScalarEvent):
        raise Unusual
    items = []
    while (kind := type(inner := next_event())) not in _ENDS:
        if kind is events.ScalarEvent and not (inner.anchor or inner.ctag):
            items.append(inner.value if inner.style else _unquoted(inner.value))
        else:
            items.append(_collection(inner, next_event, depth + 1))
    if isinstance(event, events.SequenceStartEvent):
        return items
    mapping = {key: value for key, value in zip(items[::2], items[1::2], strict=True) if type(key) is str}
    if 2 * len(mapping) != len(items):
        raise Unusual
    return mapping


@lru_cache(maxsize=4096)
def _unquoted(word: str) -> object:
    if str(_yaml().resolver.resolve(ScalarNode, word, (True, False))) == _TEXT:
        return word
    return int(word) if word.isdecimal() else YAML(typ="safe", pure=True).load(word)
