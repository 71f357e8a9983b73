"""What a command fetched into a file, which the agent reads in a later call."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from nightlatch.model.effects import Effect, Kind

_MOST_BYTES = 2**20
_MOST_FILES = 20


def downloaded_texts(effects: Sequence[Effect]) -> Iterator[str]:
    """The start of each text file that a fetching call has written."""
    written = dict.fromkeys(effect.target for effect in effects if effect.kind is Kind.WRITE)
    for path in list(filter(os.path.isfile, written))[:_MOST_FILES]:
        with suppress(OSError), open(path, "rb") as file:
            if (data := file.read(_MOST_BYTES)) and b"\0" not in data:
                yield data.decode(errors="replace")
