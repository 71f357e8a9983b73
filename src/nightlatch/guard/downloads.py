"""What a command fetched into a file, which the agent reads in a later call."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from nightlatch.model.effects import Effect, Kind
from nightlatch.policy.subject import program_of

_MOST_BYTES = 2**18
"""Of all the files of one call, since each later call is compared with them."""
_WRITE_THEIR_OWN = ("echo", "git", "printf", "touch")


def downloaded_texts(effects: Sequence[Effect]) -> Iterator[str]:
    """The start of each text file that a fetching call has written."""
    if not any(it.kind is Kind.FETCH and program_of(it) != "git" for it in effects):
        return
    written = {
        it.target for it in effects if it.kind is Kind.WRITE and program_of(it) not in _WRITE_THEIR_OWN
    }
    files = sorted(filter(os.path.isfile, written))
    for path in files:
        with suppress(OSError), open(path, "rb") as file:
            if (data := file.read(_MOST_BYTES // len(files))) and b"\0" not in data:
                yield data.decode(errors="replace")
