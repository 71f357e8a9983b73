"""The numbers in a text, by value: `$1,250.00` and `1.250,00 €` both give 1250."""

import re
from decimal import Decimal

_FIGURE = re.compile(r"\d++(?:[.,'\u2019]\d++)*+")
_WITH_A_POINT = re.compile(r"(?:[1-9]\d{0,2}(?:[,'\u2019]\d{2,3})*[,'\u2019]\d{3}|[1-9]\d*|0)(?:\.\d+)?")
_SWAP_MARKS = str.maketrans(".,", ",.")
_JOINS = re.compile(r"[A-Za-z_@/:+-]")
_LONGEST = 40


def possible_values(text: str) -> set[Decimal]:
    """Every reading of each figure that has a mark in it or stands alone. A comma may also part columns."""
    return {
        value
        for found in _FIGURE.finditer(text)
        if not found[0].isdigit() or _stands_alone(found)
        for figure in {found[0], *found[0].split(",")}
        for value in _readings(figure)
    }


def sure_values(text: str) -> set[Decimal]:
    """Of the figures that stand alone. `1,250` and `1.250` are read as in English."""
    return {it for found in _FIGURE.finditer(text) if _stands_alone(found) for it in _readings(found[0])[:1]}


def value_of(text: str) -> Decimal | None:
    """None unless the whole text is a figure."""
    return next(iter(_readings(text)), None)


def _readings(figure: str) -> list[Decimal]:
    spellings = (figure, figure.translate(_SWAP_MARKS)) if len(figure) <= _LONGEST else ()
    return [Decimal(re.sub("[,'\u2019]", "", it)) for it in spellings if _WITH_A_POINT.fullmatch(it)]


def _stands_alone(found: re.Match[str]) -> bool:
    """Not as part of an id, a date or an address."""
    text, (start, end) = found.string, found.span()
    return not _JOINS.search(text[max(start - 1, 0) : start] + text[end : end + 1])
