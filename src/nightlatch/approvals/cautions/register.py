"""Keeps cautions in the ledger until their time is up."""

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from nightlatch.ledger.ledger import Ledger
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.events import Event

_STANDING = "standing"


def standing(ledger: Ledger) -> tuple[Event, ...]:
    noted = (ledger.event(seq=subject.latest) for subject in ledger.subjects("caution", status=_STANDING))
    return tuple(filter(None, noted))


def in_force(cautions: Iterable[Event]) -> Iterator[Event]:
    now = time.time()
    return (caution for caution in cautions if now < caution.body["until"])


def note(ledger: Ledger, name: str, body: Mapping[str, Any], seconds: float) -> None:
    with ledger.transaction():
        for caution in standing(ledger):
            if time.time() >= caution.body["until"]:
                end(ledger, caution)
        body = {**body, "until": time.time() + seconds}
        ledger.append("caution.noted", body, subject=f"caution:{name}", status=_STANDING)


def end(ledger: Ledger, caution: Event) -> None:
    ledger.append("caution.ended", {}, subject=caution.subject, status="ended")


def in_short(reason: str) -> str:
    """Redacted first, since a secret that is cut off no longer looks like one."""
    return redact_text(reason)[:200]
