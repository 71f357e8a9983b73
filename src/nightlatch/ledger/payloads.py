"""What lies beside the chain, by digest: encrypted, since it may hold secrets, and able to expire."""

import zlib
from collections.abc import Iterator

from nightlatch.ledger.database import Database, Row
from nightlatch.ledger.key import Key

_INSERT = "INSERT INTO payloads (digest, expires, sealed) VALUES (:digest, :expires, :sealed)"
_EXPIRY = "SELECT expires FROM payloads WHERE digest = :name"
_EXTEND = "UPDATE payloads SET expires = :until WHERE digest = :name"
_FETCH = "SELECT sealed FROM payloads WHERE digest = :name"
_DISCARD = "DELETE FROM payloads WHERE digest = :name"
_EXPIRE = "DELETE FROM payloads WHERE expires < :now"
_PAGE = "SELECT digest, expires, sealed FROM payloads WHERE digest > :after ORDER BY digest LIMIT 200"


class Payloads:
    """Whatever changes them runs inside the chain's transaction."""

    def __init__(self, database: Database, key: Key) -> None:
        self._database = database
        self._key = key

    def digest(self, data: bytes) -> str:
        return self._key.mac(b"payload", data)

    def keep(self, data: bytes, until: float) -> str:
        digest = self.digest(data)
        kept = self._database.run(_EXPIRY, name=digest)
        if not kept:
            sealed = self._key.seal(zlib.compress(data, 1), digest)
            self._database.run(_INSERT, digest=digest, expires=until, sealed=sealed)
        elif kept[0][0] < until:
            self._database.run(_EXTEND, name=digest, until=until)
        return digest

    def fetch(self, digest: str) -> bytes | None:
        """None once it has expired."""
        rows = self._database.run(_FETCH, name=digest)
        return zlib.decompress(self._key.unseal(rows[0][0], digest)) if rows else None

    def discard(self, digest: str) -> None:
        self._database.run(_DISCARD, name=digest)

    def expire(self, now: float) -> None:
        self._database.run(_EXPIRE, now=now)


def payload_rows(database: Database) -> Iterator[Row]:
    after = ""
    while rows := database.run(_PAGE, after=after):
        yield from rows
        after = rows[-1][0]
