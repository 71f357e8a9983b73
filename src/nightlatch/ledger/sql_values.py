"""Which column a value in SQL is for, since only the column's name tells that it is a secret.

The SQL may be part of a command or be cut short, so it is scanned and not parsed. Where the counts do not
tally, nothing is reported, since a blank on the wrong value would hide it from the card.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator

HASHED = r"(?i:crypt|digest|md5|sha\d{0,3})\( ?"
"""The start of a call that hashes its first argument."""

_COMMENT = r"--[^\n]*+|/\*(?:[^*]|\*(?!/))*+(?:\*/)?"
_STRING = r"""'[^']*+'?|"[^"]*+"?"""
_INSERT = re.compile(r"(?i)\binto\s[^()]{1,200}+\((?P<columns>[^()]{1,5000}+)\)\s*+values\s*+(?=\()")
_PIECE = re.compile(rf"""{_STRING}|(?P<gap>{_COMMENT}|\s++)|[^'"()\[\],/\s-]++|.""")
_COMPARED = re.compile(r"""(?<!\w)(?P<column>\w++)["`]?\s*+=""")
_WHERE = re.compile(r"(?i)\bwhere\b")
_PARAMETER = re.compile(
    rf"\s*+(?:{HASHED})?(?:(?::|%\()(?P<name>\w++)|[$?](?P<number>\d{{1,4}})|(?P<unnamed>\?|%s))"
)
_UNNAMED = re.compile(rf"{_STRING}|{_COMMENT}|(\?|%s)")


def inserted(text: str) -> Iterator[tuple[str, int]]:
    """The column of each item of a `VALUES` list, and where the item starts."""
    position = 0
    while insert := _INSERT.search(text, position):
        listed = re.sub(_COMMENT, "", insert["columns"])
        columns = [name.strip().strip('"`[]\\') for name in listed.split(",")]
        depth, starts = 0, list[int]()
        for piece in _PIECE.finditer(text, insert.end()):
            if depth == 0 and not (piece["gap"] or piece[0] in ("(", ",")):
                break
            position = piece.end()
            depth += (piece[0] in ("(", "[")) - (piece[0] in (")", "]"))
            if depth == 1 and piece[0] in ("(", ","):
                starts.append(position)
            elif depth == 0:
                yield from zip(columns, starts, strict=True) if len(starts) == len(columns) else ()
                starts = []
        if len(starts) <= len(columns):  # of a row that was cut short
            yield from zip(columns, starts, strict=False)


def parameters(query: str, given: int) -> Iterator[tuple[str, str | int]]:
    """Each column that takes one of the `given` parameters, with the parameter's name or index.

    One that chooses the rows to change has no column, since a person has to see it.
    """
    where = None if query.lstrip()[:6].lower() == "select" else _WHERE.search(query)
    unnamed = [found.start() for found in _UNNAMED.finditer(query) if found[1]]
    compared = (
        ("" if where and found.start() > where.start() else found["column"], found.end())
        for found in _COMPARED.finditer(query)
    )
    for column, start in (*inserted(query), *compared):
        if not (found := _PARAMETER.match(query, start)):
            continue
        if not found["unnamed"]:
            yield column, found["name"] or int(found["number"]) - 1
        elif len(unnamed) == given:
            index = bisect_left(unnamed, place := found.start("unnamed"))
            yield from [(column, index)] if unnamed[index : index + 1] == [place] else ()
