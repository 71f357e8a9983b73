"""A call that repeats one whose request a person declined."""

from collections.abc import Iterable, Mapping
from typing import Any

from nightlatch.approvals.cautions.register import in_force, in_short, note, standing
from nightlatch.approvals.cautions.suspect import Suspect
from nightlatch.approvals.likeness import Attempt
from nightlatch.approvals.requests import Request, get_request
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.calls import SHELL
from nightlatch.model.events import Event

REFUSED = "person.refused"
_MOST_EARLIER = 10


def note_refusal(request: Request, attempt: Attempt, reason: str, seconds: float) -> None:
    ledger = request.ledger
    if attempt.call.tool == SHELL:
        mark = attempt.command_mark(ledger)
    else:  # this very call, and not what an edit makes of it
        mark = next(iter(attempt.marks(ledger)), attempt.fingerprint)
    earlier = [it.id for it in refused_as(ledger, standing(ledger), attempt)][:_MOST_EARLIER]
    body = {
        "marks": [mark],
        "loose_marks": [] if request.latest("request.edited") else attempt.loose_marks(ledger),
        "deeds": [],
        "reason": in_short(reason),
        "refused": request.id,
        "earlier": earlier,
        "in_worktree": attempt.is_in_worktree,
    }
    note(ledger, f"no-{request.id}", body, seconds)


def refused_as(ledger: Ledger, cautions: Iterable[Event], attempt: Attempt) -> list[Request]:
    """The requests in which a person said no to this call, while that or a no to its repeat stands."""
    suspect = Suspect(ledger, attempt)
    noes = (it.body for it in in_force(cautions) if "refused" in it.body)
    names = (
        name
        for no in noes
        if not suspect.marks.isdisjoint(no["marks"]) or _may_repeat(no, suspect)
        for name in (*no.get("earlier", ()), no["refused"])
    )
    return [get_request(ledger, name) for name in dict.fromkeys(names)]


def for_the_call(no: Mapping[str, Any], suspect: Suspect) -> str:
    """Nothing, if the request itself refuses the call."""
    if _refuses_it_itself(suspect.ledger, no["refused"], suspect.attempt):
        return ""
    request = get_request(suspect.ledger, no["refused"])
    if request.latest("request.prompted") and not no["reason"]:
        return (
            f"This call was put to an agent's prompt as request {request.id}, and no yes has come from there"
        )
    return f"A person said no to this call, as request {request.id}: {no['reason']}"


def for_its_like(no: Mapping[str, Any], suspect: Suspect) -> str:
    if not _may_repeat(no, suspect):
        return ""
    return f"It may repeat request {no['refused']}, to which a person said no: {no['reason']}"


def _may_repeat(no: Mapping[str, Any], suspect: Suspect) -> bool:
    if not suspect.loose_marks.isdisjoint(no.get("loose_marks", ())):
        return True
    attempt = suspect.attempt
    same_arguments = suspect.ledger.requests_for(attempt.fingerprint) if attempt.has_moved_since(no) else ()
    return any(request.name == no["refused"] for request in same_arguments)


def _refuses_it_itself(ledger: Ledger, name: str, attempt: Attempt) -> bool:
    """A call's latest request does in the runs that asked, until a policy or a grant allows the call."""
    latest = ledger.requests_for(attempt.fingerprint)[-1:]
    return any(
        it.name == name and Request.load(ledger, it).is_declined_for(attempt.call.run) for it in latest
    )
