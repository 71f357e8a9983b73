"""Cuts SQL text into statements where the server would, which depends on how it reads quotes and comments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

Dialect = Literal["postgres", "mysql", "sqlite", "duckdb", "clickhouse", "tsql"]

_QUOTED = r"""'[^']*+'?|"[^"]*+"?"""
_ESCAPED = r"""'(?:\\.|[^'\\])*+'?|"(?:\\.|[^"\\])*+"?|`[^`]*+`?"""
_POSTGRES = r"[eE]'(?:\\.|''|[^'\\])*+'?|(?P<tag>\$(?:[^\W\d]\w*+)?\$).*?(?:(?P=tag)|\Z)|" + _QUOTED
_BRACKETED = _QUOTED + r"|`[^`]*+`?|\[[^\]]*+\]?"
_QUOTES = {"postgres": _POSTGRES, "duckdb": _POSTGRES, "mysql": _ESCAPED, "clickhouse": _ESCAPED}
_COMMENT_MARK = re.compile(r"/\*|\*/")


@dataclass(frozen=True, slots=True)
class Piece:
    text: str
    tokens: tuple[str, ...] = ()
    """Without spaces and comments. Empty for a command to the client itself."""
    code: str = ""
    """The text as the server reads it: comments are gone, except those that MySQL executes."""


@cache
def _token(dialect: Dialect) -> re.Pattern[str]:
    comment = r"--[^\n\r]*" if dialect in ("postgres", "duckdb") else r"--[^\n]*"
    if dialect == "mysql":
        comment = r"(?:--(?=\s|\Z)|#)[^\n]*|/\*M?!\d*"
    quotes = _QUOTES.get(dialect, _BRACKETED)
    return re.compile(rf"(?P<blank>[\s\ufeff]+|{comment})|/\*|\*/|{quotes}|[\w\0][\w$\0]*|.", re.DOTALL)


def split(text: str, dialect: Dialect, client_command: re.Pattern[str] | None = None) -> Iterator[Piece]:
    """`client_command` matches a client's own commands; its group `opening`, only between statements."""
    tokens: list[str] = []
    code: list[str] = []
    start, text = 0, text.removeprefix("\ufeff")
    for position, token, is_command in _scan(text, dialect, client_command):
        if is_command or (token == ";" and not _is_inside_trigger(tokens, dialect)):
            if tokens:
                yield Piece(text[start:position].strip(), tuple(tokens), "".join(code).strip())
            if is_command:
                yield Piece(token.strip())
            tokens, code, start = [], [], position + len(token)
        else:
            code.append(token)
            if token != " ":
                tokens.append(token)
    if tokens:
        yield Piece(text[start:].strip(), tuple(tokens), "".join(code).strip())


def _scan(
    text: str, dialect: Dialect, client_command: re.Pattern[str] | None
) -> Iterator[tuple[int, str, bool]]:
    pattern, position, at_start = _token(dialect), 0, True
    while match := pattern.match(text, position):
        command = client_command.match(text, position) if client_command else None
        if command and (at_start or command.lastgroup != "opening"):
            yield position, command[0], True
            position, at_start = command.end(), True
            continue
        token, end = match[0], match.end()
        if token == "/*":
            token, end = " ", _comment_end(text, end, nests=dialect not in ("mysql", "sqlite"))
        elif token == "*/" and text.startswith("*", end):
            token, end = "*", end - 1
        elif match["blank"] or token == "*/":
            token = " "
        yield position, token, False
        position, at_start = end, token == ";" or (at_start and token == " ")


def _comment_end(text: str, position: int, *, nests: bool) -> int:
    if not nests:
        end = text.find("*/", position)
        return len(text) if end < 0 else end + 2
    depth = 1
    for mark in _COMMENT_MARK.finditer(text, position):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return mark.end()
    return len(text)


def _is_inside_trigger(tokens: list[str], dialect: Dialect) -> bool:
    opening = " ".join(tokens[:3]).upper()
    triggers = ("CREATE TRIGGER ", "CREATE TEMP TRIGGER", "CREATE TEMPORARY TRIGGER")
    return dialect == "sqlite" and opening.startswith(triggers) and "".join(tokens[-2:]).upper() != ";END"
