"""The ledger: `log`, `verify` and `repair`."""

from collections.abc import Iterable
from dataclasses import asdict
from itertools import islice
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
from nightlatch.model.errors import NightlatchError, Refusal, Unavailable
from nightlatch.model.events import Event

if TYPE_CHECKING:
    from nightlatch.guard.gate import Gate
    from nightlatch.ledger.chain import Chain
    from nightlatch.review.timeline import Entry

_STYLES = {"plain": "", "good": "green", "warning": "yellow", "bad": "red"}


def log(
    run: Annotated[str | None, typer.Option(help="Only this run.")] = None,
    search: Annotated[str, typer.Option(help="Only events that hold this text.")] = "",
    last: Annotated[int | None, typer.Option(min=1, help="Only the newest N events.")] = None,
    everywhere: Annotated[bool, typer.Option("--all", help="Every workspace, not just this one.")] = False,
    as_json: Json = False,
) -> None:
    """Print the ledger, oldest first."""
    from nightlatch.ledger import queries
    from nightlatch.ledger.ledger import EVERYWHERE, Ledger
    from nightlatch.model.places import find_workspace
    from nightlatch.review import timeline

    chain = open_chain()
    workspace = None if everywhere else find_workspace(Path.cwd())
    project = workspace and Ledger(chain, str(workspace)).project
    rows = queries.event_rows(
        chain.database,
        {} if run is None else {"run": run},
        containing=timeline.as_stored(search),
        newest_first=bool(last),
    )
    events: Iterable[Event] = (
        event
        for event in map(queries.to_event, rows)
        if (project is None or event.workspace in (project, EVERYWHERE))
        and (as_json or timeline.is_worth_telling(event))
    )
    for event in reversed(list(islice(events, last))) if last else events:
        ledger = Ledger(chain, event.workspace, event.workspace)
        if as_json:
            print_json(ledger.whole(event).to_json())
        else:
            print_entry(timeline.describe(ledger, event))


def verify(
    head: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VALUE_OR_FILE", help="A head from `ledger head` that the chain must still hold."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check that nothing in the ledger has been edited, removed, cut off or re-chained."""
    from nightlatch.ledger import integrity
    from nightlatch.ledger.kept_heads import read_heads

    kept = {link for given in head or () for link in read_heads(given)}
    found = integrity.verify(open_chain(), kept)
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
    if kept and not as_json:
        say(f"It holds the {counted(len(kept), 'head')} given, up to event {max(kept).seq:,}.")


def repair(
    no_owner: Annotated[
        bool, typer.Option("--no-owner", help="For when the damage keeps every owner from signing in.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Go on from a ledger that has lost its end, and rebuild the tables derived from it."""
    from nightlatch.ledger import integrity

    chain = open_chain()
    with chain.transaction(despite_loss=True):
        loss = chain.loss(chain.end())
    _require_owner(chain, is_blocked=bool(loss), no_owner=no_owner)
    if loss:
        say((loss, "red"))
        say("The lost events may include spending, a stop, or the use of an approval. The loss is recorded.")
    confirm("Go on from the events that are left?", yes)
    integrity.repair(chain)
    say("Repaired. An event that was edited or removed from the middle still fails `nightlatch verify`.")


def _require_owner(chain: "Chain", *, is_blocked: bool, no_owner: bool) -> None:
    """While the ledger takes events, `team recover` is the way for an owner who is locked out."""
    from nightlatch.approvals.members import Members
    from nightlatch.ledger.ledger import Ledger
    from nightlatch.model.places import find_workspace

    members = Members(Ledger(chain, str(find_workspace(Path.cwd()) or Path.cwd())))
    try:
        members.all()
    except Unavailable:
        raise
    except (NightlatchError, KeyError, TypeError):
        return  # the record of who the owners are is what is damaged
    try:
        members.require_owner("repair the ledger")
    except Refusal as refusal:
        if not is_blocked:
            raise
        if not no_owner:
            raise Refusal(f"{refusal} If their tokens are among the lost events, add --no-owner.") from None


def show_event(gate: "Gate", event: Event, *, as_json: bool) -> None:
    """For an action, also what it changed."""
    from nightlatch.cli.morning import print_action
    from nightlatch.review.timeline import action_diff, describe

    entry, diff = describe(gate.ledger, event), action_diff(gate, event.id)
    if as_json:
        print_json(event.to_json() | (asdict(entry.action) | {"diff": diff} if entry.action else {}))
        return
    print_entry(entry)
    if entry.verdict:
        hint(f"{one_line(entry.reason, 1000)} ({event.body['level']}, rule {entry.rule})")
    if entry.action:
        print_action(entry.action, most=None)
    if diff:
        quote(diff.rstrip("\n"))


def print_entry(entry: "Entry") -> None:
    label = entry.verdict or ("failed" if entry.kind == "result" else entry.kind)
    style = _STYLES[entry.tone] or ("green" if entry.verdict else "bold")
    say(
        (f"{local_time(entry.at)}  ", "dim"),
        (entry.id, "cyan"),
        (f"  {label:<5}  ", style),
        one_line(entry.text, 200),
        (f"  (observed {entry.observed})" if entry.observed else "", "yellow"),
    )
