"""The ledger's three ways to write JSON. Signatures and fingerprints depend on every byte of them."""

from json import JSONEncoder

compact = JSONEncoder(separators=(",", ":"), check_circular=False).encode
canonical = JSONEncoder(separators=(",", ":"), check_circular=False, sort_keys=True).encode
spaced = JSONEncoder(check_circular=False).encode
