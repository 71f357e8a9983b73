"""The morning report, its export, and closing it."""

from urllib.parse import unquote

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from nightlatch.approvals.requests import get_request
from nightlatch.guard import switches
from nightlatch.model.text import one_line
from nightlatch.review import spot_checks
from nightlatch.review.closing import close_review
from nightlatch.review.markdown import as_markdown
from nightlatch.review.report import alerts, build_report
from nightlatch.runs.decisions import said
from nightlatch.server.page.notices import Notice
from nightlatch.server.page.plots import FLOOR, bars
from nightlatch.server.page.visits import Person
from nightlatch.undo.actions import title

router = APIRouter()


@router.get("/")
def morning(visit: Person, everything: bool = False) -> Response:
    report = build_report(visit.gate, everything=everything)
    return visit.render(
        "morning.html",
        report=report,
        alerts=list(alerts(visit.gate)),
        can_thaw=bool(switches.freeze(visit.ledger).reason()),
        stopped_runs=switches.stopped_runs(visit.ledger),
        durations=bars([(night.date, night.seconds, night.odd_duration) for night in report.nights]),
        costs=bars([(night.date, night.money, night.odd_cost) for night in report.nights]),
        floor=FLOOR,
    )


@router.get("/report.md")
def export(visit: Person) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="morning.md"'}
    return PlainTextResponse(as_markdown(build_report(visit.gate)), headers=headers)


@router.post("/reviewed")
def reviewed(visit: Person, seen: int = 0) -> Response:
    """Only the runs as the page listed them: one that has begun or acted since event `seen` is unread."""
    listed = set(map(unquote, visit.fields("run")))
    later = visit.ledger.events(kind="call", after=seen) if 0 < seen < visit.pulse() else ()
    gone_on = listed.intersection(it.run for it in later if it.subject.startswith(("action:", "refusal:")))
    _, dropped = close_review(visit.gate, listed - gone_on, visit.fields("expired"))
    if gone_on:
        text = visit.say("These runs have done more since you read the page, and stay in the report:")
        return visit.done(Notice(text, "warning", sorted(gone_on)))
    if not dropped:
        return visit.done(Notice(visit.say("Marked as reviewed. What waits for you stays in the queue.")))
    text = visit.say("Marked as reviewed. These had expired without running, and leave the report:")
    lines = [f"{name}  {title(get_request(visit.ledger, name).asked.body)}" for name in dropped]
    return visit.done(Notice(text, "warning", [one_line(line, 200) for line in lines]))


@router.post("/run/sound")
def found_sound(visit: Person, run: str) -> Response:
    spot_checks.record(visit.gate, run)
    return visit.done(Notice(visit.say("Recorded as sound.")))


@router.post("/run/faulty")
def found_faulty(visit: Person, run: str) -> Response:
    try:
        case = spot_checks.record(visit.gate, run, said(visit.field("fault")))
    except spot_checks.NoWorkspace:
        text = visit.say("The fault is recorded. Make its case on a machine that has the project's files.")
        return visit.done(Notice(text, "warning"))
    return visit.done(Notice(visit.say("It is now the case {name}.", name=case)))
