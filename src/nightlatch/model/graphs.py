"""Walks along links."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def reachable(starts: Iterable[T], links: Mapping[T, Iterable[T]]) -> set[T]:
    """The starts, and all that they lead to. The links may form cycles."""
    found, waiting = set[T](), list(starts)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += links.get(node, ())
    return found
