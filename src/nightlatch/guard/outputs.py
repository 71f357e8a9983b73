"""All the text that an agent may get from a Python tool's result."""

from collections import UserString, deque
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping, Sequence, Set, Sized, ValuesView
from contextlib import suppress
from enum import Enum
from io import IOBase
from types import FunctionType
from typing import Any, NamedTuple

from nightlatch.guard.objects import PLAIN, Seen, attributes, is_code, public_attributes
from nightlatch.guard.progress import hidden_state
from nightlatch.model.calls import STATE, UNPRINTED
from nightlatch.policy.provenance import UNREAD

_MOST_HOPS = 100
_BUILT_IN = frozenset({list, tuple, set, frozenset, dict})
_COLLECTIONS = (Mapping, Sequence, Set, ValuesView)
_WAYS_INTO_A_TABLE = ("to_csv", "tolist", "to_list", "to_dict")
_ITERATE_OVER_NOTHING_NEW = ("pydantic", "ipaddress")
_WAYS_TO_ITERATE = frozenset({"iter", "__iter__", "items", "keys", "values"})


class Carrier:
    """One of our own wrappers round a tool's result."""

    result: object


class _Part(NamedTuple):
    value: object
    hops: int = 0
    """How many objects have led here."""
    is_printed: bool = False
    owner: type | None = None
    """Of the object in whose attributes it lies."""


def text_of(result: object) -> str:
    printed = state = ""
    try:
        printed = str(result)
        rest = "\n".join(_unprinted(result))
    except Exception:  # the result's own code may raise anything
        rest = UNREAD
    with suppress(Exception):
        state = hidden_state(result.result if isinstance(result, Carrier) else result, printed)
    rest += f"{STATE}{state}" if state else ""
    return f"{printed}{UNPRINTED}{rest}" if rest else printed


def _unprinted(result: object) -> Iterator[str]:
    """Nearest first, since a document's nodes also link to each other in one long chain."""
    waiting = deque([_Part(result, is_printed=type(result) in PLAIN | _BUILT_IN)])
    seen: Seen = {}
    while waiting:
        part = waiting.popleft()
        value = part.value
        if type(value) in PLAIN or isinstance(value, str | UserString):
            yield from () if part.is_printed else (str(value),)
        elif isinstance(value, bytes | bytearray | memoryview):
            yield bytes(value).replace(b"\0", b"").decode(errors="replace")  # so addresses in UTF-16 show
        elif id(value) not in seen and not is_code(value):
            seen[id(value)] = value
            waiting += _parts(part) if part.hops <= _MOST_HOPS else [_Part(UNREAD)]


def _parts(part: _Part) -> Iterator[_Part]:
    value, hops, is_printed, owner = part
    if type(value) in _BUILT_IN:
        items = [item for item in _items(value) if not (is_printed and type(item) in PLAIN)]
        yield from (_Part(item, hops, is_printed, owner) for item in items)
    elif (whole := _whole(value)) is not None:
        yield _Part(whole, hops + 1, owner=owner)
    elif _cannot_be_read(value):
        yield from () if owner and _is_stream(value) else (_Part(UNREAD),)
    else:
        if type(value) is not owner:  # each node of a tree would print all those below it again
            yield _Part(str(value))
        yield from (_Part(item, hops + 1, owner=owner) for item in _items(value))
        yield from (_Part(item, hops + 1, owner=type(value)) for item in _kept(value))


def _items(value: object) -> Iterable[object]:
    if isinstance(value, Mapping):
        return [*value.keys(), *value.values()]
    return value if isinstance(value, _COLLECTIONS) and not isinstance(value, range) else ()


def _kept(value: object) -> Iterable[object]:
    """Other private attributes are machinery, such as a client."""
    data = {name: it for name, it in attributes(value).items() if isinstance(it, (str, bytes, *_COLLECTIONS))}
    return (data | public_attributes(value)).values()


def _whole(value: Any) -> object:
    """What is in a wrapper, a table or a document, which print only part of themselves."""
    kind = type(value)
    if isinstance(value, Carrier):
        return [value.result]
    if hasattr(kind, "iter_content"):  # from `requests`, where `content` would download a streamed body
        return [
            UNREAD if (body := getattr(value, "_content", False)) is False else body,
            value.headers,
            value.url,
        ]
    if hasattr(kind, "get_payload") and hasattr(kind, "walk"):  # a mail, whose printed form may be in base64
        return [_mail_part(part) for part in value.walk()]
    if hasattr(kind, "itertext"):
        return ["".join(value.itertext()), *((it.attrib, it.text, it.tail) for it in value.iter())]
    ways = ("to_pylist", "getroot", "get_secret_value", *_WAYS_INTO_A_TABLE * hasattr(kind, "shape"))
    return next(([getattr(value, name)()] for name in ways if hasattr(kind, name)), None)


def _mail_part(part: Any) -> list[object]:
    from email.header import decode_header

    headers = [piece for header in part.values() for piece, _ in decode_header(header)]
    return [*headers, part.preamble, part.get_payload(decode=True), part.epilogue]


def _cannot_be_read(value: object) -> bool:
    """Going through it might use it up or fetch more, and it does not keep its items where they show."""
    kind = type(value)
    is_streaming = hasattr(kind, "iter_raw") and not hasattr(value, "_content")  # a response from `httpx`
    is_lazy_table = hasattr(kind, "collect") and hasattr(kind, "explain")
    if is_streaming or is_lazy_table or isinstance(value, Iterator | AsyncIterable):
        return True
    has_items = isinstance(value, Iterable) or (isinstance(value, Sized) and hasattr(kind, "__getitem__"))
    if not has_items or isinstance(value, (Enum, *_COLLECTIONS)):
        return False
    if isinstance(value, Sized):
        return not any(isinstance(item, (str, *_COLLECTIONS)) for item in attributes(value).values())
    walk = getattr(kind, "__iter__", None)
    if getattr(walk, "__module__", "").partition(".")[0] in _ITERATE_OVER_NOTHING_NEW:
        return False
    own = {name for name, item in attributes(value).items() if isinstance(item, _COLLECTIONS)}
    return not (
        isinstance(walk, FunctionType) and own and own | _WAYS_TO_ITERATE >= {*walk.__code__.co_names}
    )


def _is_stream(value: object) -> bool:
    """A response keeps the one that it has been read from."""
    if isinstance(value, Iterator | Sized):
        return isinstance(value, IOBase)
    return isinstance(value, Iterable) and hasattr(type(value), "close")
