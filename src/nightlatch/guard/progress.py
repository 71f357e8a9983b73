"""What may have changed in a tool's result, though it prints the same each time."""

from collections.abc import AsyncIterator, Iterator, Mapping
from hashlib import sha256

from nightlatch.guard.objects import PLAIN, attributes, is_code, public_attributes
from nightlatch.model.calls import UNKNOWABLE

_MOST_HOPS = 6
_FIRST_ERROR_STATUS = 400


def hidden_state(result: object) -> str:
    """A digest, or nothing if the printed result tells all."""
    if isinstance(result, Iterator | AsyncIterator):
        return UNKNOWABLE
    found = list(_hidden(result, 0, set()))
    return sha256(ascii(found).encode()).hexdigest()[:16] if found else ""


def _hidden(value: object, hops: int, seen: set[int], *, is_printed: bool = True) -> Iterator[object]:
    """Private attributes, headers and the body of an error are left out: they differ with no progress."""
    if type(value) in PLAIN or isinstance(value, bytes):
        yield from () if is_printed else (value,)
    elif hops < _MOST_HOPS and id(value) not in seen and not is_code(value):
        seen.add(id(value))
        status = attributes(value).get("status_code") if hasattr(type(value), "raise_for_status") else None
        if isinstance(status, int):
            yield status, attributes(value).get("_content") if status < _FIRST_ERROR_STATUS else None
            return
        if isinstance(value, Mapping):
            parts = [*value.keys(), *value.values()]
        elif isinstance(value, list | tuple):
            parts = list(value)
        elif (printed := repr(value) if hops else str(value)).startswith("<") and (
            state := public_attributes(value)
        ):
            parts, is_printed = list(state.values()), False
        else:
            yield from () if is_printed or " at 0x" in printed else (printed,)
            return
        for part in parts:
            yield from _hidden(part, hops + 1, seen, is_printed=is_printed)
