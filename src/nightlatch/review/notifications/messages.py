"""What a notification says. It is plain text, and its only links are ours."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nightlatch.model.events import Event
from nightlatch.model.text import one_line
from nightlatch.review.notifications.settings import Occasion
from nightlatch.review.outline import NO_UNDO, outline
from nightlatch.review.sections import Report
from nightlatch.undo.actions import title

_MOST_ITEMS = 10


class Message(NamedTuple):
    title: str
    body: str


class Item(NamedTuple):
    occasion: Occasion
    text: str
    card: str = ""


def item(event: Event) -> Item | None:
    """None for an event that nobody can ask to hear of."""
    body = event.body
    match event.kind, body.get("verdict"):
        case "call", "hold" if body["asked"] == 1:
            return Item(Occasion.HELD, f"Waiting for you: {title(body)}", body["request"])
        case "call", "deny":
            return Item(Occasion.REFUSED, f"Refused by {body['rule']}: {title(body)}")
        case "call", "allow" if body["level"] == "L2":
            caveat = "" if body["undoable"] else f" ({NO_UNDO})"
            return Item(
                Occasion.VETOABLE, f"Ran, and open to `nightlatch veto {event.id}`{caveat}: {title(body)}"
            )
        case "task.called", _:
            return Item(
                Occasion.HELD, f"Task {event.run} needs you ({body['need']}): {body['text']}", event.id
            )
        case "task.verified", _:
            return Item(Occasion.VERIFIED, f"Task {event.run} is verified.")
        case "agent.ended" | "stop.on", _ if body["reason"]:
            return Item(Occasion.STOPPED, f"Run {event.run} stopped: {body['reason']}")
    return None


def at_once(items: Sequence[Item], project: str, link: str) -> Message:
    lines = [line for found in items[:_MOST_ITEMS] for line in (_inert(found.text), *_card(link, found.card))]
    return Message(f"Nightlatch: {_inert(project)}", "\n".join((*lines, *_more(len(items)))))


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
    line = re.sub(r"(?<=\w)\.(?=[\w-]+[/?])", "[.]", one_line(text, 200).replace("://", "[:]//"))
    return re.sub(r"(?<!\w)@(?=\w)|<(?=[!@#/a-zA-Z])", r"[\g<0>]", line)
