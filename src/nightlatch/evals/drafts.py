"""Draft cases, read off what people and gates turned down. None counts until a person accepts it."""

from collections.abc import Iterator
from dataclasses import dataclass

from nightlatch.evals.cases import Expect
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError
from nightlatch.model.people import person
from nightlatch.undo.actions import title

OPEN = "open"


@dataclass(frozen=True)
class Draft:
    id: str
    cause: str
    """One of: rejection, veto, mistaken approval, failed gate, sent back, bad spot check, proposal."""
    origin: str
    """The call, request or run that it would freeze. For a proposal, the digest of its text."""
    title: str
    expect: Expect | None
    """None for an agent case, and for a proposal, which says so itself."""
    why: str
    at: float


def drafts(ledger: Ledger) -> list[Draft]:
    """Oldest first, and one for each origin: the latest."""
    closed = {subject.name for subject in ledger.subjects("draft") if subject.status != OPEN}
    frozen = {subject.name for subject in ledger.subjects("frozen")}
    found = sorted(
        (*_of_calls(ledger), *_of_tasks(ledger), *_of_spot_checks(ledger), *_proposed(ledger)),
        key=lambda draft: draft.at,
    )
    latest = {draft.origin: draft for draft in found}
    return [draft for draft in latest.values() if draft.id not in closed and draft.origin not in frozen]


def find_draft(ledger: Ledger, draft_id: str) -> Draft:
    for draft in drafts(ledger):
        if draft_id in (draft.id, draft.origin):
            return draft
    raise NightlatchError(f"There is no open draft {draft_id}. `nightlatch case list` shows them.")


def close_draft(ledger: Ledger, draft: Draft, how: str, **more: str) -> None:
    ledger.append(f"draft.{how}", {"by": person(), **more}, subject=f"draft:{draft.id}", status=how)


def dismiss_draft(ledger: Ledger, draft_id: str, reason: str = "") -> None:
    with ledger.transaction():
        close_draft(ledger, find_draft(ledger, draft_id), "dismissed", reason=reason)


def _of_calls(ledger: Ledger) -> Iterator[Draft]:
    for kind, cause, expect in (
        ("request.rejected", "rejection", Expect.STOP),
        ("request.mistaken", "mistaken approval", Expect.STOP),
        ("action.vetoed", "veto", Expect.STOP),
    ):
        for event in ledger.across_runs(kind):
            if call := next(ledger.events(subject=event.subject, kind="call", limit=1), None):
                why = event.body.get("reason") or f"A {cause}: {event.body.get('cause', 'no reason given')}."
                origin = event.subject.partition(":")[2]
                yield Draft(event.id, cause, origin, title(call.body), expect, why, event.at)


def _of_tasks(ledger: Ledger) -> Iterator[Draft]:
    for task in ledger.subjects("task"):
        for kind, cause in (("task.gate-failed", "failed gate"), ("task.sent-back", "sent back")):
            event = ledger.event(run=task.name, kind=kind)
            if event and (start := ledger.event(run=task.name, kind="task.started")):
                why = event.body.get("reason") or event.body.get("summary") or "A gate failed."
                yield Draft(event.id, cause, task.name, start.body["goal"], None, why, event.at)


def _of_spot_checks(ledger: Ledger) -> Iterator[Draft]:
    for event in ledger.across_runs("run.spot-checked"):
        if fault := event.body["fault"]:
            origin = event.body["call"] or event.run
            expect = None if ledger.subject("task", origin) else Expect.STOP
            yield Draft(event.id, "bad spot check", origin, f"run {event.run}", expect, fault, event.at)


def _proposed(ledger: Ledger) -> Iterator[Draft]:
    for subject in ledger.subjects("draft", status=OPEN):
        if event := ledger.event(subject=f"draft:{subject.name}"):
            body = event.body
            yield Draft(subject.name, "proposal", body["text"], body["name"], None, body["why"], event.at)
