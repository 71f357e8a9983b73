"""Which column a value in SQL is for, since only the column's name tells that it is a secret.

The SQL may be part of a command or be cut short, so it is scanned and not parsed.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator

HASHED = r"(?i:crypt|digest|md5|sha\d{0,3})\( ?"
"""The start of a call that hashes its first argument."""

_INSERT = re.compile(r"(?i)\binto\s[^()]{1,200}+\((?P<columns>[^()]{1,5000}+)\)\s*+values\s*+(?=\()")
_PIECE = re.compile(r"'[^']*+'?|[(),]|[^'(),]++")
_COMPARED = re.compile(r"""(?<!\w)(?P<column>\w++)["`]?\s*+=""")
_PARAMETER = re.compile(
    rf"\s*+(?:{HASHED})?(?:(?::|%\()(?P<name>\w++)|[$?](?P<number>\d{{1,4}})|(?P<unnamed>\?|%s))"
)
_UNNAMED = re.compile(r"'[^']*+'?|(\?|%s)")


def inserted(text: str) -> Iterator[tuple[str, int]]:
    """The column of each item of a `VALUES` list, and where the item starts."""
    position = 0
    while insert := _INSERT.search(text, position):
        names = [name.strip().strip('"`[]\\') for name in insert["columns"].split(",")]
        depth, columns = 0, iter(names)
        for piece in _PIECE.finditer(text, insert.end()):
            if depth == 0 and piece[0].strip() not in ("(", ",", ""):
                break
            position = piece.end()
            depth += (piece[0] == "(") - (piece[0] == ")")
            if depth == 0:
                columns = iter(names)
            elif depth == 1 and piece[0] in ("(", ",") and (column := next(columns, "")):
                yield column, position


def parameters(query: str) -> Iterator[tuple[str, str | int]]:
    """Each column that is given a parameter, with the parameter's name or index."""
    unnamed = [found.start() for found in _UNNAMED.finditer(query) if found[1]]
    compared = ((found["column"], found.end()) for found in _COMPARED.finditer(query))
    for column, start in (*inserted(query), *compared):
        if not (found := _PARAMETER.match(query, start)):
            continue
        if found["unnamed"]:
            yield column, bisect_left(unnamed, found.start("unnamed"))
        else:
            yield column, found["name"] or int(found["number"]) - 1
