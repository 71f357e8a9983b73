"""Braces and globs. They work on patterns, in which a backslash marks what was quoted."""

import os
import re

from nightlatch.effects.files.disk import Disk
from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.limits import TooMuch
from nightlatch.effects.text import NUMBER
from nightlatch.effects.utilities.regexes import fits_glob

_SPECIAL = re.compile(r"[\\*?\[\]{},()]")
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)
_WILD = re.compile(r"(?:[^\\*?\[(]|\\.)*+[*?\[(]", re.DOTALL)
_BRACE_TOKEN = re.compile(r"\\.|[{},]", re.DOTALL)
_RANGE = re.compile(r"(-?\d{1,9})\.\.(-?\d{1,9})(?:\.\.-?(\d{1,9}))?|([A-Za-z])\.\.([A-Za-z])")
_EXTENDED = re.compile(r"[?*+@!]\(.*", re.DOTALL)
_LONGEST_RANGE = 200
_MAX_BRACE_TEXT = 2**21


def quote(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


def unquote(pattern: str) -> str:
    return _ESCAPED.sub(r"\1", pattern) if "\\" in pattern else pattern


def matches(name: str, pattern: str) -> bool:
    """An extended glob such as `!(keep)` is taken to match anything."""
    return fits_glob(name, _ESCAPED.sub(_literal, _EXTENDED.sub("*", pattern)))


def _literal(escaped: re.Match[str]) -> str:
    return f"[{escaped[1]}]" if escaped[1] in "*?[" else escaped[1]


def expand_braces(pattern: str) -> list[str]:
    done, waiting, work = [], [pattern], 0
    while waiting:
        current = waiting.pop()
        group = _first_group(current) if "{" in current else None
        if group is None:
            done.append(current)
            continue
        start, end, choices = group
        work += len(choices) * (len(current) + 20)
        if work > _MAX_BRACE_TEXT:
            raise TooMuch
        waiting += (current[:start] + choice + current[end:] for choice in reversed(choices))
    return list(dict.fromkeys(done))


def _first_group(pattern: str) -> tuple[int, int, list[str]] | None:
    opened: list[list[int]] = []  # for each open brace: where it is, then where its commas are
    for token in _BRACE_TOKEN.finditer(pattern):
        if token[0] == "{":
            opened.append([token.start()])
        elif token[0] == "," and opened:
            opened[-1].append(token.start())
        elif token[0] == "}" and opened:
            cuts = [*opened.pop(), token.start()]
            if len(cuts) > 2:
                return (
                    cuts[0],
                    token.end(),
                    [pattern[cut + 1 : cuts[n + 1]] for n, cut in enumerate(cuts[:-1])],
                )
            if bounds := _RANGE.fullmatch(pattern, cuts[0] + 1, token.start()):
                return cuts[0], token.end(), _range(bounds)
    return None


def _range(bounds: re.Match[str]) -> list[str]:
    first, last = (ord(bounds[4]), ord(bounds[5])) if bounds[4] else (int(bounds[1]), int(bounds[2]))
    direction = 1 if first <= last else -1
    numbers = range(first, last + direction, direction * (int(bounds[3] or 1) or 1))
    if bounds[4]:
        return [quote(chr(number)) for number in numbers]
    width = len(bounds[1]) if bounds[1].startswith("0") else 0
    return [str(number).zfill(width) for number in numbers] if len(numbers) <= _LONGEST_RANGE else [NUMBER]


def expand_glob(pattern: str, cwd: str, disk: Disk, *, hidden: bool = False) -> list[str]:
    """The matching paths or, as in bash, the pattern itself if there are none."""
    if UNKNOWN in pattern or not _WILD.match(pattern):
        return [unquote(pattern)]
    found = [""]
    for piece in pattern.split("/"):
        if _WILD.match(piece):
            found = [f"{path}/" for folder in found for path in _children(folder, piece, cwd, disk, hidden)]
        else:
            found = [f"{folder}{unquote(piece)}/" for folder in found]
    paths = [path[:-1] for path in found]
    return [path for path in paths if disk.exists(os.path.join(cwd, path))] or [unquote(pattern)]


def _children(folder: str, piece: str, cwd: str, disk: Disk, hidden: bool) -> list[str]:
    real = disk.resolve(folder or ".", cwd)
    hidden = hidden or piece.startswith(".")
    names = disk.names(real) if real else []
    return [folder + name for name in names if (hidden or name[0] != ".") and matches(name, piece)]
