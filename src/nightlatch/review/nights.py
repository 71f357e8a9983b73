"""Cost and duration, night by night."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from statistics import median

from nightlatch.hosts.doctor import CANARY_RUN
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.events import Event
from nightlatch.review.sections import Night

NIGHTS = 14
FEWEST_TO_COMPARE = 4
_NOON = timedelta(hours=12)
_SIGNS_OF_WORK = ("run.started", "call", "agent.ended", "task.gate-passed", "task.gate-failed")
_ODD_DEVIATIONS = 5.2  # a modified z-score of 3.5
_ODD_FACTOR = 2


def recent_nights(ledger: Ledger) -> list[Night]:
    """Oldest first, and only those on which something ran."""
    tonight = (datetime.fromtimestamp(time.time()) - _NOON).date()
    days = [tonight - timedelta(days=back) for back in range(NIGHTS - 1, -2, -1)]
    edges = [ledger.seq_at((datetime(day.year, day.month, day.day) + _NOON).timestamp()) for day in days]
    calls, tasks = ledger.latest_calls(), {task.name: task.latest for task in ledger.subjects("task")}
    spans = [
        (run.name, run.opened, max(calls.get(run.name, run.opened), tasks.get(run.name, 0)))
        for run in ledger.subjects("run")
        if run.name != CANARY_RUN
    ]
    nights = []
    for day, after, last in zip(days, edges, edges[1:], strict=False):
        runs = [name for name, first, latest in spans if first <= last and latest > after]
        if night := _night(ledger, day, runs, after, last + 1):
            nights.append(night)
    durations, costs = [night.seconds for night in nights], [night.money for night in nights]
    return [
        replace(night, odd_duration=_is_odd(index, durations), odd_cost=_is_odd(index, costs))
        for index, night in enumerate(nights)
    ]


def _night(ledger: Ledger, day: date, runs: Sequence[str], after: int, before: int) -> Night | None:
    durations, costs = [], []
    for run in runs:
        ends = (
            _first_work(ledger.events(run=run, kind=kind, after=after, before=before, newest_first=newest))
            for kind in _SIGNS_OF_WORK
            for newest in (False, True)
        )
        times = [at for at in ends if at is not None]
        if times:
            durations.append(max(times) - min(times))
            if (total := _spent_before(ledger, run, before)) is not None:
                costs.append(total - (_spent_before(ledger, run, after + 1) or 0))
    money = round(sum(costs), 6) if costs else None
    return Night(day.isoformat(), len(durations), round(sum(durations), 1), money) if durations else None


def _first_work(events: Iterable[Event]) -> float | None:
    """A command that was carried out on approval, hours later, is the person's doing and not the run's."""
    return next((event.at for event in events if "rollback" not in event.body), None)


def _spent_before(ledger: Ledger, run: str, before: int) -> float | None:
    usage = next(ledger.events(subject=f"usage:{run}", before=before, newest_first=True, limit=1), None)
    return float(usage.body["money"]) if usage and usage.body["money"] is not None else None


def _is_odd(index: int, values: Sequence[float | None]) -> bool:
    """Far from the other nights' median, both by their own spread and by a plain factor."""
    value = values[index]
    others = [other for at, other in enumerate(values) if at != index and other is not None]
    if value is None or len(others) < FEWEST_TO_COMPARE:
        return False
    usual = median(others)
    spread = median(abs(other - usual) for other in others)
    return abs(value - usual) > _ODD_DEVIATIONS * spread and max(value, usual) > _ODD_FACTOR * min(
        value, usual
    )
