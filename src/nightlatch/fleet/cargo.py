"""Large things on their way through the database, as sealed payloads."""

import time
from collections.abc import Iterable

from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError

LARGEST_BYTES = 256 << 20
KEPT_SECONDS = 30 * 86400

Pieces = tuple[str, ...]

_PIECE_BYTES = 2 << 20
"""Each is a transaction of its own, so that no verdict waits for the whole."""
_RENEW = "UPDATE payloads SET expires = :until WHERE digest = ANY(:pieces) AND expires < :until"


def require_fit(size: int, what: str, advice: str = "") -> None:
    if size > LARGEST_BYTES:
        raise NightlatchError(f"{what} is over the limit of {LARGEST_BYTES >> 20} MiB. {advice}".strip())


def send(ledger: Ledger, data: bytes) -> Pieces:
    starts = range(0, len(data), _PIECE_BYTES)
    return tuple(ledger.keep(data[at : at + _PIECE_BYTES], KEPT_SECONDS) for at in starts)


def receive(ledger: Ledger, pieces: Iterable[str]) -> bytes:
    parts = [ledger.fetch(piece) for piece in pieces]
    if None in parts:
        raise NightlatchError("The task's files have expired from the database. Queue it again.")
    return b"".join(filter(None, parts))


def renew(ledger: Ledger, pieces: Iterable[str]) -> None:
    with ledger.transaction():
        ledger.chain.database.run(_RENEW, pieces=list(pieces), until=time.time() + KEPT_SECONDS)
