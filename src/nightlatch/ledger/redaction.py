"""Takes secrets out of text before it is recorded or shown.

A person approves what the card shows, so a pattern never swallows anything that a shell could run: a
secret ends at an operator or a substitution, even inside quotes. Every pattern takes linear time.
"""

import math
import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

from nightlatch.ledger import sql_values

MARK = "[redacted]"

_NAMES = ("password", "passwd", "passphrase", "secret", "token", "credential", "cookie", "authorization")
_KEYS = ("api", "access", "private", "signing", "encryption", "account", "license", "master", "auth")
_NAME = rf"(?:{'|'.join(_NAMES)}|(?:{'|'.join(_KEYS)})[_-]?key|(?-i:_KEY)\b|_pwd\b|_pass\b|_auth\b)"
_NAME_HINTS = (*_NAMES, "key", "_pwd", "_pass", "_auth")
_SUFFIX = r"(?:s|[_-]?key(?:[_-]base)?|[_-]?value|[_-]\d{1,3})?"
_BARE = r"""(?:[^\s"'`;|&<>()$\\,]|\$(?![({])|,(?![A-Za-z_]\w{0,62} ?=))++"""
"""It also ends before the next assignment of a list, as in SQL's `SET password=?,role=?`."""
_QUOTED = r"""(?:[^\n"'`;|&<>$]|\$(?![({]))++"""
_VALUE = rf"""(?![$=]|\[redacted\])(?P<secret>(?<=["']){_QUOTED}|{_BARE})"""
_CARD = r"(?:(?<![a-z])(?:(?:credit|debit)?cards?|cc(?=[_-]?n))|(?-i:Cards?))"
_CARD_NAME = rf"{_CARD}(?:(?:[_-]|\[|%5B)?(?:number|num|no))?"
_CARD_HINTS = ("card", "cc_n", "cc-n", "ccn")
_CARD_CODE_NAME = r"(?:cv[cv]2?|card[_-]?security[_-]?code)"
_CARD_CODE_HINTS = ("cvv", "cvc", "card")
_BREAK = r"(?:(?:\r?\n|\\+n) *+)"
_ASSIGNED = r"""(?:\\?["'])?(?:=| = |: ?)(?:\\?["'])?(?!(?i:bearer|basic|token) )"""
_CARD_GIVEN = rf"(?:\]|%5D)?{_ASSIGNED}"
"""Also as in a form: `card[number]=`."""
_WORD_START = r"(?:(?<![\w-])|(?<=\\[nrt]))"
"""Bytes and JSON spell a line's end with a letter."""
_TOKENS = {
    **{f"gh{kind}_": rf"gh{kind}_[A-Za-z0-9]{{20,}}" for kind in "pousr"},
    "github_pat_": r"github_pat_\w{20,}",
    "glpat-": r"glpat-[\w-]{16,}",
    "sk-": r"sk-[\w-]{20,}",
    "k_live_": r"[sr]k_live_\w{10,}",
    "k_test_": r"[sr]k_test_\w{10,}",
    "whsec_": r"whsec_\w{16,}",
    "xox": r"xox[abeprs]-[\w-]{10,}",
    "akia": r"AKIA[A-Z0-9]{16}",
    "asia": r"ASIA[A-Z0-9]{16}",
    "aiza": r"AIza[\w-]{30,}",
    "ya29.": r"ya29\.[\w-]{20,}",
    "nlt_": r"nlt_[a-z0-9]{10}_[0-9a-f]{16,}",
    "npm_": r"npm_[A-Za-z0-9]{30,}",
    "pypi-": r"pypi-[\w-]{40,}",
    "hf_": r"hf_[A-Za-z0-9]{30,}",
    "sg.": r"SG\.[\w-]{16,}+\.[\w-]{16,}",
    "eyj": r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}",
}


class _Pattern(NamedTuple):
    hints: tuple[str, ...]
    """Lower-case text, one of which is in anything that matches. Most events hold none, and skip the rest."""
    expression: re.Pattern[str]


def _pattern(hints: tuple[str, ...], expression: str) -> _Pattern:
    return _Pattern(hints, re.compile(expression))


_PATTERNS = (
    _pattern(
        ("private key",),
        rf"PRIVATE KEY(?: BLOCK)?-----{_BREAK}(?P<secret>(?:[\w+/=]++{_BREAK})*+(?:[\w+/=]{{16,}})?)",
    ),
    _pattern(("://",), r"""://[^\s/:@"'`;|&<>$]{0,200}+:(?P<secret>[^\s/"'`;|&<>$()]{1,500})@"""),
    _pattern(("bearer ",), r"(?i:bearer) ++(?P<secret>[\w.~+/=-]{8,})"),
    _pattern(("authorization",), r"""(?i:authorization["']?: *+["']?\w{1,12}) (?P<secret>[\w.~+/=-]{4,})"""),
    _pattern(("hooks.slack.com",), r"hooks\.slack\.com/services/(?P<secret>[\w/]++)"),
    _pattern(_NAME_HINTS, rf"(?i:{_NAME}(?:_hash)?){_ASSIGNED}{sql_values.HASHED}'{_VALUE}"),
    _pattern(
        _NAME_HINTS,
        rf"(?i:{_NAME}{_SUFFIX}){_ASSIGNED}{_VALUE}",
    ),
    _pattern(_NAME_HINTS, rf"""(?i:--[a-z-]{{0,30}}{_NAME}|aws_secret_access_key) ["']?(?!-){_VALUE}"""),
    _pattern(("curl",), rf"""\s(?:-u|--user)[ =]?["']?[^\s:"'`;|&<>$]{{0,100}}+:(?!//){_VALUE}"""),
    _pattern(("mysql", "mariadb"), rf"""\b(?:mysql|mariadb)[^\n;|&]{{0,200}}? -p["']?{_VALUE}"""),
    _pattern(
        ("sshpass", "login", "redis-cli"),
        rf"""(?:sshpass -p|login\b[^\n;|&]{{0,200}}? -p|redis-cli[^\n;|&]{{0,200}}? -a) ["']?{_VALUE}""",
    ),
    _pattern(("password",), rf"""(?i:password) ["']{_VALUE}"""),
    _pattern(("identified by",), rf"""(?i:identified by) ["']{_VALUE}"""),
    _pattern(_CARD_HINTS, rf"(?i:{_CARD_NAME}){_CARD_GIVEN}(?P<secret>(?:\d[ -]?){{8,14}}\d)[ -]?\d{{4}}\b"),
    _pattern(
        _CARD_HINTS,
        r"(?i:\b(?:master)?card(?: (?:number|no\.?|is|was)){0,2}:?) "
        r"(?P<secret>[2-6](?:[ -]?\d){10,11})[ -]?\d{4}\b",
    ),
    _pattern(_CARD_CODE_HINTS, rf"(?i:{_CARD_CODE_NAME}){_CARD_GIVEN}(?P<secret>\d{{3,4}})\b"),
    _pattern(_CARD_HINTS, r"""--[a-z-]{0,30}card-(?:number|num|no) ["']?(?P<secret>\d{9,15})\d{4}\b"""),
    _pattern(_CARD_CODE_HINTS, rf"""--(?:card-)?{_CARD_CODE_NAME} ["']?(?P<secret>\d{{3,4}})\b"""),
    _pattern(
        ("auth=", "auth =", "auth("),
        rf"""(?:\bauth ?= ?|(?:Basic|Digest)Auth)[(\[]["'][^\n"']{{0,100}}+["'], ?["']{_VALUE}""",
    ),
    *(_pattern((hint,), rf"{_WORD_START}(?P<secret>{token})") for hint, token in _TOKENS.items()),
)
_HINTS = tuple(
    {hint for pattern in _PATTERNS for hint in pattern.hints}
    | {'"pwd"', '"pass"', 'auth"', "nan", "infinity", "values", '"params"', '"parameters"'}
)
_SECRET_FIELD = re.compile(rf"(?i:{_NAME}(?:[_-]?key|[_-]?value)?$|^(?:pwd|pass|auth|credentials|secrets)$)")
_SIGN_IN_FIELD = re.compile(r"(?:(?:basic|digest|http|proxy|smtp)[_-]?)?auth|credentials", re.IGNORECASE)
_CARD_CODE_FIELD = re.compile(rf"{_CARD_CODE_NAME}]?$", re.IGNORECASE)
_CARD_FIELD = re.compile(rf"{_CARD_NAME}]?$", re.IGNORECASE)
_CARD_NUMBER = re.compile(r"(?:\d[ -]?){9,15}(\d{4})")
_PRIVATE_COLUMN = re.compile(
    rf"^(?!(?:is|has|must|needs?|requires?)_)\w{{0,60}}?(?:password|passwd|passphrase|pwd"
    rf"|(?:{'|'.join(_KEYS)}|secret)_?key|(?:access|api|app|auth|client|refresh|reset|session|totp|webhook)"
    rf"_?(?:token|secret)|{_CARD_NAME}|{_CARD_CODE_NAME})(?:_?hash)?$",
    re.IGNORECASE,
)
"""Fewer than the secret fields, since a bare `token` or `secret` is as often a coin or a label."""
_SWITCH = re.compile(r".?|true|false|yes|no|on|off", re.IGNORECASE)
_SQL_LITERAL = re.compile(rf"\s*+(?:{sql_values.HASHED})?[EN]?'{_VALUE}")
_SQL_FIELDS = ("query", "sql", "statement")
_PARAMETER_FIELDS = ("params", "parameters")


def needs_redacting(encoded: str) -> bool:
    """A quick look at JSON text. False means that `redact` would change nothing."""
    return _any_hint()(encoded.lower())


@cache
def _any_hint() -> Callable[[str], bool]:
    """pydantic's engine finds any of many words in one pass, where `re` tries each at every letter."""
    from pydantic_core import SchemaValidator, core_schema

    pattern = "|".join(map(re.escape, _HINTS))
    return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python


def redact_text(text: str) -> str:
    lowered = text.lower()
    if "values" in lowered:
        text = _without_inserted_secrets(text)
    for hints, expression in _PATTERNS:
        if any(map(lowered.__contains__, hints)):
            text = expression.sub(_blank, text)
    return text


def redact(value: Any) -> Any:
    """A JSON value without its secrets, and without the numbers that strict JSON cannot spell."""
    if isinstance(value, str):
        return redact_text(value)
    if isinstance(value, Mapping):
        fields = {**value, **_without_secret_parameters(value)}
        return {redact_text(name): _field(name, item) for name, item in fields.items()}
    if isinstance(value, list | tuple):
        return [redact(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _without_inserted_secrets(text: str) -> str:
    pieces, done, is_private = list[str](), 0, cache(_PRIVATE_COLUMN.search)
    for column, start in sql_values.inserted(text):
        if is_private(column) and (literal := _SQL_LITERAL.match(text, start)):
            pieces += text[done : literal.start("secret")], _in_column(column, literal["secret"])
            done = literal.end()
    return "".join(pieces) + text[done:]


def _without_secret_parameters(call: Mapping[str, Any]) -> dict[str, Any]:
    field = next((it for it in _PARAMETER_FIELDS if isinstance(call.get(it), Mapping | list | tuple)), "")
    query = field and next((call[it] for it in _SQL_FIELDS if isinstance(call.get(it), str)), "")
    if not query:
        return {}
    is_named = isinstance(call[field], Mapping)
    given = dict(call[field] if is_named else enumerate(call[field]))
    uses = [(column, key) for column, key in sql_values.parameters(query, len(given)) if key in given]
    public = {key for column, key in uses if not _PRIVATE_COLUMN.search(column)}
    given |= {key: _in_column(column, given[key]) for column, key in uses if key not in public}
    return {field: given if is_named else list(given.values())}


def _in_column(column: str, value: Any) -> Any:
    """A switch, as in `reset_password = 1`, stays."""
    if _CARD_FIELD.search(column) or _CARD_CODE_FIELD.search(column):
        return _field(column, value)
    return MARK if isinstance(value, str) and not _SWITCH.fullmatch(value) else value


def _field(name: str, value: Any) -> Any:
    if is_secret(name, value):
        return MARK
    if isinstance(value, list | tuple) and len(value) == 2 and _SIGN_IN_FIELD.fullmatch(name):
        user, password = value  # as HTTP clients take it. With no password, the user is a key
        return [redact(user) if password else _field("password", user), _field("password", password)]
    if _CARD_CODE_FIELD.search(name) and type(value) in (str, int) and str(value).strip().isdigit():
        return MARK
    return _card(value) if _CARD_FIELD.search(name) else redact(value)


def _card(value: Any) -> Any:
    if isinstance(value, Mapping) and "number" in value:
        return {**redact(value), "number": _card(value["number"])}
    if isinstance(value, list | tuple):
        return [_card(item) for item in value]
    number = _CARD_NUMBER.fullmatch(str(value).strip()) if type(value) in (str, int) else None
    return f"{MARK} {number[1]}" if number else redact(value)


def is_secret(name: str, value: object) -> bool:
    return (
        isinstance(value, str | int)
        and not isinstance(value, bool)
        and bool(value and _SECRET_FIELD.search(name))
    )


def _blank(match: re.Match[str]) -> str:
    start, end = match.span("secret")
    if start == end:
        return match[0]
    return match.string[match.start() : start] + MARK + match.string[end : match.end()]
