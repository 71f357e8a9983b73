"""Whoever tells an agent to make one call in place of another has asked for it, until it has run."""

import time
from collections.abc import Iterator

from nightlatch.approvals.requests import KEPT_SECONDS, Stage
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.events import Event
from nightlatch.model.verdicts import Decision

_MADE = (Stage.USED, Stage.RUNNING, Stage.DONE, Stage.FAILED)


def editors(ledger: Ledger, fingerprint: str) -> set[str]:
    awaiting = (edit for edit in _recent_edits(ledger) if edit.body.get("awaits") == fingerprint)
    unmet = (edit for edit in awaiting if not _has_run(ledger, fingerprint, after=edit.seq))
    return {name for edit in unmet for name in edit.body["authors"]}


def _recent_edits(ledger: Ledger) -> Iterator[Event]:
    """Found through their requests, since every hold asks and events have no index by kind."""
    for request in ledger.subjects("request", status=Stage.EDITED):
        if time.time() - request.latest_at < KEPT_SECONDS:
            yield from ledger.events(subject=f"request:{request.name}", kind="request.edited")


def _has_run(ledger: Ledger, fingerprint: str, after: int) -> bool:
    if any(it.status in _MADE and it.latest > after for it in ledger.requests_for(fingerprint)):
        return True
    calls = (event.body for event in ledger.events(kind="call", after=after, containing=fingerprint))
    return any((call["fingerprint"], call["verdict"]) == (fingerprint, Decision.ALLOW) for call in calls)
