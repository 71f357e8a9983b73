"""Takes one INSERT, UPDATE or DELETE apart into its clauses."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from .changes import Unsaved
from .text import Span

_WRITES = ("INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE")
_PLAIN_NAME = re.compile(r'[\w." ]+')
_ENDINGS = ("", "CASCADE", "RESTRICT")
_UNSUPPORTED = "this shape of statement is not supported"


@dataclass
class Statement:
    """Each clause keeps its leading keyword, except `joined` and `condition`."""

    whole: Span
    kind: str
    ctes: Span
    head: Span
    """Everything before WHERE, or before an INSERT's rows."""
    returning: Span
    table: str = ""
    alias: str = ""
    columns: list[Span] = field(default_factory=list)
    values: list[Span] = field(default_factory=list)
    """For an UPDATE, the expression for each of `columns`. Empty where one query sets several."""
    joined: str = ""
    condition: str = ""
    tail: str = ""
    source: Span | None = None
    """For an INSERT, the VALUES or the query."""

    @property
    def tuples(self) -> list[Span] | None:
        """The bracketed rows of a plain INSERT ... VALUES."""
        if self.source is None or self.source.first != "VALUES":
            return None
        rows = self.source[1:].items()
        return rows if all(len(row.cut(")")[1]) == 1 for row in rows) else None


def parse(whole: Span) -> Statement:
    ctes, rest = _one_write(whole, _WRITES[:3])
    body, returning = rest.cut("RETURNING")
    statement = Statement(whole, body.first.lower(), ctes, body, returning)
    rest = body[1:]
    if rest.first == "OR":
        allowed = ("ABORT", "ROLLBACK", "IGNORE") if statement.kind == "insert" else ("ABORT", "ROLLBACK")
        if rest[1:].first not in allowed:
            raise Unsaved(f"OR {rest[1:].first} changes rows that cannot be told in advance")
        rest = rest[2:]
    rest = _read_target(statement, rest)
    (_read_insert if statement.kind == "insert" else _read_search)(statement, rest)
    return statement


def written_table(whole: Span) -> tuple[str, str]:
    """The verb and its table, even of a statement that `parse` gives up on."""
    rest = _one_write(whole, _WRITES)[1]
    return rest.first, _cut_table(rest[3:] if rest[1:].first == "OR" else rest[1:])[0]


def whole_tables(whole: Span) -> list[str]:
    """Those that a DROP TABLE, an ALTER TABLE or a TRUNCATE names. Empty for any other statement."""
    verb, rest = whole.first, whole[1:]
    if verb != "TRUNCATE" and (verb not in ("ALTER", "DROP") or rest.first != "TABLE"):
        return []
    rest = rest[1:] if rest.first == "TABLE" else rest
    rest = rest[2:] if rest.words[:2] == ["IF", "EXISTS"] else rest
    named = [_cut_table(item) for item in ([rest] if verb == "ALTER" else rest.items())]
    if verb == "DROP" and not all(_PLAIN_NAME.fullmatch(name) and it.first in _ENDINGS for name, it in named):
        raise Unsaved(_UNSUPPORTED)  # a name that was misread would pass for a table that is gone already
    return [name for name, _ in named]


def _one_write(whole: Span, verbs: tuple[str, ...]) -> tuple[Span, Span]:
    """The WITH clause, and the rest."""
    if ";" in whole.words:
        raise Unsaved("it is more than one statement")
    ctes, rest = whole.cut(*_WRITES)
    if rest.first not in verbs or ctes.first not in ("", "WITH"):
        raise Unsaved("it is not a plain INSERT, UPDATE or DELETE")
    if any(before == "(" and word in _WRITES and word != "REPLACE" for before, word in pairwise(ctes.words)):
        raise Unsaved("its WITH clause changes data too")
    return ctes, rest


def _cut_table(rest: Span) -> tuple[str, Span]:
    rest = rest[1:] if rest.first in ("INTO", "FROM") else rest
    rest = rest[1:] if rest.first == "ONLY" else rest
    length = 1
    while rest[length : length + 1].first == ".":
        length += 2
    if not (table := str(rest[:length])):
        raise Unsaved(_UNSUPPORTED)
    return table, rest[length:]


def _read_target(statement: Statement, rest: Span) -> Span:
    statement.table, rest = _cut_table(rest)
    if rest.first == "AS":
        statement.alias, rest = str(rest[1:2]), rest[2:]
    elif statement.kind != "insert" and rest.first not in ("", "SET", "USING", "WHERE", "ORDER BY", "LIMIT"):
        statement.alias, rest = str(rest[:1]), rest[1:]
    return rest


def _read_insert(statement: Statement, rest: Span) -> None:
    if rest.first == "(" and rest[1:].first not in ("SELECT", "WITH", "VALUES"):
        names, rest = rest.cut(")")
        statement.columns, rest = names[1:].items(), rest[1:]
    if rest.first == "OVERRIDING":
        rest = rest[3:]
    statement.head = statement.head[: len(statement.head) - len(rest)]
    pairs = list(pairwise(rest.words))
    if ("DO", "UPDATE") in pairs:
        raise Unsaved("ON CONFLICT DO UPDATE changes rows that cannot be told in advance")
    end = pairs.index(("ON", "CONFLICT")) if ("ON", "CONFLICT") in pairs else len(rest)
    statement.source, statement.tail = rest[:end], str(rest[end:])


def _read_search(statement: Statement, rest: Span) -> None:
    rest, tail = rest.cut("ORDER BY", "LIMIT")
    rest, where = rest.cut("WHERE")
    statement.head = statement.head[: len(statement.head) - len(where) - len(tail)]
    settings, joined = rest.cut("FROM", "USING")
    statement.joined, statement.condition, statement.tail = str(joined[1:]), str(where[1:]), str(tail)
    if settings.first != ("SET" if statement.kind == "update" else "") or len(where) == 1:
        raise Unsaved(_UNSUPPORTED)
    for setting in settings[1:].items() if settings else ():
        target, rest = setting.cut("=")
        names, values = [target], [rest[1:]]
        if target.first == "(":
            row = rest[2:] if rest[1:].first == "ROW" else rest[1:]
            names, values = target[1:-1].items(), row[1:-1].items()
        if values[0].first in ("SELECT", "WITH"):
            values = [rest[:0]] * len(names)
        elif len(names) != len(values) or not all(values):
            raise Unsaved(_UNSUPPORTED)
        statement.columns += names
        statement.values += values
