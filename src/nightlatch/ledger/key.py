"""The ledger's secret, and what is done with it."""

import hashlib
import os
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from nightlatch.model.errors import NightlatchError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

KEY_BYTES = 32
_NONCE_BYTES = 12


class Key:
    def __init__(self, secret: bytes) -> None:
        self.secret = secret
        self._keyed = cache(lambda purpose: hashlib.blake2b(key=secret, person=purpose, digest_size=32))

    @classmethod
    def read(cls, path: Path) -> "Key":
        try:
            secret = path.read_bytes()
        except FileNotFoundError:
            raise NightlatchError(
                f"The ledger's key at {path} is missing. Restore it from a backup, "
                "or move the state folder aside and start again with `nightlatch init`."
            ) from None
        if len(secret) != KEY_BYTES:
            raise NightlatchError(f"The ledger's key at {path} is damaged. Restore it from a backup.")
        return cls(secret)

    def mac(self, purpose: bytes, data: bytes) -> str:
        """Keyed BLAKE2b. `purpose` keeps a value made for one use from passing in another."""
        state = self._keyed(purpose).copy()
        state.update(data)
        return state.hexdigest()

    def seal(self, data: bytes, name: str) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, data, name.encode())

    def unseal(self, sealed: bytes, name: str) -> bytes:
        from cryptography.exceptions import InvalidTag

        try:
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], name.encode())
        except (InvalidTag, TypeError, ValueError) as error:
            raise NightlatchError(f"The ledger's payload {name[:12]} has been altered.") from error

    @cached_property
    def _cipher(self) -> "AESGCM":
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        return AESGCM(bytes.fromhex(self.mac(b"sealing", b"")))
