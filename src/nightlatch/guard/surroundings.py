"""The settings that a tool's code reads from its modules or the environment, if they say where it acts."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from nightlatch.guard.bytecode import Trail
from nightlatch.guard.own_code import ABSENT, OwnCode, Scope, part_of
from nightlatch.guard.places import URL_CLASS, Named, names_settings, says_where, spelt

Found = Iterator[tuple[Trail, object]]
"""By module, and the way from there."""
Source = Callable[[], Found]

_ADDRESSES = ("base_url", "_base_url", "url")
_DATABASE_FILE = re.compile(
    r"(?:^|(?<!cache)(?<!scratch)_)(?:database|db|sqlite)_?(?:file|path)$", re.IGNORECASE
)
_NAMES_A_SECRET = re.compile(r"api_?key|credential|passw|secret|token")
_SECRETS = re.compile(r"^(https?://[^?]*)\?.*|\b(?:password|pwd) ?=[^\s;&]*", re.IGNORECASE)


class Surroundings:
    """A tool's first call settles which settings count, and each call reads their values.

    So a large program is walked once, and what a tool loads as it runs voids no approval of its next call.
    """

    def __init__(self, tool: object) -> None:
        self._tool = tool
        self._sources: dict[int, list[Source]] = {}

    def places(self, instance: object) -> Named:
        if (kind := id(type(instance))) not in self._sources:
            self._sources[kind] = list(_sources(OwnCode(self._tool, instance)))
        found = dict(it for source in self._sources[kind] for it in source())
        return (it for path in sorted(found) for it in _spelt(path, found[path]))


def _sources(code: OwnCode) -> Iterator[Source]:
    """What the code itself sets, such as an account that it looks up once, is state and no setting."""
    sets = {name for uses in code.uses for name in uses.sets}
    trails = {(id(scope), trail): partial(_along, scope, trail) for scope, trail in code.trails}
    variables = {text for uses in code.uses for text in uses.texts if text.isupper()}
    for source in (*trails.values(), *(partial(_variable, name) for name in variables)):
        if any(sets.isdisjoint(path[1:]) and _spelt(path, value) for path, value in source()):
            yield source


def _along(scope: Scope, trail: Trail) -> Found:
    path: Trail = (str(scope.get("__name__")), trail[0])
    value, keys = scope.get(trail[0]), [key for key in trail[1:] if key != "get"]
    if _is_place(trail[0]):
        yield path, value
    yield from (((*path, key.lstrip("_")), address) for key, address in _address_of(value))
    for key in keys if any(map(names_settings, trail)) else ():
        path, value = (*path, key), part_of(value, key)
        if _is_place(key):  # one behind a call or a proxy most likely came from the environment
            yield from _variable(key.upper()) if value is ABSENT else [(path, value)]


def _variable(name: str) -> Found:
    if _is_place(name) and name in os.environ:
        yield ("", name), os.environ[name]


def _is_place(name: str) -> bool:
    return says_where(name) or bool(_DATABASE_FILE.search(name))


def _address_of(client: object) -> Named:
    """Of an engine or an HTTP client. A plain `url` or `host` may move, as a browser's does."""
    for key in _ADDRESSES if type(client).__module__ != "builtins" else ():
        address = part_of(client, key)
        if URL_CLASS.search(type(address).__name__) or (type(address) is str and key != "url"):
            yield key, address


def _spelt(path: Trail, value: object) -> list[tuple[str, object]]:
    """Without secrets, which are renewed and must not void an approval. Nothing for one that is not set."""
    name = ".".join(path[1:]).lower()
    with suppress(Exception):  # a URL's own `__str__` may raise anything
        named = [] if _NAMES_A_SECRET.search(name) else spelt(name, value)
        return [(name, _SECRETS.sub(r"\1", it) if isinstance(it, str) else it) for _, it in named if it != ""]
    return []
