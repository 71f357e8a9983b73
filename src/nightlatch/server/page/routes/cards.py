"""Held calls: the card, and approving, rejecting or editing it."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from fastapi import APIRouter, Response

from nightlatch.approvals.cards import NOT_GIVEN, Card
from nightlatch.approvals.git import pushed_diff
from nightlatch.approvals.groups import approved_together, group_of, is_group, named_requests, rejectable
from nightlatch.approvals.items import items_on_card, not_left_out
from nightlatch.approvals.requests import Request, Stage, get_request
from nightlatch.approvals.since import left_out_of
from nightlatch.guard.carrying_out import CarriedOut
from nightlatch.guard.desk import Desk, Pending, Showing, Stale
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.calls import SHELL, Call
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.review.edits import edited_call, read_arguments
from nightlatch.runs.views import find_call
from nightlatch.server.page.notices import Notice
from nightlatch.server.page.routes.tasks import show_call
from nightlatch.server.page.visits import Person, Visit

_OUTPUT_LINES = 200

router = APIRouter()


@dataclass(frozen=True)
class Item:
    text: str
    critical: bool
    left_out: bool
    """By an earlier approval of this request."""
    ticked: bool


@dataclass(frozen=True)
class Shown:
    card: Card
    stage: Stage
    is_from_here: bool
    showing: str = ""
    """What the approve form is bound to. Empty for a card that cannot be approved."""
    items: Sequence[Item] = ()
    """Those to choose from, for a partial approval."""
    diff: str = ""
    group: str = ""
    """The one with which it was approved."""


@router.get("/requests/{name}")
def show(visit: Person, name: str) -> Response:
    if call := find_call(visit.ledger, name):
        return show_call(visit, call)
    try:
        return _cards(visit, name)
    except Refusal:
        if not (is_group(name) and (approved := approved_together(visit.ledger, name))):
            raise
    return _render(visit, name, [replace(_as_recorded(visit, it), group=name) for it in approved], 200, None)


@router.get("/requests/{name}/state")
def state(visit: Person, name: str) -> Response:
    """For live updates. The card itself never changes under the reader's eyes."""
    if call := find_call(visit.ledger, name):
        return visit.render("card_state.html", is_open=call.open)
    try:
        is_open = all(request.stage is Stage.PENDING for request in named_requests(visit.ledger, name))
    except Refusal:  # a group whose members have changed
        is_open = False
    return visit.render("card_state.html", is_open=is_open)


@router.get("/requests/{name}/use")
def use(visit: Person, name: str) -> Response:
    """Likewise, for the card of an approval that had yet to be used."""
    is_unused = all(request.stage is Stage.APPROVED for request in _members(visit, name))
    return visit.render("card_state.html", is_open=is_unused, was_approved=True)


def _members(visit: Visit, name: str) -> Sequence[Request]:
    return approved_together(visit.ledger, name) if is_group(name) else [get_request(visit.ledger, name)]


@router.post("/requests/{name}/renew")
def renew(visit: Person, name: str) -> Response:
    request = get_request(visit.ledger, name)
    Desk.require_undecided(request)
    Desk(visit.gate).show(request)
    return visit.done(Notice(visit.say("It is pending again, with this card.")), f"/requests/{request.id}")


@router.post("/requests/{name}/approve")
def approve(visit: Person, name: str) -> Response:
    output: deque[str] = deque(maxlen=_OUTPUT_LINES)
    desk = Desk(visit.gate, name)
    outcomes: dict[str, CarriedOut | Pending | None] = {}
    still_waiting: list[str] = []
    requests, approved = named_requests(visit.ledger, name), list[str]()
    for place, request in enumerate(requests, 1):
        so_far = [visit.say("Approved before this one: {ids}.", ids=", ".join(approved))] if approved else []
        so_far += still_waiting
        if rest := ", ".join(it.id for it in requests[place:]):
            so_far.append(visit.say("It stops here. Still waiting: {ids}.", ids=rest))
        try:
            only, showing = _chosen_items(visit, request), visit.field(f"showing-{request.id}")
            if only == []:
                desk.leave_out_all(request)
                still_waiting.append(
                    visit.say("{id} still waits: all of its items are left out.", id=request.id)
                )
                continue
            done = desk.approve(request, output.append, only=only, showing=showing)
        except Stale as stale:
            text = visit.say("Not approved: things have changed since that card. This is the fresh one.")
            fresh = _pending(visit, request.reloaded(), stale.fresh)
            return _render(visit, request.id, [fresh], 409, Notice(text, "warning", so_far + stale.changes))
        except NightlatchError as error:
            return _cards(visit, request.id, error, so_far)
        if isinstance(done, CarriedOut) and done.exit_code:
            text = visit.say(
                "It ran and failed with exit code {code}. It is not retried.", code=done.exit_code
            )
            return visit.done(Notice(text, "bad", [*so_far, *output]))
        outcomes[request.id] = done
        if isinstance(done, Pending) and done.needs:
            still_waiting.append(done.text)
        else:
            approved.append(request.id)
        output += left_out_of(request.reloaded())
    text = _sum_up(visit, outcomes)
    if is_group(name):
        text = f"{visit.say('Requests answered: {n}.', n=len(outcomes))} {text}"
    if still_waiting:
        card = "/" if is_group(name) else f"/requests/{name}"
        return visit.done(Notice(text, "warning", [*still_waiting, *output]), card)
    return visit.done(Notice(text, lines=output))


def _sum_up(visit: Visit, outcomes: Mapping[str, CarriedOut | Pending | None]) -> str:
    """Where they fared differently, it says which did how."""
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for request, outcome in outcomes.items():
        alike[_describe(visit, outcome)].append(request)
    return " ".join(f"{', '.join(ids)}: {text}" if len(alike) > 1 else text for text, ids in alike.items())


def _describe(visit: Visit, outcome: CarriedOut | Pending | None) -> str:
    if outcome is None:
        return visit.say("Approved. The call runs, once, when the agent makes it again.")
    if isinstance(outcome, CarriedOut):
        return visit.say("Approved and carried out.")
    if outcome.needs:
        return visit.say("It has not run. Approvals still needed: {n}.", n=outcome.needs)
    return visit.say("Approved. It runs once, on {machine}.", machine=outcome.machine)


@router.post("/requests/{name}/reject")
def reject(visit: Person, name: str) -> Response:
    for request in rejectable(visit.ledger, name):
        try:
            Desk(visit.gate).reject(request, visit.field("reason") or NOT_GIVEN)
        except Refusal as refusal:  # its card as it is now says what can still be done
            return _cards(visit, request.id, refusal)
    return visit.done(Notice(visit.say("Rejected. The agent hears why when it next starts.")))


@router.post("/requests/{name}/edit")
def edit(visit: Person, name: str) -> Response:
    request = get_request(visit.ledger, name)
    try:
        call = _edited_call(visit, request)
        new = Desk(visit.gate).edit(request, call, visit.field("note"))
    except NightlatchError as error:
        return _cards(visit, name, error)
    original = request.original()
    had, has = original.call.args.keys(), call.args.keys()
    warnings = [
        visit.say("The call had no argument {name}, so this adds one.", name=repr(it))
        for it in sorted(has - had)
    ]
    if new and original.declared and not request.server:  # a Python tool fills in its defaults
        warnings += [
            visit.say(
                "If {name} has a default, give that, or no approval will fit the agent's call.", name=repr(it)
            )
            for it in sorted(had - has)
        ]
    if new is None:
        text = visit.say("Sent back. The agent is told to make your call instead.")
    else:
        text = visit.say("This is the edited call. It has not run.")
    notice = Notice(text, "warning" if warnings else "good", warnings)
    return visit.done(notice, f"/requests/{new.id}") if new else visit.done(notice)


def _cards(
    visit: Visit, name: str, error: NightlatchError | None = None, lines: Sequence[str] = ()
) -> Response:
    requests = named_requests(visit.ledger, name)
    shown, notes = [_show(visit, request) for request in requests], Desk(visit.gate).about_group(requests)
    if is_group(name) and any(it.card.approvals for it in shown) and approved_together(visit.ledger, name):
        shown = [replace(it, group=name) for it in shown]  # a first yes can be a mistake too
    if error is None:
        return _render(visit, name, shown, 200, None, notes)
    first, *rest = str(error).split("\n")
    return _render(visit, name, shown, 409, Notice(first, "bad", [*lines, *rest]), notes)


def _render(
    visit: Visit, name: str, shown: list[Shown], status: int, notice: Notice | None, notes: Sequence[str] = ()
) -> Response:
    return visit.render(
        "card.html", status, notice=notice, name=name, shown=shown, notes=notes, not_given=NOT_GIVEN
    )


def _show(visit: Visit, request: Request) -> Shown:
    """The desk would renew an expired request on showing it, which a mere link must not do."""
    if request.stage is not Stage.PENDING:
        return _as_recorded(visit, request)
    return _pending(visit, request, Desk(visit.gate).present(request))


def _as_recorded(visit: Visit, request: Request) -> Shown:
    card = Desk(visit.gate).as_recorded(request)
    return Shown(card, request.stage, request.is_from_here, group=group_of(request))


def _pending(visit: Visit, request: Request, showing: Showing) -> Shown:
    original, card, items = request.original(), showing.card, []
    if card.divisible and original.declared and (preview := original.declared.preview):
        critical = set(preview.critical)
        kept = not_left_out(request, original.declared)
        left_out = set() if kept is None else set(preview.items).difference(kept)
        clear = {*critical, *left_out, *_unticked(visit, request)}
        items = [
            Item(redact_text(it), it in critical, it in left_out, it not in clear) for it in preview.items
        ]
    diff = pushed_diff(original.effects, visit.ledger.workspace) if request.is_from_here else ""
    return Shown(card, Stage.PENDING, request.is_from_here, showing.id, items, diff)


def _chosen_items(visit: Visit, request: Request) -> list[str] | None:
    """The form names them by position, since it shows them redacted."""
    if visit.field("skip_critical"):
        return _not_critical(request)
    if not visit.field("in_part"):
        return None
    declared, ticked = request.original().declared, set(visit.fields("item"))
    items = declared.preview.items if declared and declared.preview else ()
    if chosen := [item for position, item in enumerate(items) if str(position) in ticked]:
        return chosen
    raise NightlatchError(visit.say("No item is ticked. Tick some, or reject the request."))


def _unticked(visit: Visit, request: Request) -> list[str]:
    """On a card whose approval was refused, so that the fresh one does not tick them again."""
    showing = visit.field("in_part") and visit.field(f"showing-{request.id}")
    shown = visit.ledger.event(id=showing, kind="request.shown") if showing else None
    if not (shown and shown.subject == f"request:{request.id}"):
        return []
    ticked = set(visit.fields("item"))
    return [it for position, it in enumerate(items_on_card(request, shown)) if str(position) not in ticked]


def _not_critical(request: Request) -> list[str] | None:
    declared = request.original().declared
    if not (declared and declared.preview and (critical := set(declared.preview.critical))):
        return None
    kept = not_left_out(request, declared)
    return [item for item in (declared.preview.items if kept is None else kept) if item not in critical]


def _edited_call(visit: Visit, request: Request) -> Call:
    original, text = request.original(), visit.field("edited")
    tool = original.call.tool
    if not text:
        raise NightlatchError(visit.say("The edited call is empty."))
    try:
        args = {"command": text} if tool == SHELL else read_arguments(text)
    except ValueError as error:
        raise NightlatchError(visit.say("The arguments cannot be read: {error}", error=error)) from None
    return edited_call(original, tool, args)
