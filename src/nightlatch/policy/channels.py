"""The values of a limit's `per`, each of which has a quota of its own."""

import re

_PUNCTUATED = re.compile(r"""[\s,;:<("']""")
_ASIDES = re.compile(r'"[^"]*"(?=\s*<)|\([^()]*\)|\bmailto:', re.IGNORECASE)
_BRACKETED = re.compile(r"<([^<>]*)>")
_ADDRESS = re.compile(r"[^@:]+@[^@:/]+")
_PHONE = re.compile(r"(?<![\w/=])\+[1-9](?:(?:[^\S\n]|[()./\u2010-\u2015-]){0,3}[0-9]){6,14}(?![\w@])")


def channels(value: object) -> dict[str, str]:
    """Each recipient as written, under a spelling that all its others share. Stored totals depend on that."""
    found = {}
    for item in value if isinstance(value, list) else [value]:
        if item is None or isinstance(item, dict | list):
            return {}
        text = str(int(item) if isinstance(item, float) and item.is_integer() else item)
        for name in ("@" in text and _PUNCTUATED.search(text) and _addresses(text)) or (text,):
            found["".join(name.casefold().split())] = name
        for number in _PHONE.findall(text):  # as well as the text, under which totals are stored
            found["+" + "".join(filter(str.isdigit, number))] = number
    return dict(sorted(found.items())) if len(found) > 1 else found


def _addresses(text: str) -> list[str]:
    """Those of a header such as `Ann <a@x.com>; b@x.com`, but none that prose or a URL merely holds.

    `email.utils.getaddresses` gives up on semicolons and stray commas, which mail services accept.
    """
    found = []
    for part in re.split(r"[,;\n]", _ASIDES.sub(" ", text)):
        words = [word.strip("\"'") for word in (" ".join(_BRACKETED.findall(part)) or part).split()]
        if all(map(_ADDRESS.fullmatch, words)):
            found += words
    return found
