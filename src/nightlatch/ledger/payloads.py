"""What lies beside the chain, by digest: encrypted, since it may hold secrets, and able to expire."""

import zlib
from collections.abc import Iterator

import sqlalchemy as sa

from nightlatch.ledger.database import Database, Statement
from nightlatch.ledger.key import Key
from nightlatch.ledger.tables import payloads

_NAMED = payloads.c.digest == sa.bindparam("name")
_INSERT = Statement(payloads.insert())
_EXPIRY = Statement(sa.select(payloads.c.expires).where(_NAMED))
_EXTEND = Statement(payloads.update().where(_NAMED).values(expires=sa.bindparam("until")))
_FETCH = Statement(sa.select(payloads.c.sealed).where(_NAMED))
_DISCARD = Statement(payloads.delete().where(_NAMED))
_EXPIRE = Statement(payloads.delete().where(payloads.c.expires < sa.bindparam("now")))
_DIGESTS = Statement(sa.select(payloads.c.digest))


class Payloads:
    """Whatever changes them runs inside the chain's transaction."""

    def __init__(self, database: Database, key: Key) -> None:
        self._database = database
        self._key = key

    def keep(self, data: bytes, until: float) -> str:
        digest = self._key.mac(b"payload", data)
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

    def __iter__(self) -> Iterator[str]:
        return (digest for (digest,) in self._database.run(_DIGESTS))
