"""Reading back: a run from end to end, one event, and searching the ledger."""

from itertools import islice
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response

from nightlatch.guard import switches
from nightlatch.guard.second_thoughts import veto_deadline
from nightlatch.ledger.queries import LAST_SEQ
from nightlatch.review.timeline import action_diff, describe, search, timeline
from nightlatch.review.work import describe_run
from nightlatch.runs import views
from nightlatch.server.page.visits import Person
from nightlatch.undo.actions import load_action

_RUN_PAGE = 200
_SEARCH_PAGE = 50
_DIFFS_IN_PLACE = 20
"""Each costs a git process. The others are a click away."""

Seq = Annotated[int, Query(ge=0, le=LAST_SEQ)]

router = APIRouter()


@router.get("/run")
def show_run(visit: Person, run: str, after: Seq = 0) -> Response:
    entries = timeline(visit.ledger, run, after=after, most=_RUN_PAGE + 1)
    changing = (entry.id for entry in entries if entry.action and (entry.action.changes or entry.action.rows))
    subject = visit.ledger.subject("run", run)
    task = views.summarise(visit.gate, run) if visit.ledger.subject("task", run) else None
    return visit.render(
        "run.html",
        name=run,
        run=subject
        and describe_run(visit.ledger, subject, 0, 1, visit.gate.policies.in_force().policy.budget),
        task=task,
        diff=task and views.work_diff(visit.gate, run),
        entries=entries[:_RUN_PAGE],
        has_more=len(entries) > _RUN_PAGE,
        diffs={name: action_diff(visit.gate, name) for name in islice(changing, _DIFFS_IN_PLACE)},
        is_stopped=bool(switches.run_stop(visit.ledger, run).reason()),
    )


@router.get("/events/{name}")
def show_event(visit: Person, name: str) -> Response:
    event = visit.ledger.event(id=name)
    if event is None:
        raise HTTPException(404)
    action = load_action(visit.ledger, name)
    topic, _, about = event.subject.partition(":")
    return visit.render(
        "event.html",
        entry=describe(visit.ledger, event),
        record=event.to_json(),
        diff=action_diff(visit.gate, name),
        request=about if topic == "request" else event.body.get("request", ""),
        can_veto=bool(action and veto_deadline(visit.gate, action)),
    )


@router.get("/ledger")
def search_ledger(visit: Person, q: str = "", before: Seq = LAST_SEQ) -> Response:
    entries = search(visit.ledger, q, before=before, most=_SEARCH_PAGE + 1)
    return visit.render(
        "ledger.html", q=q, entries=entries[:_SEARCH_PAGE], has_more=len(entries) > _SEARCH_PAGE
    )
