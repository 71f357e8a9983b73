"""A `Guard` in front of the tools of a Python agent framework: one module for each."""

from collections.abc import Iterator
from contextlib import contextmanager

__all__: list[str] = []


@contextmanager
def _needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        advice = f"pip install --upgrade 'nightlatch[{extra}]'"
        raise ImportError(
            f"This adapter needs its framework ({error}). Run: {advice}", name=error.name
        ) from error
