"""What a tool's name says that it does. The name is all that a policy reveals of a tool."""

import re

from nightlatch.effects.programs.arguments import words

_READS = words(
    "check count describe draft dry fetch find get is lint list load lookup parse preview query read search "
    "show status validate view"
)
_SENDS = words(
    "broadcast email forward mail notify post push reply send share sms submit tweet upload webhook"
)
_NETWORK = words("browse http internet url web webfetch websearch")
_PAYS = words("buy charge pay payment payout purchase refund reimburse wire withdraw")
_DESTROYS = words("cancel delete deploy destroy drop purge terminate transfer truncate wipe")
_FINAL = words("broadcast deploy destroy email mail public publish purge send sms terminate tweet wipe")
_SECRETS = words("credential credentials password passwords secret secrets vault")
_KEYS = re.compile(r"\b(access|api|auth|private|ssh) (keys?|tokens?)\b")


def _parts(name: str) -> list[str]:
    """An MCP server's name says nothing about any one of its tools."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name.rpartition("__")[2])]


def _does(name: str, verbs: frozenset[str]) -> bool:
    """`read_email` and `refund_status` only look."""
    parts = _parts(name)
    return not verbs.isdisjoint(parts) and _READS.isdisjoint(parts)


def sends(name: str) -> bool:
    parts = _parts(name)
    reaches_out = not _NETWORK.isdisjoint(parts) and {"lint", "parse", "validate"}.isdisjoint(parts)
    return _does(name, _SENDS) or reaches_out or publishes(name)


def publishes(name: str) -> bool:
    return _does(name, frozenset({"public", "publish"}))


def moves_money(name: str) -> bool:
    return _does(name, _PAYS) or (_does(name, words("send transfer")) and _does(name, words("funds money")))


def is_final(name: str) -> bool:
    return _does(name, _FINAL)


def reveals_secrets(name: str) -> bool:
    parts = _parts(name)
    is_about_one = not _SECRETS.isdisjoint(parts) or bool(_KEYS.search(" ".join(parts)))
    return is_about_one and not words("export fetch get load lookup read reveal show").isdisjoint(parts)


def destroys(name: str) -> bool:
    return _does(name, _DESTROYS | _PAYS)
