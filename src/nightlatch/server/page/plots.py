"""Lays out a bar for each night. Across is in percent, so that a plot fits any width."""

from collections.abc import Sequence
from dataclasses import dataclass

from nightlatch.review.nights import NIGHTS

FLOOR = 104
"""How far down the bars stand, in pixels."""
_TALLEST = 84
_FILL = 0.66


@dataclass(frozen=True)
class Bar:
    date: str
    value: float | None
    is_odd: bool
    left: float
    width: float
    height: float

    @property
    def top(self) -> float:
        return FLOOR - self.height

    @property
    def middle(self) -> float:
        return round(self.left + self.width / 2, 2)


def bars(nights: Sequence[tuple[str, float | None, bool]]) -> list[Bar]:
    """From (date, value, is an outlier), with the latest night at the right edge."""
    slots = max(NIGHTS, len(nights))
    pitch, most = 100 / slots, max((value or 0 for _, value, _ in nights), default=0) or 1
    return [
        Bar(
            date,
            value,
            is_odd,
            left=round((slot + (1 - _FILL) / 2) * pitch, 2),
            width=round(_FILL * pitch, 2),
            height=0 if value is None else max(2, round(_TALLEST * value / most)),
        )
        for slot, (date, value, is_odd) in enumerate(nights, slots - len(nights))
    ]
