"""Tasks that are queued every day at a time of day."""

import re
import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from datetime import time as TimeOfDay
from zoneinfo import ZoneInfo, available_timezones

from nightlatch.fleet import cargo
from nightlatch.fleet.queueing import enqueue
from nightlatch.fleet.shipments import Shipment
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError
from nightlatch.model.events import Event
from nightlatch.model.people import person
from nightlatch.policy.yaml_files import suggest
from nightlatch.runs.journal import TOPIC as TASKS
from nightlatch.runs.state import Status

_TOPIC, _ON = "schedule", "on"
_ADDED, _QUEUED, _SKIPPED = "schedule.added", "schedule.queued", "schedule.skipped"


@dataclass(frozen=True)
class Daily:
    """Once a day. A time that the clocks skip comes that much later, and one that they repeat comes first."""

    at: str
    zone: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]", self.at):
            raise NightlatchError(f"{self.at[:40]!r} is not a time of day, as 02:30 is.")
        try:
            ZoneInfo(self.zone)
        except (KeyError, ValueError, OSError):
            hint = suggest(self.zone, available_timezones()) or " Use a name such as Europe/Paris."
            raise NightlatchError(f"Unknown time zone {self.zone[:100]!r}.{hint}") from None

    def last(self, now: float) -> float:
        return max(moment for moment in self._around(now) if moment <= now)

    def next(self, now: float) -> float:
        return min(moment for moment in self._around(now) if moment > now)

    def _around(self, now: float) -> list[float]:
        zone, (hour, minute) = ZoneInfo(self.zone), map(int, self.at.split(":"))
        days = (datetime.fromtimestamp(now, zone).date() + timedelta(offset) for offset in range(-2, 3))
        return [datetime.combine(day, TimeOfDay(hour, minute), zone).timestamp() for day in days]


@dataclass(frozen=True)
class Schedule:
    name: str
    daily: Daily
    shipment: str
    settled_until: float
    """Every time up to this one has had its run, or has been passed over."""
    last_run: str
    skipped: bool
    """Its latest time was passed over, as the run before had not ended."""


def add(ledger: Ledger, name: str, daily: Daily, shipment: Shipment) -> bool:
    """Returns whether it replaces one."""
    with ledger.transaction():
        existed = _is_on(ledger, name)
        body = {"version": 1, "by": person(), "time": daily.at, "zone": daily.zone}
        body |= {"shipment": shipment.keep(ledger)}
        ledger.append(_ADDED, body, subject=f"{_TOPIC}:{name}", status=_ON)
    return existed


def require_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,59}", name):
        raise NightlatchError("A schedule's name has up to 60 letters, digits, dots and dashes.")


def remove(ledger: Ledger, name: str) -> None:
    with ledger.transaction():
        if not _is_on(ledger, name):
            hint = suggest(name, [schedule.name for schedule in schedules(ledger)])
            raise NightlatchError(f"There is no schedule {name[:60]!r}.{hint}")
        ledger.append("schedule.removed", {"by": person()}, subject=f"{_TOPIC}:{name}", status="removed")


def schedules(ledger: Ledger) -> list[Schedule]:
    return [_read(ledger, subject.name) for subject in ledger.subjects(_TOPIC, status=_ON)]


def requesters(ledger: Ledger) -> dict[str, str]:
    """For each schedule, the member whom its runs work for."""
    return {it.name: Shipment.kept_as(ledger, it.shipment).requester for it in schedules(ledger)}


def queue_those_due(ledger: Ledger) -> list[Event]:
    """However many of a schedule's times have gone by, and however many workers ask, it gets one run."""
    if not _due(ledger):
        return []
    with ledger.transaction():
        return [_settle(ledger, schedule, due) for schedule, due in _due(ledger)]


def renew_cargo(ledger: Ledger) -> None:
    for schedule in schedules(ledger):
        cargo.renew(ledger, Shipment.kept_as(ledger, schedule.shipment).pieces)


def _due(ledger: Ledger) -> list[tuple[Schedule, float]]:
    times = ((schedule, schedule.daily.last(time.time())) for schedule in schedules(ledger))
    return [(schedule, due) for schedule, due in times if due > schedule.settled_until]


def _settle(ledger: Ledger, schedule: Schedule, due: float) -> Event:
    subject, last = f"{_TOPIC}:{schedule.name}", ledger.subject(TASKS, schedule.last_run)
    if last and last.status in (Status.RUNNING, Status.WAITING):
        return ledger.append(_SKIPPED, {"due": due, "unfinished": last.name}, subject=subject)
    run = enqueue(ledger, Shipment.kept_as(ledger, schedule.shipment), f"The schedule {schedule.name}")
    return ledger.append(_QUEUED, {"due": due, "queued": run}, subject=subject)


def _is_on(ledger: Ledger, name: str) -> bool:
    return bool(ledger.subjects(_TOPIC, name=name, status=_ON))


def _read(ledger: Ledger, name: str) -> Schedule:
    subject = f"{_TOPIC}:{name}"
    added, latest = ledger.event(subject=subject, kind=_ADDED), ledger.event(subject=subject)
    queued = ledger.event(subject=subject, kind=_QUEUED)
    assert added and latest
    return Schedule(
        name,
        Daily(added.body["time"], added.body["zone"]),
        added.body["shipment"],
        settled_until=latest.body.get("due", added.at),
        last_run=queued.body["queued"] if queued else "",
        skipped=latest.kind == _SKIPPED,
    )
