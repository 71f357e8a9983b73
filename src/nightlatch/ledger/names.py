"""What may name a run, a subject or a project. Both databases take the same, so any history can move."""

from collections.abc import Callable, Collection, Iterable
from typing import TypeGuard

from nightlatch.model.errors import NightlatchError

LONGEST_NAME = 2000
"""In bytes. An entry in one of PostgreSQL's indexes holds 2,704."""

_NOT_A_NAME = "containing"
_is_text: Callable[[object], TypeGuard[str]] = str.__instancecheck__  # type: ignore[assignment]


class BadName(NightlatchError):
    """Nothing can be stored under it, so a look-up by it finds nothing."""


def check_names(columns: Iterable[str], values: Collection[object]) -> None:
    together = "".join(filter(_is_text, values))
    if together.isascii() and len(together) <= LONGEST_NAME and "\0" not in together:
        return  # as nearly always
    for column, value in zip(columns, values, strict=False):
        if not isinstance(value, str):
            continue
        try:
            size = len(value) if value.isascii() else len(value.encode())
        except UnicodeError:
            raise _bad(column, value, "is not valid Unicode") from None
        if "\0" in value:
            raise _bad(column, value, "holds a NUL character")
        if size > LONGEST_NAME and column != _NOT_A_NAME:
            raise _bad(column, value, f"is longer than {LONGEST_NAME:,} bytes")


def _bad(column: str, value: str, problem: str) -> BadName:
    return BadName(f"The {column} {value[:60]!a} cannot be recorded: it {problem}.")
