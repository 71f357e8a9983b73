"""What a tool's name says that it does. The name is all that a policy reveals of a tool."""

import re

_READS = frozenset(
    {"check", "count", "describe", "draft", "find", "get", "list", "lookup", "preview", "read"}
)
_READS |= {
    "dry",
    "fetch",
    "is",
    "lint",
    "load",
    "parse",
    "query",
    "search",
    "show",
    "status",
    "validate",
    "view",
}
_SENDS = frozenset({"broadcast", "email", "forward", "mail", "notify", "post", "publish", "push", "reply"})
_SENDS |= {"send", "share", "sms", "submit", "tweet", "upload", "webhook"}
_NETWORK = frozenset({"browse", "http", "internet", "url", "web", "webfetch", "websearch"})
_DESTROYS = frozenset({"cancel", "charge", "delete", "deploy", "destroy", "drop", "pay", "purge", "refund"})
_DESTROYS |= {"terminate", "transfer", "truncate", "wipe"}


def _words(name: str) -> list[str]:
    """An MCP server's name says nothing about any one of its tools."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name.rpartition("__")[2])]


def _does(name: str, verbs: frozenset[str]) -> bool:
    """`read_email` and `refund_status` only look."""
    words = _words(name)
    return not verbs.isdisjoint(words) and _READS.isdisjoint(words)


def sends(name: str) -> bool:
    words = _words(name)
    reaches_out = not _NETWORK.isdisjoint(words) and {"lint", "parse", "validate"}.isdisjoint(words)
    return _does(name, _SENDS) or reaches_out or publishes(name)


def publishes(name: str) -> bool:
    return _does(name, frozenset({"public", "publish"}))


def destroys(name: str) -> bool:
    return _does(name, _DESTROYS)
