"""Makes an agent's text safe to show: nothing in it is obeyed, and nothing in it is hidden."""

import re
import time
import unicodedata
from datetime import UTC, datetime

ESCAPED_BREAK = re.compile(r"\\[nrt]")
"""As JSON spells one, which runs into the next word."""

_LAST_DAY = datetime(9999, 12, 28, tzinfo=UTC).timestamp()
_HALF_A_YEAR = 182 * 86400
_HIDDEN_CATEGORIES = ("Cc", "Cf", "Cs", "Co", "Zl", "Zp", "Zs")
_BLANK_LETTERS_AND_MARKS = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def visible(text: str) -> str:
    """Spells out every character that a screen would obey or hide, but for line ends and tabs."""
    return text if text.isascii() and text.isprintable() else "".join(map(_spelt, text))


def one_line(text: str, width: int = 100) -> str:
    """For lists, where a line end in an agent's text could pass for a row of ours."""
    line = visible(text[: width + 1]).replace("\n", " ⏎ ").replace("\t", " ")
    return line if len(line) <= width else line[: width - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def moment(at: str | float) -> datetime:
    """A grant or a request may be given longer than the calendar has."""
    if isinstance(at, str):
        return datetime.fromisoformat(at)
    return datetime.fromtimestamp(min(at, _LAST_DAY), UTC)


def local_time(at: str | float) -> str:
    local = moment(at).astimezone()
    is_near = abs(local.timestamp() - time.time()) < _HALF_A_YEAR
    return local.strftime("%a %d %b %H:%M" if is_near else "%a %d %b %Y %H:%M")


def _spelt(character: str) -> str:
    hidden = unicodedata.category(character) in _HIDDEN_CATEGORIES and character not in " \n\t"
    if hidden or _BLANK_LETTERS_AND_MARKS.match(character):
        return character.encode("unicode_escape").decode()
    return character
