"""Where a statement's new values come from. Binding one from the clock would make every approval stale."""

from .targets import Targets
from .text import Span

_CLOCKS = {"CURRENT_TIMESTAMP", "CURRENT_TIME", "CURRENT_DATE", "LOCALTIME", "LOCALTIMESTAMP", "'NOW'"}
_CLOCKS |= {"NOW", "STATEMENT_TIMESTAMP", "TRANSACTION_TIMESTAMP"}
_CLOCKS_BY_DEFAULT = {"AGE", "DATE", "TIME", "DATETIME", "JULIANDAY", "UNIXEPOCH", "STRFTIME"}
"""These functions read the clock when they are given no time."""


def may_read_the_clock(statement: Span) -> bool:
    return not (_CLOCKS | _CLOCKS_BY_DEFAULT).isdisjoint(statement.words)


def set_from_other_rows(targets: Targets) -> list[str]:
    """The columns of an UPDATE whose new values can move with other rows, and with nothing else."""
    statement, session = targets.statement, targets.session
    if statement.kind != "update":
        return []
    joined = Span.of(statement.joined, session.dialect)

    def is_steady(*parts: Span) -> bool:
        names = {token.value.lower() for part in parts for token in part.tokens}
        given = (targets.params.get(token.value) for part in parts for _, token in part.parameters)
        if "now" in names or any(isinstance(it, str) and it.strip().lower() == "now" for it in given):
            return False
        return not (any(map(_reads_the_clock, parts)) or session.has_code_named(names))

    settings = zip(targets.columns, statement.values, strict=True)
    taken = [name for name, value in settings if (joined or "SELECT" in value.words) and is_steady(value)]
    return taken if taken and is_steady(statement.ctes, joined) else []


def _reads_the_clock(part: Span) -> bool:
    for place, word in enumerate(part.words):
        if word in _CLOCKS:
            return True
        if word in _CLOCKS_BY_DEFAULT and part[place + 1 : place + 2].first == "(":
            inside = part[place + 1 :].cut(")")[0][1:]
            if not inside or (word in ("AGE", "STRFTIME") and len(inside.items()) == 1):
                return True
    return False
