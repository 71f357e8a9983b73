"""Heads that were exported, and kept where whoever can alter the ledger cannot reach."""

import os
import re

from nightlatch.ledger.head import Link
from nightlatch.model.errors import NightlatchError

_HEAD = re.compile(r"\b([0-9]{1,18}):([0-9a-f]{64})\b", re.IGNORECASE)
_MOST_BYTES = 2**20


def read_heads(value_or_file: str) -> list[Link]:
    """Each line of a file holds a head, with perhaps a date beside it, or is a comment."""
    if _HEAD.fullmatch(value_or_file.strip()):
        return _heads_in(value_or_file)
    heads = []
    for number, line in enumerate(_read(value_or_file).splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            if not (found := _heads_in(line)):
                raise NightlatchError(f"Line {number} of {value_or_file} holds no whole head.")
            heads += found
    if not heads:
        raise NightlatchError(f"{value_or_file} holds no head.")
    return heads


def _heads_in(text: str) -> list[Link]:
    return [Link(int(seq), mac.lower()) for seq, mac in _HEAD.findall(text)]


def _read(path: str) -> str:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except (OSError, ValueError) as error:
        raise NightlatchError(
            f"{path[:100]!r} is neither a head from `nightlatch ledger head` nor a file that can be read."
        ) from error
    if len(data) > _MOST_BYTES:
        raise NightlatchError(f"{path} is larger than 1 MB, which is too large for a list of heads.")
    # Windows PowerShell's `>` writes UTF-16.
    return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
