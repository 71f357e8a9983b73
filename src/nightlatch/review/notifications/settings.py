"""Where notifications go, and when. The URLs hold tokens, so they lie encrypted beside the ledger."""

from datetime import datetime, time, timedelta
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel

from nightlatch.guard.couriers import ON, SETTINGS, is_wanted
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.people import person


class Occasion(StrEnum):
    HELD = "held"  # a request that joins the queue, or a task's call for a person
    REFUSED = "refused"
    VETOABLE = "vetoable"
    STOPPED = "stopped"  # an agent was ended, a budget ran out, or the stop button was pressed
    VERIFIED = "verified"


class Settings(BaseModel):
    version: Literal[1] = 1
    to: tuple[str, ...] = ()
    on: frozenset[Occasion] = frozenset({Occasion.HELD, Occasion.STOPPED})
    digest: time | None = time(7, 30)
    quiet: tuple[time, time] | None = None
    link: str = ""
    traces: str = ""

    def is_quiet(self, now: datetime) -> bool:
        if self.quiet is None:
            return False
        start, end = self.quiet
        return start <= now.time() < end if start <= end else not end <= now.time() < start

    def latest_digest_time(self, now: datetime) -> datetime | None:
        if self.digest is None:
            return None
        today = datetime.combine(now.date(), self.digest)
        return today if today <= now else today - timedelta(days=1)


def load(ledger: Ledger) -> Settings | None:
    """None while notifications are off."""
    event = ledger.event(subject=SETTINGS) if is_wanted(ledger) else None
    stored = ledger.fetch(event.body["settings"]) if event else None
    return Settings.model_validate_json(stored) if stored else None


def save(ledger: Ledger, settings: Settings | None) -> None:
    with ledger.transaction():
        stored = {"settings": ledger.keep(settings.model_dump_json().encode())} if settings else {}
        ledger.append(
            "notify.set", {"by": person(), **stored}, subject=SETTINGS, status=ON if settings else "off"
        )
