"""The values of a limit's `per`, each of which has a quota of its own."""

import re

_PUNCTUATED = re.compile(r"""[\s,;:<("']""")
_ASIDES = re.compile(r'"[^"]*"(?=\s*<)|\([^()]*\)|\bmailto:', re.IGNORECASE)
_BRACKETED = re.compile(r"<([^<>]*)>")
_ADDRESS = re.compile(r"[^@:]+@[^@:/]+")
_PHONE = re.compile(r"\+?(?:[ ().-]{0,3}[0-9]){7,15}")
_BETWEEN = re.compile(r"[,;\n]|\s(?=\+)")
_WITHOUT_SEPARATORS = str.maketrans("", "", "().-")


def channels(value: object) -> dict[str, str]:
    """Each recipient as written, under a spelling that all its others share. Stored totals depend on that."""
    found = {}
    for item in value if isinstance(value, list) else [value]:
        if item is None or isinstance(item, dict | list):
            return {}
        text = str(int(item) if isinstance(item, float) and item.is_integer() else item)
        for name in (_PUNCTUATED.search(text) and _addresses(text) + _numbers(text)) or (text,):
            key = "".join(name.casefold().split())
            is_international = key.startswith("+") and _PHONE.fullmatch(key)
            found[key.translate(_WITHOUT_SEPARATORS) if is_international else key] = name
    return dict(sorted(found.items())) if len(found) > 1 else found


def _numbers(text: str) -> list[str]:
    """The phone numbers of a list that has nothing but numbers and addresses."""
    parts = [part.strip() for part in _BETWEEN.split(text) if part.strip() and "@" not in part]
    return parts if all(map(_PHONE.fullmatch, parts)) else []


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
