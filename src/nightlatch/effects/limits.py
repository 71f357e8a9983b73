"""The bounds that keep an analysis quick whatever it is given."""

MAX_BYTES = 2**20
MAX_DEPTH = 50
MAX_ENTRIES = 200_000
"""How many files one call may have looked at on its behalf."""
SPARE_STEPS = 50_000
"""Commands followed beyond those written out, which loops and functions multiply."""


class TooDeep(Exception):
    """The call nests more than MAX_DEPTH levels."""


class TooMuch(Exception):
    """Following the call would take more work than its size warrants."""
