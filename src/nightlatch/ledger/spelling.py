"""The ledger's three ways to write JSON. Signatures and fingerprints depend on every byte of them."""

from _json import encode_basestring_ascii, make_encoder
from collections.abc import Callable
from json import JSONEncoder


def _speller(comma: str, colon: str, *, sort_keys: bool = False) -> Callable[[object], str]:
    """`json.dumps` makes this encoder anew for each value, which comes to 2% of a durable verdict."""
    refuse = JSONEncoder().default
    chunks = make_encoder(None, refuse, encode_basestring_ascii, None, colon, comma, sort_keys, False, True)
    return lambda value: "".join(chunks(value, 0))


compact = _speller(",", ":")
canonical = _speller(",", ":", sort_keys=True)
spaced = _speller(", ", ": ")
