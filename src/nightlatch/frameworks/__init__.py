"""A `Guard` in front of the tools of a Python agent framework: one module for each."""

from collections.abc import Iterator
from contextlib import contextmanager

from nightlatch.extras import how_to_add

__all__: list[str] = []


@contextmanager
def _needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"This adapter needs its framework ({error}). {how_to_add(extra)}", name=error.name
        ) from error
