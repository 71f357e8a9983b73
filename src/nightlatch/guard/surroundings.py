"""The settings that a tool's code reads from its modules or the environment, if they say where it acts."""

import os
import re
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from functools import partial, reduce
from hashlib import sha256
from itertools import chain
from types import FunctionType, MethodType, ModuleType
from typing import Any

from nightlatch.guard.bytecode import SPREAD, Trail
from nightlatch.guard.own_code import ABSENT, OwnCode, Scope, part_of
from nightlatch.guard.places import CACHED, URL_CLASS, Named, fields_of, names_settings, says_where, spelt
from nightlatch.policy.settings import without_password

Found = Iterator[tuple[Trail, object]]
"""By module, and the way from there."""
Source = Callable[[], Found]

_ADDRESSES = ("base_url", "_base_url", "url")
_DATABASE = re.compile(
    r"(?:^|(?<!cache)(?<!scratch)_)(?:database|db|sqlite)_?(?:file|name|path)$", re.IGNORECASE
)
_AS_A_WHOLE = (SPREAD, "_asdict", "copy", "dict", "get", "model_dump", "to_dict")
_FUNCTIONS = (FunctionType, CACHED)
_LIBPQ = ("PGDATABASE", "PGHOST", "PGPORT", "PGSERVICE")
_AWS = ("AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL", "AWS_PROFILE", "AWS_REGION")
_READ_BY_LIBRARY = {
    **dict.fromkeys(("asyncpg", "psycopg", "psycopg2", "psycopg_pool"), _LIBPQ),
    **dict.fromkeys(("aioboto3", "boto3", "botocore"), _AWS),
    "docker": ("DOCKER_HOST",),
    "kubernetes": ("KUBECONFIG",),
}
"""The variables that point a library at a place, though the program never names them."""
LIBRARY_VARIABLES = frozenset(chain(*_READ_BY_LIBRARY.values()))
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
    said = {name for uses in code.uses for name in uses.names | uses.texts}
    ways = ((scope, it) for scope, trail in code.trails for it in (trail, *_into_config(scope, trail, said)))
    trails = {(id(scope), trail): partial(_along, scope, trail) for scope, trail in ways}
    variables = (partial(_variable, name) for name in set(_variables(code)))
    for source in (*trails.values(), *variables):
        if any(sets.isdisjoint(path[1:]) and _spelt(path, value) for path, value in source()):
            yield source


def _variables(code: OwnCode) -> Iterator[str]:
    libraries = {_library_of(scope.get(trail[0])) for scope, trail in code.trails}
    makers = {it[0] for scope, it in code.trails if issubclass(type(scope.get(it[0])), _FUNCTIONS)}
    for uses in code.uses:
        yield from filter(str.isupper, uses.texts)
        if any(it[-1] in makers and names_settings(it[-1]) for it in uses.trails):  # `s = get_settings()`
            yield from map(str.upper, uses.names)
        libraries.update(name.partition(".")[0] for name in uses.imports)
    yield from chain(*(_READ_BY_LIBRARY.get(library, ()) for library in libraries))


def _library_of(value: Any) -> str:
    value = value.__func__ if type(value) is MethodType else value
    kind = type(value)
    is_code = kind is FunctionType or issubclass(kind, type)
    name = vars(value).get("__name__") if kind is ModuleType else (value if is_code else kind).__module__
    return str(name).partition(".")[0]


def _into_config(scope: Scope, trail: Trail, said: Set[str]) -> list[Trail]:
    """Trails to all of a config that is spread, and to what the code names of one that is passed or kept."""
    is_spread = trail[-1] == SPREAD
    trail = tuple(key for key in trail if key not in _AS_A_WHOLE)
    if not any(map(names_settings, trail)):
        return []
    config = reduce(part_of, trail[1:], scope.get(trail[0]))
    with suppress(Exception):  # its keys may be anything
        keys = (str(key) for key, _ in fields_of(config))
        return [(*trail, key) for key in keys if _is_place(key) and (is_spread or key in said)]
    return []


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
    if (_is_place(name) or name in LIBRARY_VARIABLES) and name in os.environ:
        yield ("", name), os.environ[name]


def _is_place(name: str) -> bool:
    return says_where(name) or bool(_DATABASE.search(name))


def _address_of(client: object) -> Named:
    """Of an engine or an HTTP client. A plain `url` or `host` may move, as a browser's does."""
    for key in _ADDRESSES if type(client).__module__ != "builtins" else ():
        address = part_of(client, key)
        if URL_CLASS.search(type(address).__name__) or (type(address) is str and key != "url"):
            yield key, address


def _spelt(path: Trail, value: Any) -> list[tuple[str, object]]:
    """Without secrets, which are renewed and must not void an approval. Nothing for one that is not set."""
    name = ".".join(path[1:]).lower()
    with suppress(Exception):  # a URL's own `__str__` may raise anything
        if hasattr(type(value), "get_secret_value"):  # a card masks a digest, as it does any key
            place = _SECRETS.sub(r"\1", without_password(value.get_secret_value()))
            value = sha256(place.encode()).hexdigest()
        named = [] if _NAMES_A_SECRET.search(name) else spelt(name, value)
        return [(name, _SECRETS.sub(r"\1", it) if isinstance(it, str) else it) for _, it in named if it != ""]
    return []
