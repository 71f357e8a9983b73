"""Riding out a restart of a team's database. No call is allowed meanwhile."""

import time
from collections.abc import Callable
from typing import TypeVar

from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import Unavailable

T = TypeVar("T")

_PATIENCE_SECONDS = 30.0
_RETRY_SECONDS = 0.25


def patience(ledger: Ledger) -> float:
    """A ledger in the state folder does not come back by itself."""
    return _PATIENCE_SECONDS if ledger.chain.url else 0


def patiently(ledger: Ledger, step: Callable[[], T]) -> T:
    """`step` has to be safe to repeat."""
    deadline = time.monotonic() + patience(ledger)
    while True:
        try:
            return step()
        except Unavailable:
            if time.monotonic() >= deadline:
                raise
        time.sleep(_RETRY_SECONDS)
