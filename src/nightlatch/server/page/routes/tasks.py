"""Tasks: their calls for a person, and sending work back."""

from collections.abc import Callable
from typing import Literal

from fastapi import APIRouter, HTTPException, Response

from nightlatch.runs import views
from nightlatch.runs.decisions import OpenCall, said
from nightlatch.runs.journal import Journal
from nightlatch.runs.night import Night
from nightlatch.runs.summaries import PersonCall
from nightlatch.server.page.background import start_work
from nightlatch.server.page.notices import Notice
from nightlatch.server.page.visits import Person, Visit

router = APIRouter()


def show_call(visit: Visit, call: PersonCall) -> Response:
    state = Journal(visit.ledger, call.run).state
    reached = state.phases[: len(state.passed) + 1]
    return visit.render(
        "call.html",
        call=call,
        task=views.summarise(visit.gate, call.run),
        diff=views.work_diff(visit.gate, call.run),
        phases=[name for name in reached if state.course.stage(name).has_agent],
    )


@router.post("/calls/{name}/{choice}")
def decide(visit: Person, name: str, choice: Literal["approve", "reject", "answer", "redirect"]) -> Response:
    decisions: dict[str, Callable[[OpenCall], None]] = {
        "approve": OpenCall.approve,
        "reject": lambda call: call.reject(visit.field("reason")),
        "answer": lambda call: call.answer(visit.field("text")),
        "redirect": lambda call: call.redirect(visit.field("text"), visit.field("phase")),
    }
    Night(visit.gate).decide(name, decisions[choice])
    return visit.done(Notice(visit.say("Your decision is recorded.")))


@router.post("/run/abort")
def abort(visit: Person, run: str) -> Response:
    Night(visit.gate).abort(run, visit.field("reason"))
    if not (journal := Journal(visit.ledger, run)).is_here and not journal.is_queued:
        return _left_to_others(visit, journal, visit.say("Aborted, but not yet rolled back."))
    return visit.done(Notice(visit.say("Aborted and rolled back. The attempt is kept.")), "/run", run=run)


@router.post("/run/redo")
def redo(visit: Person, run: str) -> Response:
    if not (journal := Journal(visit.ledger, run)).is_here:
        Night(visit.gate).redo(run, visit.field("reason"))
        return _left_to_others(visit, journal, visit.say("Sent back."))
    news = visit.say("Sent back. The agent starts again, with your reason in its brief.")
    return _start(visit, run, news, "redo", f"--reason={said(visit.field('reason'))}", "--", run)


@router.post("/run/carry-on")
def carry_on(visit: Person, run: str) -> Response:
    if not (journal := Journal(visit.ledger, run)).is_here:
        return _left_to_others(visit, journal, visit.say("Nothing was started here."))
    return _start(visit, run, visit.say("The task is under way again."), "run", str(journal.orders.path))


@router.get("/attempts/{name}")
def attempt(visit: Person, name: str) -> Response:
    diff = views.attempt_diff(visit.gate, name)
    if diff is None:
        raise HTTPException(404)
    return visit.render("attempt.html", name=name, diff=diff)


def _left_to_others(visit: Visit, journal: Journal, news: str) -> Response:
    if journal.is_queued:
        notice = Notice(f"{news} {visit.say('A worker takes it from here.')}")
    else:
        place = ":".join(filter(None, journal.home))
        rest = visit.say(
            "Its files are in {place}. They follow at the next `nightlatch run` there.", place=place
        )
        notice = Notice(f"{news} {rest}", "warning")
    return visit.done(notice, "/run", run=journal.run)


def _start(visit: Visit, run: str, news: str, *command: str) -> Response:
    if start_work(visit.gate, run, *command):
        return visit.done(Notice(news), "/run", run=run)
    notice = Notice(visit.say("The command has started, but this run has not moved yet."), "warning")
    return visit.done(notice, "/run", run=run)
