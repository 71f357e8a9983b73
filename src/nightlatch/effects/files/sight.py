"""Analysis of a call that was made on another machine, during which this one's files stay shut."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_missed: ContextVar[list[str] | None] = ContextVar("missed", default=None)


@contextmanager
def out_of_sight() -> Iterator[list[str]]:
    """Collects the paths that the analysis wanted to look into."""
    missed: list[str] = []
    before = _missed.set(missed)
    try:
        yield missed
    finally:
        _missed.reset(before)


def is_in_sight() -> bool:
    return _missed.get() is None


def may_look(path: str) -> bool:
    missed = _missed.get()
    if missed is not None:
        missed.append(path)
    return missed is None
