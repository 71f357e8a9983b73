"""Regular expressions and globs that the agent wrote, used only when they cannot take long."""

import re
from fnmatch import fnmatchcase

from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.limits import TooMuch

# Repeated groups can backtrack for ever, and Python reads POSIX classes and word edges differently.
_UNSAFE = re.compile(r"\)[*+{?]|\[[^\]]*(\[|--|&&|\|\||~~)|\\[<>1-9]|\(\?")
_LONGEST_GLOB = 1024
_BASIC_SWAPS = re.compile(r"\\?[|(){}+?]|\\.")


def fits_glob(name: str, glob: str) -> bool:
    if len(glob) > _LONGEST_GLOB:
        raise TooMuch
    return fnmatchcase(name, glob)


def quick_regex(pattern: str, flags: int = 0, *, basic: bool = False) -> re.Pattern[str] | None:
    if basic:
        pattern = _BASIC_SWAPS.sub(_swap, pattern)
    repeats, choices = sum(map(pattern.count, "*+{")), sum(map(pattern.count, "?("))
    if UNKNOWN in pattern or len(pattern) > 200 or repeats > 1 or choices > 2 or _UNSAFE.search(pattern):
        return None
    try:
        return re.compile(pattern, flags)
    except (re.error, OverflowError):
        return None


def _swap(found: re.Match[str]) -> str:
    """In a basic expression it is the backslash that makes these characters special."""
    token = found[0]
    if token[-1] not in "|(){}+?":
        return token
    return token[1:] or "\\" + token
