"""What only a person may do."""

from dataclasses import asdict
from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from nightlatch.approvals.cards import Card
from nightlatch.approvals.requests import UNDECIDED, get_request, queue
from nightlatch.guard import switches
from nightlatch.guard.desk import Desk, Pending, Stale
from nightlatch.guard.second_thoughts import record_veto
from nightlatch.model.errors import NightlatchError, NotFound, Refusal
from nightlatch.review.sections import Waiting
from nightlatch.review.waiting import describe_request
from nightlatch.server.api import schemas
from nightlatch.server.api.errors import as_json
from nightlatch.server.api.porter import person_of
from nightlatch.server.api.terms import standing
from nightlatch.undo.actions import Status, load_action

router = APIRouter(prefix="/v1", tags=["People"])


class Shown(BaseModel):
    showing: str = Field(description="What an approval is bound to. Empty once the request is decided.")
    card: Card


class Approval(schemas.Body):
    showing: schemas.NewId | Literal[""] = Field(description="That of the card which the person saw.")
    only: Annotated[list[str], Field(min_length=1)] | None = Field(
        None, description="Just these of its items."
    )


class Counted(schemas.Standing):
    message: str = Field(description="Who still has to approve it, or where it runs. Otherwise empty.")


class Reason(schemas.Body):
    reason: Annotated[schemas.Claim, Field(min_length=1)]


@router.get("/requests", response_model=list[Waiting])
async def waiting_requests(request: Request) -> Response:
    """The held calls that wait for a person, oldest first."""
    caller = person_of(request)
    return as_json(await caller.do_apart(lambda: list(map(describe_request, queue(caller.gate.ledger)))))


@router.post("/requests/{id}/showing", response_model=Shown)
async def show_card(request: Request, id: schemas.Id) -> Response:
    """The request's card as things stand. An expired request is renewed."""
    caller = person_of(request)

    def show() -> dict[str, object]:
        desk, found = Desk(caller.gate), get_request(caller.gate.ledger, id)
        if found.stage not in UNDECIDED:
            return {"showing": "", "card": asdict(desk.show(found))}
        showing = desk.present(found)
        return {"showing": showing.id, "card": asdict(showing.card)}

    return as_json(await caller.do_apart(show))


@router.post("/requests/{id}/approval", response_model=Counted)
async def approve(request: Request, id: schemas.Id, approval: Approval) -> Response:
    """One person's yes. The request stays pending if its rule wants more."""
    caller = person_of(request)

    def say_yes() -> dict[str, object]:
        desk, found = Desk(caller.gate), get_request(caller.gate.ledger, id)
        declared = found.original().declared
        if not set(approval.only or ()) <= set(
            declared.preview.items if declared and declared.preview else ()
        ):
            raise NightlatchError("`only` names an item that is not on the card.")
        try:
            done = desk.approve(found, lambda _: None, only=approval.only, showing=approval.showing)
        except Stale as stale:
            raise Refusal("\n".join((str(stale), *stale.changes))) from None
        return {**standing(found.reloaded()), "message": done.text if isinstance(done, Pending) else ""}

    return as_json(await caller.do_apart(say_yes))


@router.post("/requests/{id}/rejection", response_model=schemas.Standing)
async def reject(request: Request, id: schemas.Id, rejection: Reason) -> Response:
    caller = person_of(request)

    def say_no() -> dict[str, object]:
        Desk(caller.gate).reject(found := get_request(caller.gate.ledger, id), rejection.reason)
        return standing(found.reloaded())

    return as_json(await caller.do(say_no))


@router.post("/verdicts/{id}/undoing", status_code=204)
async def report_undoing(request: Request, id: schemas.Id, undoing: schemas.Undoing) -> None:
    """Says that a call has been taken back where it ran. An agent could hide its calls by saying so."""
    caller = person_of(request)
    ledger = caller.gate.ledger

    def record() -> None:
        if (action := load_action(ledger, id)) is None:
            raise NotFound(f"There is no action {id}.")
        if undoing.veto is not None:
            record_veto(caller.gate, action, undoing.veto, is_told=undoing.told)
        if undoing.undone != (action.status is Status.UNDONE):
            kind, status = ("undone", Status.UNDONE) if undoing.undone else ("redone", Status.DONE)
            body = {"reported_by": caller.member.name}
            ledger.append(f"action.{kind}", body, run=action.run, subject=f"action:{id}", status=status)

    await caller.do(record)


@router.put("/stop", status_code=204)
async def stop(request: Request, stopping: Reason) -> None:
    """Refuses every call in the fleet, and ends the workers' agents."""
    caller = person_of(request)
    await caller.do(lambda: switches.stop_button(caller.gate.ledger.chain).turn_on(stopping.reason))


@router.delete("/stop", status_code=204)
async def resume(request: Request) -> None:
    caller = person_of(request)
    await caller.do(switches.stop_button(caller.gate.ledger.chain).turn_off)
