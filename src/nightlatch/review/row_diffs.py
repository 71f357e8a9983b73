"""What an action did to rows, a line for each."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from nightlatch.ledger.ledger import Ledger
from nightlatch.ledger.redaction import MARK, is_secret, redact, redact_text
from nightlatch.model.text import counted, one_line
from nightlatch.undo import saved_rows
from nightlatch.undo.actions import Action
from nightlatch.undo.rows import rows_in
from nightlatch.undo.rows.changes import Row, RowChange, Value

_MOST_ROWS = 200
_LONGEST_VALUE = 80
_SETTING = re.compile(r"[a-z][\w.:-]*|[A-Z\d_]+")
"""Spelled as a program names things, unlike the product "Cookie"."""
_PRIVATE = re.compile(
    r"(?:passw(?:or)?d|pwd?|secret|token|key)_?(?:hash|digest|salt)$|(?:^|_)ssn$", re.IGNORECASE
)
"""Columns that the ledger never sees, since saved rows are encrypted."""


def row_diff(ledger: Ledger, action: Action) -> Iterator[str]:
    for saved in action.rows:
        if not ledger.fetch(saved.images):  # they have expired, or the trash was emptied
            continue
        rows = rows_in(saved_rows.fetch(ledger, saved)[1])
        yield from (f"{one_line(_described(row), 1000)}\n" for row in rows[:_MOST_ROWS])
        if more := len(rows[_MOST_ROWS:]):
            yield f"And {counted(more, 'more row')}\n"


def _described(row: RowChange) -> str:
    columns = row.before or row.after or {}
    subjects = (str(columns.get(it)) for it in (*row.key, "key", "name"))
    is_about_a_secret = any(_SETTING.fullmatch(it) and _is_private(it) for it in subjects)
    sides = [_shown(row.table, side, is_about_a_secret) for side in (row.before, row.after) if side]
    names = [name for name in row.changed if sides[1:] or name not in (*row.key, "rowid")]
    values = (f"{name} {_from_the_difference([it[name] for it in sides if name in it])}" for name in names)
    what = {"insert": "inserted", "update": "updated", "delete": "deleted"}[row.kind]
    heading = f"Row {redact_text(row.label)} {what}{' by cascade' * (not row.direct)}"
    return f"{heading}: {', '.join(values)}" if names else heading


def _is_private(name: str) -> bool:
    return is_secret(name, "x") or bool(_PRIVATE.search(name))


def _shown(table: str, row: Row, is_about_a_secret: bool) -> dict[str, str]:
    hidden = {name: MARK for name, it in row.items() if it and (is_about_a_secret or _is_private(name))}
    (shown,) = redact({table: {**row, **hidden}}).values()  # a `number` is a card's in the table `cards`
    return {name: _spelled(value) for name, value in shown.items()}


def _spelled(value: Value) -> str:
    if isinstance(value, bytes):
        return counted(len(value), "byte")
    return "NULL" if value is None else repr(value)


def _from_the_difference(values: list[str]) -> str:
    alike = next((place for place, it in enumerate(zip_longest(*values)) if len(set(it)) > 1), 0)
    if alike > _LONGEST_VALUE // 2:
        values = [f"…{value[alike - _LONGEST_VALUE // 4 :]}" for value in values]
    return " → ".join(one_line(value, _LONGEST_VALUE) for value in values)
