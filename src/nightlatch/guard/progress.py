"""What the breaker compares of a call's result, to tell whether the call makes progress."""

import re
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from hashlib import sha256
from typing import NamedTuple

from nightlatch.guard.objects import PLAIN, Seen, attributes, is_code, public_attributes
from nightlatch.model.calls import SHELL, STATE, UNPRINTED, Call, Outcome
from nightlatch.model.text import ESCAPED_BREAK

_MOST_HOPS = 6
_FIRST_ERROR_STATUS = 400
_OPENING = 500
_UNKNOWABLE = "?"
_FAILED = "!"
_INCIDENTAL = re.compile(
    r"""(?<![\w.])(?:
        \(?\d[\d.]*+(?:\ ?[mµnu]s|s|m\d[\d.]*+s)\b\)?
        | \d++\.\d++\ (?:s|secs?|seconds)\b
        | (?:duration\w*+|elapsed|time|pid|seed|node)\W{1,3}\d[\d.:]*+
        | (?:request|trace|correlation)[\ _-]?id\W{1,4}[\w-]++
        | req_[\da-z]{8,}+
        | (?:at|ts|timestamp)\W{1,4}[12]\d{9}(?:\d{3}){0,3}(?:\.\d++)?\b
        | [12]\d{9}\.\d{3,}+
        | 0x[\da-f]{6,}+
        | /(?:tmp|var/folders)/[\w./-]++
    )
    | (?<!\d)\d\d[:_]\d\d[:_]\d\d(?:[._,]\d++)?""",
    re.IGNORECASE | re.VERBOSE,
)
"""Times, addresses and temporary names, which differ each time that a test fails in the same way."""
_REPORTS_FAILURE = re.compile(
    r"""\A(?:\w*(?:error|exception)(?:[:(]|\Z) | failed(?::\ \D|\ to\b|\Z))
    | \A(?:an\ error\ occurred | traceback\ \(most | <response\ \[[45])
    | \A(?:could\ not | couldn't | cannot | can't | unable\ to | (?:\w+\ )?timed\ out)\b
    | \berrors['"]?[:=]\ ?\[[^]]
    | \b(?:ok|success)['"]?[:=]\ ?false\b
    | \b(?:is_?)?error['"]?[:=]\ ?true
    | \berror['"]?[:=]\ ?(?:['"]\w|\{['"])
    | \bstatus['"]?[:=]\ ?['"](?:error|failed)""",
    re.IGNORECASE | re.VERBOSE,
)
"""Tools for agents often return their errors instead of raising them."""
_OPENS_WITH_FAILURE = re.compile(
    rb"""\s*\{\s* (?:"jsonrpc":\s*"2.0",\s* (?:"id":[^,]{1,80},\s*)?)?
    (?:"(?:ok|success)":\s*false | "error":\s*(?:"\w|\{\s*"|true)
    | "status":\s*"error" | "errors":\s*\[\s*\{\s*"message")""",
    re.VERBOSE,
)
"""A body that is about nothing else, unlike a job's progress with one bad row in it."""


class _Response(NamedTuple):
    status: int
    body: bytes

    @property
    def has_failed(self) -> bool:
        return self.status >= _FIRST_ERROR_STATUS or bool(_OPENS_WITH_FAILURE.match(self.body))

    @property
    def news(self) -> object:
        """What of the body may show progress."""
        if self.has_failed:
            return None
        text = self.body.decode(errors="replace")
        return _INCIDENTAL.sub("", text) if _REPORTS_FAILURE.search(text, 0, _OPENING) else self.body


def gist(call: Call, outcome: Outcome) -> tuple[str | None, bool]:
    """The text to compare, or None if it cannot be, and whether it is an error or a command's output."""
    printed, _, unprinted = outcome.output.partition(UNPRINTED)
    state = unprinted.rpartition(STATE)[2] if STATE in unprinted else ""
    if (
        call.tool == SHELL
        or not outcome.ok
        or state == _FAILED
        or _REPORTS_FAILURE.search(printed, 0, _OPENING)
    ):
        return _INCIDENTAL.sub("", ESCAPED_BREAK.sub(" ", printed)), True
    return None if state == _UNKNOWABLE else printed + state, False


def hidden_state(result: object, printed: str) -> str:
    """A digest, or nothing if the printed result tells all."""
    if isinstance(result, Iterator | AsyncIterator):
        return _UNKNOWABLE
    if (response := _response(result)) and response.has_failed:
        return _FAILED
    found = list(_hidden(result, lambda _: printed, 0, {}))
    return sha256(ascii(found).encode()).hexdigest()[:16] if found else ""


def _hidden(
    value: object, show: Callable[[object], str], hops: int, seen: Seen, *, is_printed: bool = True
) -> Iterator[object]:
    """Private attributes, headers and the body of an error are left out: they differ with no progress."""
    if type(value) in PLAIN or isinstance(value, bytes):
        yield from () if is_printed else (value,)
    elif hops < _MOST_HOPS and id(value) not in seen and not is_code(value):
        seen[id(value)] = value
        if response := _response(value):
            yield response.status, response.news
            return
        if isinstance(value, Mapping):
            parts = [*value.keys(), *value.values()]
        elif isinstance(value, list | tuple):
            parts = list(value)
        elif is_dataclass(value) and is_printed and not show(value).startswith("<"):
            parts = [getattr(value, field.name) for field in fields(value) if field.repr]
        elif (printed := show(value)).startswith("<") and (state := public_attributes(value)):
            parts, is_printed = list(state.values()), False
        else:
            yield from () if is_printed or " at 0x" in printed else (printed,)
            return
        for part in parts:
            yield from _hidden(part, repr, hops + 1, seen, is_printed=is_printed)


def _response(value: object) -> _Response | None:
    """As httpx and requests keep one, without reading a body that is still to come."""
    state = attributes(value) if hasattr(type(value), "raise_for_status") else {}
    status, body = state.get("status_code"), state.get("_content")
    return _Response(status, body if isinstance(body, bytes) else b"") if isinstance(status, int) else None
