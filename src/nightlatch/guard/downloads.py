"""What a command fetched into a file, which the agent reads in a later call."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from nightlatch.model.effects import Effect, Kind
from nightlatch.policy.subject import program_of

_MOST_BYTES = 2**18
"""Of all the files of one call, since each later call is compared with them."""
_FILTERS = ("awk", "cut", "grep", "head", "html2text", "jq", "pandoc", "tail", "tee", "tr", "xmllint", "yq")
"""A page is often piped through one. What another program writes is more likely the user's own."""


def downloaded_texts(effects: Sequence[Effect]) -> Iterator[str]:
    """The start of each text file that a fetch has written."""
    fetchers = {program_of(it) for it in effects if it.kind is Kind.FETCH} - {"git"}
    writers = (*fetchers, *_FILTERS) if fetchers else ()
    written = {it.target for it in effects if it.kind is Kind.WRITE and program_of(it) in writers}
    room = _MOST_BYTES
    for path in sorted(filter(os.path.isfile, written)):
        with suppress(OSError), open(path, "rb") as file:
            if (data := file.read(room)) and b"\0" not in data:
                room -= len(data)
                yield data.decode(errors="replace")
