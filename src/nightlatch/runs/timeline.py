"""A task's events in plain words, for following it live and for reading it back."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from nightlatch.model.events import Event, timestamp

Tone = Literal["plain", "good", "warning", "bad"]

_SENTENCES: dict[str, tuple[Tone, str]] = {
    "task.started": ("plain", "Pinned the checks and began {workflow}: {goal}"),
    "task.agent-started": ("plain", "{phase}: the agent is at work."),
    "task.gate-passed": ("good", "{phase}: the gate passed. {summary}"),
    "task.gate-failed": ("warning", "{phase}: the gate failed. {summary}"),
    "task.gate-broke": ("warning", "The gate could not run. {detail}"),
    "task.rerouted": ("warning", "Moved to the {route} route ({reason})."),
    "task.discarded": ("plain", "The attempt is kept: nightlatch show {id}"),
    "task.rolled-back": ("plain", "Rolled back."),
    "task.rechecked": ("plain", "The last gate runs again: {reason}."),
    "task.verified": ("good", "Verified."),
    "task.sent-back": ("warning", "{by} sent it back: {reason}"),
    "task.aborted": ("warning", "{by} aborted it. {reason}"),
    "task.abort-asked": ("warning", "{by} asked from another machine to abort it. {reason}"),
    "task.taken": ("plain", "The worker {worker} took it."),
    "task.taken-over": ("warning", "The worker {worker} took it over from {silent}, which had gone silent."),
    "task.cloned": ("plain", "Fetched {branch}, at {commit}."),
    "task.file-changed": ("bad", "{file} was changed while the agent worked."),
    "task.suggested": ("plain", "SUGGEST: {text}"),
    "task.no-question": ("plain", "NO_NEED_CONFIRM"),
    "task.decided": ("plain", "Decided by {by}: {text}"),
}
CALL_LABELS = {"paused": "PAUSED", "question": "NEED_CONFIRM", "scope": "SCOPE", "release": "RELEASE"}


@dataclass(frozen=True)
class Moment:
    id: str
    at: str
    run: str
    kind: str
    tone: Tone
    text: str


def moment(event: Event) -> Moment | None:
    """None for bookkeeping."""
    found = _words(event)
    return found and Moment(event.id, timestamp(event.at), event.run, event.kind, found[0], found[1].strip())


def _words(event: Event) -> tuple[Tone, str] | None:
    body = event.body
    match event.kind:
        case "task.started" if "shipment" in body:
            return "plain", f"{body['by']} queued {body['workflow']}: {body['goal']}"
        case "task.gate-failed" if body["tampering"]:
            return "bad", f"{body['phase']}: tampering. {body['summary']}"
        case "task.agent-ended" if body["not_before"]:
            until = datetime.fromtimestamp(body["not_before"]).strftime("%H:%M")
            return "warning", f"{body['detail']} The task waits until {until}."
        case "task.agent-ended" if body["detail"] and body["ending"] in ("finished", "interrupted"):
            return "warning", body["detail"]
        case "task.agent-ended":
            return (
                ("warning", f"The agent ended: {body['ending']}. {body['detail']}")
                if body["detail"]
                else None
            )
        case "task.rolled-back" if body["left"] or body.get("production"):
            return "warning", _rolled_back(body["left"], body.get("production", ()))
        case "task.verified" if body["branch"]:
            return "good", f"Verified, on the branch {body['branch']}."
        case "task.pinned":
            return "plain", "Pinned the new tests." if body["phase"] else "Pinned the files as they now are."
        case "task.called":
            return "warning", f"{CALL_LABELS[body['need']]} {event.id}: {body['text']}"
        case "task.answered":
            verb = "answered" if body["text"] else "approved" if body["yes"] else "rejected"
            return "plain", f"{body['by']} {verb} {body['call']}. {body['text']}"
    tone, sentence = _SENTENCES.get(event.kind, ("plain", ""))
    return (tone, sentence.format_map({**body, "id": event.id})) if sentence else None


def _rolled_back(left: Sequence[str], production: Sequence[str]) -> str:
    text = f"Rolled back, but for {'; '.join(left)}." if left else "Rolled back."
    if production:
        text += (
            f" That includes the production data in {', '.join(production)}. "
            "What others wrote there meanwhile is only in the discarded attempt: see `nightlatch salvage`."
        )
    return text
