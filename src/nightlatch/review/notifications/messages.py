"""What a notification says. It is plain text, and its only links are ours."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from math import inf
from typing import NamedTuple

from nightlatch.approvals.requests import UNDECIDED, Stage, get_request
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.events import Event
from nightlatch.model.text import one_line
from nightlatch.review.notifications.settings import Occasion
from nightlatch.review.outline import NO_UNDO, outline
from nightlatch.review.sections import Report
from nightlatch.undo.actions import title

_MOST_ITEMS = 10
_URGENT = (Occasion.HELD, Occasion.STOPPED)
_DOT_IN_LINK = re.compile(r"(?<=\w)\.(?=[\w-]+(?::\d+)?[/?])")
_BARE_HOST = re.compile(r"(?<![\w@.-])(?:www\.[\w.-]*\w|[\w.-]+\.(?:cn|com|net|org|ru|xyz)\b)", re.IGNORECASE)
"""Not any name with a dot, since most are files."""


class Message(NamedTuple):
    title: str
    body: str


class Item(NamedTuple):
    occasion: Occasion
    text: str
    card: str = ""


def items(ledger: Ledger, events: Iterable[Event], wanted: Collection[Occasion]) -> list[Item]:
    """At most one for an event or a card, with what needs a person first."""
    each = (next((it for it in _readings(ledger, event) if it.occasion in wanted), None) for event in events)
    found = {it.card or number: it for number, it in enumerate(each) if it}
    return sorted(found.values(), key=lambda it: it.occasion not in _URGENT)


def _readings(ledger: Ledger, event: Event) -> Iterator[Item]:
    body = event.body
    match event.kind, body.get("verdict"):
        case ("call", "hold") | ("request.returned", _) if _joins_the_queue(ledger, event):
            request = get_request(ledger, event.id)
            if request.stage in UNDECIDED:
                yield Item(Occasion.HELD, f"Waiting for you: {title(request.asked.body)}", request.id)
        case "call", "deny":
            if _is_out_of_budget(event) and not any(map(_is_out_of_budget, _before(ledger, event))):
                yield Item(Occasion.STOPPED, f"Run {event.run} stopped: it has used up its {body['rule']}")
            yield Item(Occasion.REFUSED, f"Refused by {body['rule']}: {title(body)}")
        case "call", "allow" if body["level"] == "L2":
            caveat = "" if body["undoable"] else f" ({NO_UNDO})"
            text = f"Ran, and open to `nightlatch veto {event.id}`{caveat}: {title(body)}"
            yield Item(Occasion.VETOABLE, text)
        case "task.called", _:
            yield Item(
                Occasion.HELD, f"Task {event.run} needs you ({body['need']}): {body['text']}", event.id
            )
        case "task.verified", _:
            yield Item(Occasion.VERIFIED, f"Task {event.run} is verified.")
        case "agent.ended" | "stop.on", _ if body["reason"]:
            yield Item(Occasion.STOPPED, f"Run {event.run} stopped: {body['reason']}")


def _joins_the_queue(ledger: Ledger, event: Event) -> bool:
    """It is new, or is back after an approval or an expiry."""
    if not event.subject:  # it waits at a team's server, which tells of it
        return False
    moved = next((it for it in _before(ledger, event) if it.status), None)
    return not moved or moved.status != Stage.PENDING or moved.body.get("expires", inf) < event.at


def _is_out_of_budget(event: Event) -> bool:
    return str(event.body.get("rule")).startswith("budget.")


def _before(ledger: Ledger, event: Event) -> Iterator[Event]:
    return ledger.events(subject=event.subject, before=event.seq, newest_first=True)


def at_once(found: Sequence[Item], project: str, link: str) -> Message:
    lines = [line for it in found[:_MOST_ITEMS] for line in (_inert(it.text), *_card(link, it.card))]
    return Message(f"Nightlatch: {_inert(project)}", "\n".join((*lines, *_more(len(found)))))


def digest(report: Report, project: str, link: str) -> Message:
    cards = {request.id for request in report.queue}
    lines = [report.answer.text, *map(_inert, report.warnings)]
    for section in outline(report):
        lines += ["", section.title]
        for row in section.rows[-_MOST_ITEMS:] if section.newest_matter else section.rows[:_MOST_ITEMS]:
            lines.append(f"- {_inert('  '.join(filter(None, (row.id, row.text, row.note))))}")
            lines += [f"  {_inert(row.detail)}"] if row.detail else ()
            lines += _card(link, row.id) if row.id in cards else ()
        lines += _more(len(section.rows))
    return Message(f"Nightlatch: the morning in {_inert(project)}", "\n".join(lines))


def _card(link: str, request_id: str) -> Iterator[str]:
    if request_id:
        yield f"  {link.rstrip('/')}/requests/{request_id}"


def _more(count: int) -> Iterator[str]:
    if count > _MOST_ITEMS:
        yield f"and {count - _MOST_ITEMS} more"


def _inert(text: str) -> str:
    """Chat apps fetch links to preview them, which would make a held request after all, and obey mentions."""
    line = _DOT_IN_LINK.sub("[.]", one_line(text, 200).replace("://", "[:]//"))
    line = _BARE_HOST.sub(lambda host: host[0].replace(".", "[.]"), line)
    return re.sub(r"(?<!\w)@(?=\w)|<(?=[!@#/a-zA-Z])", r"[\g<0>]", line)
