"""Finds a number in a text by its value: `$1,250.00` and `1 250,00 €` both have 1250."""

import re

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,20})(?:\.([0-9]{1,20}))?")
_GROUP_MARK = "[,.' \u2019]?"
_JOINS = re.compile(r"[A-Za-z_@/:+-]")


def may_have(text: str, number: str) -> bool:
    """In any spelling, but not as bare digits in an id, a date or an address."""
    if not (parts := _NUMBER.fullmatch(number)):
        return False
    whole, fraction = parts[1], (parts[2] or "").rstrip("0")
    digits = "".join(digit + _GROUP_MARK for digit in whole[:-3]) + whole[-3:]
    ending = f"[.,]{fraction}0*" if fraction else "(?:[.,]0+)?"
    # The first digit comes before what looks behind it, which lets the search skip ahead.
    spellings = rf"{whole[0]}(?<!\d.)(?<!\d\..){digits[1:]}{ending}(?!\.?\d)"
    return any(not found[0].isdigit() or _stands_alone(found) for found in re.finditer(spellings, text))


def has_as_price(text: str, number: str) -> bool:
    """A whole number, written with its cents."""
    if not (number.isdigit() and _NUMBER.fullmatch(number)):
        return False
    return bool(re.search(rf"(?<![\w.,@+-])(?:{number}|{int(number):,})\.00(?![.,]?\w)", text))


def _stands_alone(found: re.Match[str]) -> bool:
    text, (start, end) = found.string, found.span()
    return not _JOINS.search(text[max(start - 1, 0) : start] + text[end : end + 1])
