"""Events in plain words: a run from end to end, or whatever a search of the ledger finds."""

import json
from dataclasses import dataclass, replace
from itertools import islice

from nightlatch.guard.gate import Gate
from nightlatch.ledger import queries
from nightlatch.ledger.ledger import Ledger
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.errors import NightlatchError
from nightlatch.model.events import Event, timestamp
from nightlatch.review.row_diffs import row_diff
from nightlatch.review.sections import Done
from nightlatch.review.work import describe_action
from nightlatch.runs.journal import Journal
from nightlatch.runs.results import gate_results
from nightlatch.runs.summaries import Proof
from nightlatch.runs.timeline import Tone, moment
from nightlatch.runs.views import proofs
from nightlatch.undo.actions import load_action, title

_TONES: dict[str, Tone] = {"allow": "plain", "hold": "warning", "deny": "bad"}
_DETAILS = (
    "by",
    "member",
    "server",
    "agent",
    "reason",
    "cause",
    "source",
    "policy",
    "told",
    "fault",
    "why",
    "error",
)
_BOOKKEEPING = (
    "result",
    "delivery.sent",
    "delivery.opened",
    "delivery.dropped",
    "news.",
    "outbox.",
    "request.surveyed",
    "workspace.joined",
    "receipt.",
    "rows.",
    "tool.returned",
    "run.idle",
    "run.task",
    "run.untrusted",
    "run.usage",
)
_LONGEST_SEARCH = 200


@dataclass(frozen=True)
class Entry:
    seq: int
    id: str
    at: str
    run: str
    kind: str
    tone: Tone
    text: str
    verdict: str = ""
    rule: str = ""
    reason: str = ""
    action: Done | None = None
    """What the call changed. `action_diff` has the lines."""
    evidence: tuple[Proof, ...] = ()
    observed: str = ""
    """In observe mode, what the verdict would have been."""
    has_own_undo: bool = False
    """Its tool came with an undo function."""


def timeline(ledger: Ledger, run: str, *, after: int = 0, most: int = 500) -> list[Entry]:
    """Oldest first. For the next page, give the last entry's `seq` as `after`."""
    if ledger.subject("run", run) is None and ledger.subject("task", run) is None:
        raise NightlatchError(f"There is no run {run} in this workspace.")
    gates = gate_results(Journal(ledger, run)) if ledger.subject("task", run) else []
    evidence = {judgement.seq: tuple(proofs(judgement)) for judgement in gates}
    events = islice(filter(is_worth_telling, ledger.events(run=run, after=after)), most)
    return [replace(describe(ledger, event), evidence=evidence.get(event.seq, ())) for event in events]


def search(ledger: Ledger, text: str, *, before: int = queries.LAST_SEQ, most: int = 50) -> list[Entry]:
    """Newest first. For the next page, give the last entry's `seq` as `before`."""
    stored = as_stored(text)
    found = ledger.events(containing=stored, before=before, newest_first=True)
    return list(islice(filter(None, (_hit(ledger, event, stored) for event in found)), most))


def _hit(ledger: Ledger, event: Event, stored: str) -> Entry | None:
    """A file that a call changed without naming it is in the call's result, which stands for the call."""
    if is_worth_telling(event):
        return describe(ledger, event)
    if event.kind == "result" and event.body.get("changes"):
        name = event.subject.partition(":")[2]
        if not any(ledger.events(id=name, containing=stored)) and (call := ledger.event(id=name)):
            return replace(describe(ledger, call), seq=event.seq)
    return None


def as_stored(text: str) -> str:
    return json.dumps(text.strip()[:_LONGEST_SEARCH])[1:-1]


def action_diff(gate: Gate, action_id: str) -> str:
    """Empty if it changed no file or row, or what was saved has expired."""
    if (action := load_action(gate.ledger, action_id)) is None or action.elsewhere or not gate.has_workspace:
        return ""
    points, rows = gate.recorder.of(action).points, "".join(row_diff(gate.ledger, action))
    if not (points.has(action.before) and points.has(action.after)):
        return rows
    return redact_text(points.diff(action.before, action.after)) + rows


def is_worth_telling(event: Event) -> bool:
    if event.kind.startswith("task."):
        return "bulky" in event.body or moment(event) is not None
    return not event.kind.startswith(_BOOKKEEPING) or event.body.get("ok") is False


def describe(ledger: Ledger, event: Event) -> Entry:
    event = ledger.whole(event)
    body = event.body
    entry = Entry(event.seq, event.id, timestamp(event.at), event.run, event.kind, "plain", "")
    action = load_action(ledger, event.id) if event.subject == f"action:{event.id}" else None
    entry = replace(entry, action=describe_action(action) if action else None)
    if event.kind == "call":
        verdict = body["verdict"]
        return replace(
            entry,
            tone=_TONES[verdict],
            text=title(body),
            verdict=verdict,
            rule=body["rule"],
            reason=body["reason"],
            observed=body.get("observed", ""),
            has_own_undo="undo" in body,
        )
    if told := moment(event):
        return replace(entry, tone=told.tone, text=told.text)
    about = (
        " ".join(body["undoes"]) if "undoes" in body else body.get("call") or event.subject.partition(":")[2]
    )
    details = [str(body[name]) for name in _DETAILS if body.get(name)]
    if event.kind == "request.returned":
        details += map(redact_text, body["changes"])
    text = "  ".join((about, *details)).strip()
    return replace(entry, tone="bad" if event.kind == "result" else "plain", text=text)
