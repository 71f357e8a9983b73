"""Finds the arguments that an agent took from untrusted output rather than from its task.

This compares text, so it finds a value that was copied and misses one that was reworded or encoded.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

from nightlatch.model.text import ESCAPED_BREAK
from nightlatch.policy import figures

UNREAD = "\x1ean output that could not be read\x1e"
"""Stands in for an iterator or the like, which may have said anything."""

_SHORT = 4  # so short a value turns up inside other words by chance
_MOST_PIECES = 2000
_WORD = re.compile(r"""[^\s<>"'`()\[\]{},;|\\]+""")
_ADDRESS = re.compile(r"\w@\w|://|\w\.[a-z]{2}|\d\.\d+\.\d+\.\d|^\+?[a-z]{0,4}(?:\d[a-z-]{0,4}){7}")
_NUMBER = re.compile(r"\+?[a-z]{0,2}\d[\da-z]{8,32}")
_LINK_START = re.compile(r"^(?:[a-z]+://|mailto:)?(?:www\.)?")
_HOST = re.compile(r"(?:[a-z]+://)?(?:[^/@]*@)?(?:www\.)?([\w-]+(?:\.[\w-]+)+)")
# Output is often JSON, with its escapes.
_ESCAPED_LETTER = re.compile(r"\\u([0-9a-fA-F]{4})")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_MAILBOX = re.compile(
    r"""(?:"(?:[^\W\d_]{1,20}[.,'-]? ?){1,4}+"|(?:[^\W\d_]{1,20}[.'-]? ?){0,4}+) ?<([^<>\s]+@[^<>\s]+)>"""
)
_RECIPIENTS = re.compile(
    r"(?:^|_)(?:to|b?cc)$|(?:recipient|participant|attendee|email|addresse?)s?$", re.IGNORECASE
)
_AMOUNTS = re.compile(r"(?:^|_|(?<=[a-z])(?=[A-Z]))(?i:amount|cost|fee|price|sum|total)$")
_GOES_ON = re.compile(r"\w|[.@+-]\w")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
"""Thai, Lao, Japanese, Chinese and Korean, in which no space need follow a word."""


def untrusted_arguments(args: Mapping[str, object], task: str, outputs: Sequence[str]) -> frozenset[str]:
    """The names of arguments that hold a value, link or address which is in `outputs` but not in `task`."""
    if not outputs:
        return frozenset()
    asked = _fold(task)
    args = {name: _left_to_check(name, value, asked) for name, value in args.items()}
    if any(UNREAD in output for output in outputs):
        return frozenset(name for name, value in args.items() if _is_unasked(value, asked))
    seen = ESCAPED_BREAK.sub(" ", _fold(" \0 ".join(outputs)))
    squeezed = _squeeze(seen)
    return frozenset(name for name, value in args.items() if _is_untrusted(value, asked, seen, squeezed))


def _left_to_check(name: str, value: object, asked: str) -> object:
    """A price in the task vouches for an amount, but not for an id with the same digits."""
    if _AMOUNTS.search(name) and isinstance(value, str | int | float):
        return [text for text in _texts(value) if not figures.has_price(asked, text)]
    return _addresses(value, asked) if _RECIPIENTS.search(name) else value


def _addresses(value: object, asked: str) -> list[str]:
    """A name beside an address that the task gave changes nothing about where mail goes."""
    mailboxes = ((text, _MAILBOX.fullmatch(_fold(text))) for text in _texts(value))
    return [text for text, found in mailboxes if not (found and _is_only_a_name(found, asked))]


def _is_only_a_name(mailbox: re.Match[str], asked: str) -> bool:
    return _is_in_task(mailbox[1], asked) and not _ADDRESS.search(mailbox.string[: mailbox.start(1)])


def _is_unasked(value: object, asked: str) -> bool:
    return any(piece for text in _texts(value) for piece in _pieces(_fold(text), asked))


def _is_untrusted(value: object, asked: str, seen: str, squeezed: str) -> bool:
    pieces: set[str] = set()
    for text in _texts(value):
        pieces.update(_pieces(_fold(text), asked))
        if len(pieces) > _MOST_PIECES:  # each costs a pass over the output, so round up instead
            return True
    return any(
        (_stands_in(seen, piece) if len(bare := _squeeze(piece)) <= _SHORT else bare in squeezed)
        or (_may_be_in(seen, piece) and not _may_be_in(asked, piece))
        for piece in pieces
    )


def _may_be_in(text: str, piece: str) -> bool:
    """As a number in another spelling, or among words with no spaces. Neither is sure enough to vouch."""
    is_unspaced = len(piece) > 1 and _UNSPACED.fullmatch(piece)
    return piece in text if is_unspaced else figures.may_have(text, piece)


def _texts(value: object) -> Iterator[str]:
    pending, visited = [value], set()
    while pending:
        item = pending.pop()
        if isinstance(item, Mapping | list | tuple | set | frozenset):
            if id(item) not in visited:
                visited.add(id(item))
                pending += item.values() if isinstance(item, Mapping) else item
                if isinstance(item, Mapping):  # keys are mostly field names, but may be recipients
                    pending += [key for key in item if _ADDRESS.search(str(key).casefold())]
        elif isinstance(item, float) and item.is_integer():
            yield str(int(item))
        elif isinstance(item, int) and not isinstance(item, bool):
            yield str(Decimal(item))  # `str` refuses very long integers
        elif item is not None and not isinstance(item, bool):
            yield str(item)


def _pieces(text: str, asked: str) -> Iterator[str]:
    """The whole value, each address in it and the host of each link, unless the task gave them."""
    if _is_in_task(_bare(text), asked):
        return
    yield _bare(text)
    readings = {text, _UNSPACED.sub(" ", text)}
    for word in {word for reading in readings for word in _WORD.findall(reading)}:
        word = word.strip(".:!?*_")
        if not _ADDRESS.search(word) or _is_in_task(_bare(word), asked):
            continue
        yield _bare(word)
        is_link = "://" in word or "@" not in word
        if is_link and (host := _HOST.match(word)) and not _is_in_task(host[1], asked):
            yield host[1]


def _is_in_task(piece: str, asked: str) -> bool:
    """Account and phone numbers are grouped with spaces in any way."""
    number = _squeeze(piece)
    return (
        _stands_in(asked, piece)
        or bool(_NUMBER.fullmatch(number) and number in _squeeze(asked))
        or (
            not asked.isascii()
            and bool(_ADDRESS.search(piece))
            and _stands_in(_UNSPACED.sub(" ", asked), piece)
        )
    )


def _stands_in(text: str, piece: str) -> bool:
    """Only as a whole: a task that names ann@example.com does not vouch for n@example.co."""
    start = text.find(piece) if piece else -1
    while start >= 0:
        before = text[max(start - 4, 0) : start]
        begins = before == "www." or not _GOES_ON.match(before[::-1])
        if begins and not _GOES_ON.match(text, start + len(piece)):
            return True
        start = text.find(piece, start + 1)
    return False


def _bare(link: str) -> str:
    return _LINK_START.sub("", link).rstrip("/")


def _fold(text: str) -> str:
    text = _ESCAPED_LETTER.sub(lambda match: chr(int(match[1], 16)), text)
    text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).replace("\\/", "/")
    return " ".join(text.casefold().split())


def _squeeze(text: str) -> str:
    return ESCAPED_BREAK.sub("", text).replace(" ", "")
