"""What an action did to rows, a line for each."""

from collections.abc import Iterator

from nightlatch.ledger.ledger import Ledger
from nightlatch.ledger.redaction import redact, redact_text
from nightlatch.model.text import counted, one_line
from nightlatch.undo import saved_rows
from nightlatch.undo.actions import Action
from nightlatch.undo.rows import rows_in
from nightlatch.undo.rows.changes import Row, RowChange, Value

_MOST_ROWS = 200
_LONGEST_VALUE = 80


def row_diff(ledger: Ledger, action: Action) -> Iterator[str]:
    for saved in action.rows:
        if not ledger.fetch(saved.images):  # they have expired, or the trash was emptied
            continue
        rows = rows_in(saved_rows.fetch(ledger, saved)[1])
        yield from (f"{one_line(_described(row), 1000)}\n" for row in rows[:_MOST_ROWS])
        if more := len(rows[_MOST_ROWS:]):
            yield f"And {counted(more, 'more row')}\n"


def _described(row: RowChange) -> str:
    before, after = _shown(row.before), _shown(row.after)
    names = [name for name in row.changed if (before and after) or name not in (*row.key, "rowid")]
    values = (f"{name} {' → '.join(it[name] for it in (before, after) if name in it)}" for name in names)
    what = {"insert": "inserted", "update": "updated", "delete": "deleted"}[row.kind]
    heading = f"Row {redact_text(row.label)} {what}{' by cascade' * (not row.direct)}"
    return f"{heading}: {', '.join(values)}" if names else heading


def _shown(row: Row | None) -> dict[str, str]:
    return {name: _spelled(value) for name, value in redact(row or {}).items()}


def _spelled(value: Value) -> str:
    if isinstance(value, bytes):
        return counted(len(value), "byte")
    return "NULL" if value is None else one_line(repr(value), _LONGEST_VALUE)
