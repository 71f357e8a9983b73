"""Finds a number in a text by its value: `$1,250.00` and `1 250,00 €` both have 1250."""

import re

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,20})(?:\.([0-9]{1,20}))?")
_GROUP_MARK = "[,.' \u2019]?"
_CURRENCY = r"(?:[$€£¥₹元]|(?<![a-z])(?:aud|cad|chf|cny|dollars?|eur|euros?|gbp|inr|rmb|usd)(?![a-z]))"
_PRICE_BEGINS = r"(?<![0-9a-z.,'\u2019\u2212-])(?<![0-9] )"
"""Not after a minus, nor inside a longer number."""
_JOINS = re.compile(r"[A-Za-z_@/:+-]")


def may_have(text: str, number: str) -> bool:
    """In any spelling, but not as bare digits in an id, a date or an address."""
    if not (parts := _NUMBER.fullmatch(number)):
        return False
    thousands, rest, fraction = parts[1][:-3], parts[1][-3:], (parts[2] or "").rstrip("0")
    beginning = re.compile(rf"(?<!\d)(?<!\d\.){''.join(digit + _GROUP_MARK for digit in thousands)}\Z")
    ending = f"[.,]{fraction}0*" if fraction else "(?:[.,]0+)?"
    # The last three digits are spelt alike everywhere, which lets the search skip to them.
    # What follows is only looked at, since the next group of `1,000,000` passes for a fraction.
    for found in re.finditer(rf"{rest}(?=({ending})(?!\.?\d))", text):
        begun = beginning.search(text, found.start() - 2 * len(thousands), found.start())
        if begun and _is_a_number(text, begun.start(), found.end(1)):
            return True
    return False


def has_price(text: str, number: str) -> bool:
    """Beside a currency, and with two decimals, which leave no doubt about what divides the thousands."""
    parts = _NUMBER.fullmatch(number)
    if not parts or number.startswith("-") or len(cents := (parts[2] or "").rstrip("0").ljust(2, "0")) > 2:
        return False
    grouped = f"{int(parts[1]):,}"
    spellings = (f"{parts[1]}[.,]{cents}", rf"{grouped}\.{cents}", grouped.replace(",", r"\.") + f",{cents}")
    price = f"(?:{'|'.join(spellings)})"
    beside_a_currency = rf"{_CURRENCY} ?{price}(?![.,]?[0-9a-z])|{price} ?{_CURRENCY}"
    return bool(re.search(f"{_PRICE_BEGINS}(?:{beside_a_currency})", text))


def _is_a_number(text: str, start: int, end: int) -> bool:
    beside = text[max(start - 1, 0) : start] + text[end : end + 1]
    return not (text[start:end].isdigit() and _JOINS.search(beside))
