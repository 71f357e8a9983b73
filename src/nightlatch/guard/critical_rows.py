"""Asks a SQL tool's `critical` function about rows.

A test that expects another spelling than it is given says no in silence, and the row is lost. So it is asked
in each that its author may have had in mind, and one yes is enough.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Self

from nightlatch.model.errors import NightlatchError
from nightlatch.undo.rows import Impact
from nightlatch.undo.rows.changes import Row, RowChange

Critical = Callable[[str, Mapping[str, Any]], bool]


class _Text(str):
    """A PostgreSQL value in its text form, which equals both that text and the value."""

    value: object
    was_taken_for_text = False

    @classmethod
    def of(cls, text: object, value: object) -> Self:
        spelt = cls(text)
        spelt.value = value
        return spelt

    def __eq__(self, other: object) -> bool:
        self.was_taken_for_text |= isinstance(other, str)
        return other in (str(self), self.value)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __bool__(self) -> bool:
        return self.value is not False

    __hash__ = str.__hash__


def critical_rows(test: Critical | None, impact: Impact) -> set[str]:
    """Their labels."""
    if test is None:
        return set()
    return {
        change.label
        for change in impact.rows
        if change.before and _is_critical(test, change, change.before, impact.values_of(change))
    }


def _is_critical(test: Critical, change: RowChange, row: Row, values: Mapping[str, object]) -> bool:
    """PostgreSQL quotes names such as "Order"."""
    untried = list(dict.fromkeys((change.table, change.table.replace('"', ""))))
    answers: list[bool] = []
    while untried:
        table = untried.pop()
        try:
            answers.append(_as_text_or_values(partial(test, table), row, values))
        except Exception as error:
            knows_only_the_other = isinstance(error, KeyError) and error.args == (table,)
            if not (knows_only_the_other and (untried or answers)):
                problem = f"Its `critical` function raised {error!r} on {change.label}."
                raise NightlatchError(problem) from error
    return any(answers)


def _as_text_or_values(
    ask: Callable[[Mapping[str, Any]], bool], row: Row, values: Mapping[str, object]
) -> bool:
    if not values:
        return ask(row)
    texts = {name: _Text.of(row[name], value) for name, value in values.items()}
    has_answered = False
    with suppress(Exception):  # asked again below, where an error counts
        if ask({**row, **texts}):
            return True
        has_answered = True
    # Or `row["vital"] != "false"` would say yes to every row.
    unmatched = {name: text.value for name, text in texts.items() if not text.was_taken_for_text}
    try:
        return ask({**row, **unmatched})
    except (TypeError, AttributeError):
        if not has_answered:
            raise
        return False  # it is written for text, as `row["created"].startswith("2019")` is
