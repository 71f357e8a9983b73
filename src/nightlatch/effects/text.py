"""Text that is only partly known before a command runs.

Each mark is UNKNOWN and one rare letter, so a reader that knows nothing of marks still sees unknown text.
"""

import re
from collections.abc import Callable, Iterable

from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.limits import MAX_BYTES

NUMBER = UNKNOWN + "\ua7fb"
"""A number, date or random name: it cannot lead a path to another folder."""
SOME_FILES = UNKNOWN + "\ua7fc"
"""Ends a path that stands for some of the files below its folder."""
OWN_JOB = UNKNOWN + "\ua7fd"
"""The id of a process that the same shell started."""
SECRET = UNKNOWN + "\ua7fe"
"""Comes from a file of keys or passwords."""
PRIVATE = UNKNOWN + "\ua7ff"
"""Comes from a file that the policy calls sensitive."""

NO_ITEM = "./…"
"""Takes the place of an empty list's items, so that what would be done to them is still judged."""

_MARK_LETTERS = re.compile("[\ua7fb-\ua7ff]")
_MARKS = re.compile("(?:\0[\ua7fb-\ua7ff]?)+")
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U000[0-9a-fA-F]{5}|0?[0-7]{1,3}|.)", re.DOTALL)
_ESCAPED = dict(zip("abefnrtv\\'\"", "\a\b\x1b\f\n\r\t\v\\'\"", strict=True))


def without_marks(text: str) -> str:
    """Text from outside, made unable to pass for a mark."""
    return text if text.isascii() else _MARK_LETTERS.sub("\ufffd", text)


def shown(text: str) -> str:
    return _MARKS.sub("…", text) if UNKNOWN in text else text


def taint_of(text: str) -> str:
    """SECRET, PRIVATE or nothing."""
    return SECRET if SECRET in text else PRIVATE if PRIVATE in text else ""


def unescape(text: str) -> str:
    """Backslash escapes as printf and $'...' read them. A NUL parts records, as a newline does."""

    def character(match: re.Match[str]) -> str:
        code = match[1]
        if code[0] in "01234567":
            return chr(int(code, 8)) if int(code, 8) else "\n"
        if len(code) > 1:
            return chr(int(code[1:], 16))
        return _ESCAPED.get(code, match[0])

    return _ESCAPE.sub(character, text)


class Stream:
    """What a pipe or a file holds. Worked out only if something needs it, which is seldom."""

    __slots__ = ("_text", "taint")

    def __init__(self, text: str | Callable[[], str], taint: str = "") -> None:
        self._text = text
        self.taint = taint or (taint_of(text) if isinstance(text, str) else "")

    @property
    def text(self) -> str:
        if not isinstance(self._text, str):
            self._text = self._text()
        return self._text

    def lines(self) -> list[str]:
        return self.text.removesuffix("\n").split("\n") if self.text else []

    @staticmethod
    def join(streams: Iterable["Stream"]) -> "Stream":
        parts = [stream for stream in streams if stream is not EMPTY]
        if len(parts) <= 1:
            return parts[0] if parts else EMPTY
        taint = taint_of("".join(part.taint for part in parts))
        return Stream(lambda: _joined(parts), taint)

    @staticmethod
    def of_lines(find: Callable[[], Iterable[str]]) -> "Stream":
        return Stream(lambda: "".join(f"{line}\n" for line in find()))


def _joined(parts: list[Stream]) -> str:
    size = 0
    for part in parts:
        size += len(part.text)
        if size > MAX_BYTES:
            return UNKNOWN
    return "".join(part.text for part in parts)


EMPTY = Stream("")
OPAQUE = Stream(UNKNOWN)
