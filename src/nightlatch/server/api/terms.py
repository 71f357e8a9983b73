"""Between the API's terms and the ledger's. The token, and never the body, says who is asking."""

from typing import Any

from nightlatch.approvals import requests
from nightlatch.approvals.members import Member
from nightlatch.guard.admission import Answer
from nightlatch.ledger.askers import Asker
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.events import Event
from nightlatch.server.api import schemas
from nightlatch.server.api.porter import Caller


def run_of(member: Member, run: str) -> str:
    """No agent can spend another's budget, or taint its run."""
    return f"{member.name}.{run}"


def asker_of(member: Member, place: schemas.Whereabouts | None) -> Asker:
    requesters = tuple(filter(None, [member.works_for if member.is_agent else member.name]))
    machine = machine_of(member.name, place.machine if place else "")
    return Asker(machine, place.checkout if place else "", requesters, runs_errands=place is not None)


def is_asked_by(caller: Caller, event: Event) -> bool:
    return str(event.body.get("machine", "")).startswith(f"{caller.member.name}@")


def spell_answer(answer: Answer) -> dict[str, Any]:
    fields = {"id": answer.id, "observed": None, **answer.verdict.to_json(), "message": answer.message}
    return {**fields, "reason": redact_text(answer.verdict.reason), "only": answer.only}


def standing(request: requests.Request) -> dict[str, Any]:
    approval = None if request.stage in requests.UNDECIDED else request.latest("request.approved")
    refusal = request.latest("request.rejected") or request.latest("request.edited")
    return {
        "id": request.id,
        "status": request.stage,
        "approvers": approval.body["approvers"] if approval else [],
        "reason": refusal.body.get("reason", refusal.body["told"]) if refusal else "",
    }


def machine_of(name: str, machine: str) -> str:
    return f"{name}@{machine or 'api'}"
