"""The ledger: `log`, `verify` and `repair`."""

from collections import deque
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nightlatch.cli.terminal import (
    Json,
    Yes,
    confirm,
    counted,
    hint,
    local_time,
    one_line,
    print_json,
    quote,
    say,
)
from nightlatch.cli.workspace import open_chain
from nightlatch.model.errors import Refusal
from nightlatch.model.events import Event

if TYPE_CHECKING:
    from nightlatch.guard.gate import Gate

_VERDICT_STYLES = {"allow": "green", "hold": "yellow", "deny": "red"}
_DETAILS = ("by", "agent", "reason", "cause", "source", "policy", "told")
_BOOKKEEPING = (
    "result",
    "news.",
    "receipt.",
    "rows.",
    "tool.returned",
    "run.task",
    "run.untrusted",
    "run.usage",
)


def log(
    run: Annotated[str | None, typer.Option(help="Only this run.")] = None,
    last: Annotated[int | None, typer.Option(min=1, help="Only the newest N events.")] = None,
    everywhere: Annotated[bool, typer.Option("--all", help="Every workspace, not just this one.")] = False,
    as_json: Json = False,
) -> None:
    """Print the ledger, oldest first."""
    from nightlatch.ledger import queries
    from nightlatch.ledger.ledger import EVERYWHERE, Ledger
    from nightlatch.model.places import find_workspace

    chain = open_chain()
    workspace = None if everywhere else find_workspace(Path.cwd())
    events = (
        event
        for event in map(queries.to_event, queries.event_rows(chain.database, {}))
        if (workspace is None or event.workspace in (str(workspace), EVERYWHERE))
        and run in (None, event.run)
        and (as_json or not event.kind.startswith(_BOOKKEEPING) or event.body.get("ok") is False)
    )
    for event in deque(events, maxlen=last) if last else events:
        if as_json:
            print_json(Ledger(chain, event.workspace).whole(event).to_json())
        else:
            _print_event(event)


def verify(as_json: Json = False) -> None:
    """Check that nothing in the ledger has been edited, removed, cut off or re-chained."""
    from nightlatch.ledger import integrity

    found = integrity.verify(open_chain())
    if as_json:
        print_json({"ok": not found.faults, **asdict(found)})
    else:
        for note in found.accepted:
            say((note, "yellow"))
        for fault in found.faults:
            say((fault, "red"))
    if found.faults:
        raise Refusal("The ledger does not verify.")
    if not as_json:
        say(f"The ledger is intact: {counted(found.events, 'event')}, ending in {found.head}.")


def repair(yes: Yes = False) -> None:
    """Go on from a ledger that has lost its end, and rebuild the tables derived from it."""
    from nightlatch.ledger import integrity

    chain = open_chain()
    if loss := chain.loss(chain.end()):
        say((loss, "red"))
        say("The lost events may include spending, a stop, or the use of an approval. The loss is recorded.")
    confirm("Go on from the events that are left?", yes)
    integrity.repair(chain)
    say("Repaired. An event that was edited or removed from the middle still fails `nightlatch verify`.")


def show_event(gate: "Gate", event: Event, *, as_json: bool) -> None:
    """For an action, also what it changed."""
    from nightlatch.cli.morning import print_action
    from nightlatch.ledger.redaction import redact_text
    from nightlatch.review.report import describe_action
    from nightlatch.undo.actions import load_action

    action, points = load_action(gate.ledger, event.id), gate.recorder.points
    saved = action is not None and points.has(action.before) and points.has(action.after)
    diff = redact_text(points.diff(action.before, action.after)) if action and saved else ""
    if as_json:
        print_json(event.to_json() | (asdict(describe_action(action)) | {"diff": diff} if action else {}))
        return
    _print_event(event)
    if "verdict" in event.body:
        hint(f"{one_line(event.body['reason'], 1000)} ({event.body['level']}, rule {event.body['rule']})")
    if action:
        print_action(describe_action(action), most=None)
    if diff:
        quote(diff.rstrip("\n"))


def _print_event(event: Event) -> None:
    from nightlatch.undo.actions import title

    body = event.body
    if "verdict" in body:
        label, style, text = body["verdict"], _VERDICT_STYLES[body["verdict"]], title(body)
    elif event.kind == "result":
        label, style, text = "failed", "red", f"{body['call']} {body.get('error', '')}"
    else:
        details = (str(body[name]) for name in _DETAILS if body.get(name))
        about = " ".join(body["undoes"]) if "undoes" in body else event.subject.partition(":")[2]
        label, style, text = event.kind, "bold", "  ".join((about, *details))
    say((f"{local_time(event.at)}  ", "dim"), (event.id, "cyan"), (f"  {label:<5}  ", style), one_line(text))
