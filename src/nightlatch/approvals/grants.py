"""Grants: a person's standing yes to one kind of undoable call, for a run or a time."""

import time
from dataclasses import dataclass

from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError
from nightlatch.model.people import person
from nightlatch.policy.facts import Grant

_ACTIVE = "active"


@dataclass(frozen=True)
class Granted:
    grant: Grant
    run: str
    """Empty for every run."""
    until: float | None

    def covers(self, run: str, now: float) -> bool:
        return self.run in ("", run) and (self.until is None or now < self.until)


def give(ledger: Ledger, granted: Granted) -> None:
    grant = granted.grant
    body = {"by": person(), "grant": grant.to_json(), "until": granted.until}
    ledger.append(
        "grant.given", body, run=granted.run, subject=f"grant:{grant.id}", status=_ACTIVE, event_id=grant.id
    )


def revoke(ledger: Ledger, grant_id: str) -> None:
    with ledger.transaction():
        subject = ledger.subject("grant", grant_id)
        if subject is None or subject.status != _ACTIVE:
            raise NightlatchError(
                f"There is no grant {grant_id} in force. `nightlatch grant list` shows those that are."
            )
        ledger.append(
            "grant.revoked", {"by": person()}, run=subject.run, subject=f"grant:{grant_id}", status="revoked"
        )


def unrevoked(ledger: Ledger) -> list[Granted]:
    given = (ledger.event(seq=subject.opened) for subject in ledger.subjects("grant", status=_ACTIVE))
    return [
        Granted(Grant.from_json(event.body["grant"]), event.run, event.body["until"])
        for event in given
        if event
    ]


def in_force(ledger: Ledger) -> list[Granted]:
    """For any run."""
    now = time.time()
    return [it for it in unrevoked(ledger) if it.covers(it.run, now)]
