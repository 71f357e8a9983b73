"""How Nightlatch on a connected machine collects the commands that were approved for it."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from nightlatch.approvals.requests import Stage
from nightlatch.guard.admission import Answer
from nightlatch.guard.errands import Attempt, Errand, Errands, Survey
from nightlatch.model.calls import Outcome
from nightlatch.server.api import schemas
from nightlatch.server.api.errors import as_json
from nightlatch.server.api.porter import caller_of
from nightlatch.server.api.terms import asker_of, run_of, spell_answer

T = TypeVar("T")

router = APIRouter(prefix="/v1/errands", tags=["Connected machines"])

Process = tuple[Annotated[int, Field(ge=1, lt=2**31)], Annotated[float, Field(ge=0, le=10**12)]]


class Search(schemas.Whereabouts):
    approved_only: bool = False


class Listed(BaseModel):
    id: str
    status: Stage
    args: dict[str, Any]
    run: str
    cwd: str
    process: Process | None


class Listing(BaseModel):
    policy: str
    errands: list[Listed]


class Collection(schemas.SurveyBody):
    action: schemas.NewId
    process: Process
    rollback: tuple[str, ...] = ()


class Collected(BaseModel):
    verdict: schemas.Reply | None = Field(description="Null if things have changed, so that it waits again.")


class Return(schemas.Whereabouts):
    why: str


class Ending(schemas.Whereabouts):
    outcome: schemas.OutcomeBody | None = Field(description="Null if it will never be known.")


@router.get("", response_model=Listing)
async def list_errands(request: Request, search: Annotated[Search, Query()]) -> Response:
    """This machine's held commands that are still open."""
    caller = caller_of(request)
    gate, prefix = caller.gate, run_of(caller.member, "")

    def look() -> dict[str, object]:
        found = Errands(gate, asker_of(caller.member, search)).waiting(approved_only=search.approved_only)
        listed = [
            {
                "id": e.id,
                "status": e.stage,
                "args": e.call.args,
                "run": e.call.run.removeprefix(prefix),
                "cwd": e.call.cwd,
                "process": e.process,
            }
            for e in found
        ]
        return {"policy": gate.policies.in_force().version, "errands": listed}

    return as_json(await caller.do_apart(look))


@router.post("/{id}/survey", status_code=204)
async def resurvey(request: Request, id: schemas.Id, survey: schemas.SurveyBody) -> None:
    """Brings the card up to date."""
    await _act(request, id, survey, lambda errands, errand: errands.resurvey(errand, _survey(survey)))


@router.post("/{id}/collection", response_model=Collected)
async def collect(request: Request, id: schemas.Id, claim: Collection) -> Response:
    """Takes an approved command, to run it. This succeeds for one `action` only."""
    attempt = Attempt(claim.action, claim.process, {"rollback": claim.rollback})
    verdict = await _act(
        request, id, claim, lambda errands, errand: errands.collect(errand, _survey(claim), attempt)
    )
    return as_json({"verdict": verdict and spell_answer(Answer(claim.action, verdict))})


@router.post("/{id}/return", status_code=204)
async def hand_back(request: Request, id: schemas.Id, given: Return) -> None:
    """Says that an approved command cannot be run, so that it waits for a person again."""
    await _act(request, id, given, lambda errands, errand: errands.hand_back(errand, given.why))


@router.post("/{id}/ending", status_code=204)
async def finish(request: Request, id: schemas.Id, ending: Ending) -> None:
    outcome = Outcome(**vars(ending.outcome)) if ending.outcome else None
    await _act(request, id, ending, lambda errands, errand: errands.finish(errand, outcome))


async def _act(
    request: Request, name: str, place: schemas.Whereabouts, step: Callable[[Errands, Errand], T]
) -> T:
    caller = caller_of(request)
    errands = Errands(caller.gate, asker_of(caller.member, place))
    return await caller.do(lambda: step(errands, errands.get(name)))


def _survey(body: schemas.SurveyBody) -> Survey:
    return Survey(body.found(), body.touches)
