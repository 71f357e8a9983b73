"""Asks a SQL tool's `critical` function about rows.

A test that expects another spelling than it is given says no in silence, and the row is lost. So it is asked
in each that its author may have had in mind, and one yes is enough.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, Self

from nightlatch.model.errors import NightlatchError
from nightlatch.undo.rows import Impact
from nightlatch.undo.rows.changes import Row, RowChange

Critical = Callable[[str, Mapping[str, Any]], bool]
_Ask = Callable[[Mapping[str, Any]], bool]

_MOST_TRIES = 64
_OF_THE_WRONG_FORM = (TypeError, AttributeError, ValueError)


class PostgresText(str):
    """A PostgreSQL value in its text form, which equals both that text and the value."""

    value: object
    was_taken_for_text = False

    @classmethod
    def of(cls, text: str, value: object) -> Self:
        spelt = cls(text)
        spelt.value = value
        return spelt

    def __eq__(self, other: object) -> bool:
        self.was_taken_for_text |= isinstance(other, str)
        return other in (str(self), self.value)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __bool__(self) -> bool:
        return bool(self.value)

    __hash__ = str.__hash__


class _WatchedRow(dict[str, Any]):
    def __init__(self, columns: Mapping[str, object]) -> None:
        super().__init__(columns)
        self.read: dict[str, None] = {}

    def __getitem__(self, name: str) -> Any:
        self.read[name] = None
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        self.read[name] = None
        return super().get(name, default)


class _Try(NamedTuple):
    answer: bool | Exception
    read: frozenset[str]
    """The columns that the test got to."""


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
            answers.append(_in_any_form(partial(test, table), row, values))
        except Exception as error:
            knows_only_the_other = isinstance(error, KeyError) and error.args == (table,)
            if not (knows_only_the_other and (untried or answers)):
                problem = f"Its `critical` function raised {error!r} on {change.label}."
                raise NightlatchError(problem) from error
    return any(answers)


def _in_any_form(ask: _Ask, row: Row, values: Mapping[str, object]) -> bool:
    """An error is put down to the form only if another try got as far, and answered."""
    if not values:
        return ask(row)
    tries = []
    for attempt in islice(_tries(ask, row, values, {}), _MOST_TRIES):
        if attempt.answer is True:
            return True
        tries.append(attempt)
    answered = {attempt.read for attempt in tries if attempt.answer is False}
    for error, read in reversed(tries):
        if isinstance(error, Exception) and not (
            isinstance(error, _OF_THE_WRONG_FORM) and any(read <= other for other in answered)
        ):
            raise error
    return False


def _tries(
    ask: _Ask, row: Row, values: Mapping[str, object], settled: Mapping[str, object]
) -> Iterator[_Try]:
    """With the columns of `values` as they are saved, and then with each one that it read as its value."""
    saved = {
        name: PostgresText.of(text, value) if isinstance(text := row[name], str) else text
        for name, value in values.items()
    }
    watched = _WatchedRow({**row, **saved, **settled})
    try:
        answer: bool | Exception = bool(ask(watched))
    except Exception as error:  # the user's own code may raise anything
        answer = error
    yield _Try(answer, frozenset(watched.read))
    # One that was compared with text stays text, or `row["vital"] != "false"` would hold every row.
    left = {name: values[name] for name in values if not getattr(saved[name], "was_taken_for_text", False)}
    kept = {**settled, **{name: saved[name] for name in values if name not in left}}
    if left and not watched.read:  # it took the row whole, as `Order(**row)` does
        if isinstance(answer, Exception):
            return  # so nothing tells which columns it wants as text, and a no would be a guess
        yield from _tries(ask, row, {}, {**kept, **left})
    for name in [name for name in watched.read if name in left]:
        value = left.pop(name)
        yield from _tries(ask, row, left, {**kept, name: value})
        kept[name] = saved[name]
