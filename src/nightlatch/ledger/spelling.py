"""The ledger's three ways to write JSON. Signatures and fingerprints depend on every byte of them."""

import json
from _json import encode_basestring_ascii, make_encoder
from collections.abc import Callable


def _writer(comma: str, colon: str, *, sort_keys: bool = False) -> Callable[[object], str]:
    """As `json.dumps`, but that builds this encoder anew for each value."""
    refuse = json.JSONEncoder().default
    pieces = make_encoder(None, refuse, encode_basestring_ascii, None, colon, comma, sort_keys, False, True)
    return lambda value: "".join(pieces(value, 0))


compact = _writer(",", ":")
canonical = _writer(",", ":", sort_keys=True)
spaced = _writer(", ", ": ")
