"""Regression cases: making them, and answering for red ones."""

from fastapi import APIRouter, Response

from nightlatch.evals.adding import Added, accept_draft, add_case
from nightlatch.evals.cases import Expect
from nightlatch.evals.morning import agent_got_worse, case_is_out_of_date, dismiss_draft, mark_output_seen
from nightlatch.evals.store import FOLDER
from nightlatch.model.errors import Refusal
from nightlatch.server.page.notices import Notice
from nightlatch.server.page.visits import Person, Visit

router = APIRouter(prefix="/cases")


@router.post("/add")
def add(visit: Person, origin: str) -> Response:
    _require_files(visit)
    expect = next((each for each in Expect if each == visit.field("expect")), None)
    return _announce(visit, add_case(visit.gate, origin, expect, visit.field("why")))


@router.post("/accept")
def accept(visit: Person, draft: str) -> Response:
    _require_files(visit)
    return _announce(visit, accept_draft(visit.gate, draft))


@router.post("/dismiss")
def dismiss(visit: Person, draft: str) -> Response:
    dismiss_draft(visit.ledger, draft)
    return visit.done(Notice(visit.say("The draft is dismissed.")))


@router.post("/confirm")
def confirm(visit: Person, name: str) -> Response:
    agent_got_worse(visit.ledger, name)
    return visit.done(Notice(visit.say("{name} stands, and stays red until it passes.", name=name)))


@router.post("/retire")
def retire(visit: Person, name: str) -> Response:
    _require_files(visit)
    case_is_out_of_date(visit.ledger, name, visit.field("reason"))
    return visit.done(Notice(visit.say("{name} is retired. Its file stays, with your reason.", name=name)))


@router.post("/seen")
def seen(visit: Person, output: str) -> Response:
    mark_output_seen(visit.ledger, output)
    return visit.done(Notice(visit.say("Marked as seen.")))


def _require_files(visit: Visit) -> None:
    if not visit.gate.has_workspace:
        raise Refusal(
            visit.say("Cases are files in the project, which this server lacks. Use `nightlatch case` there.")
        )


def _announce(visit: Visit, added: Added) -> Response:
    if not added.is_new:
        return visit.done(Notice(visit.say("That is already the case {name}.", name=added.name)))
    path = f"{FOLDER}/cases/{added.name}.yaml"
    return visit.done(Notice(visit.say("Added {path}. Commit the file, and every eval runs it.", path=path)))
