"""What the breaker compares of a call's result, to tell whether the call makes progress."""

import re
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from hashlib import sha256

from nightlatch.guard.objects import PLAIN, Seen, attributes, is_code, public_attributes
from nightlatch.model.calls import SHELL, STATE, UNPRINTED, Call, Outcome

_MOST_HOPS = 6
_FIRST_ERROR_STATUS = 400
_OPENING = 500
_UNKNOWABLE = "?"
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


def gist(call: Call, outcome: Outcome) -> tuple[str | None, bool]:
    """The text to compare, or None if it cannot be, and whether it is an error or a command's output."""
    printed, _, unprinted = outcome.output.partition(UNPRINTED)
    if call.tool == SHELL or not outcome.ok or _REPORTS_FAILURE.search(printed, 0, _OPENING):
        return _INCIDENTAL.sub("", printed), True
    state = unprinted.rpartition(STATE)[2] if STATE in unprinted else ""
    return None if state == _UNKNOWABLE else printed + state, False


def hidden_state(result: object, printed: str) -> str:
    """A digest, or nothing if the printed result tells all."""
    if isinstance(result, Iterator | AsyncIterator):
        return _UNKNOWABLE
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
        status = attributes(value).get("status_code") if hasattr(type(value), "raise_for_status") else None
        if isinstance(status, int):
            body = attributes(value).get("_content")
            opening = body[:_OPENING].decode(errors="replace") if isinstance(body, bytes) else ""
            yield status, None if status >= _FIRST_ERROR_STATUS or _REPORTS_FAILURE.search(opening) else body
            return
        if isinstance(value, Mapping):
            parts = [*value.keys(), *value.values()]
        elif isinstance(value, list | tuple):
            parts = list(value)
        elif (printed := show(value)).startswith("<") and (state := public_attributes(value)):
            parts, is_printed = list(state.values()), False
        else:
            yield from () if is_printed or " at 0x" in printed else (printed,)
            return
        for part in parts:
            yield from _hidden(part, repr, hops + 1, seen, is_printed=is_printed)
