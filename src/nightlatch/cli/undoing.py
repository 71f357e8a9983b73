"""Taking things back: `undo`, `veto`, `mistake` and `trash`."""

import os
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nightlatch.cli.identity import require_owner
from nightlatch.cli.terminal import (
    Json,
    Yes,
    confirm,
    counted,
    has_person,
    heading,
    hint,
    local_time,
    one_line,
    print_json,
    quote,
    say,
)
from nightlatch.cli.workspace import open_gate
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.model.events import timestamp
from nightlatch.model.people import TOKEN_VARIABLE

if TYPE_CHECKING:
    from nightlatch.guard.gate import Gate
    from nightlatch.guard.undo_planning import UndoPlan
    from nightlatch.undo.actions import Action
    from nightlatch.undo.trash import Entry

ActionId = Annotated[str, typer.Argument(metavar="ID", help="An action, as `review` and `log` list it.")]
Insist = Annotated[
    bool,
    typer.Option(
        "--all",
        help="Also reverse what may be somebody else's: a change that the call does not account for, "
        "or a new row with the key of a deleted one.",
    ),
]

TrustCode = Annotated[
    bool,
    typer.Option(
        "--trust-code",
        help="Run a tool's undo from a file that has changed, or that a run named. --all does that too.",
    ),
]

_FEW_LINES = 40
_TO_TELL = f"That takes your token in {TOKEN_VARIABLE}, and an answer from it."

trash = typer.Typer(help="Files and rows that agents deleted.", no_args_is_help=True)


def undo(
    name: Annotated[str, typer.Argument(metavar="ID", help="An action, or a run to take back whole.")],
    yes: Yes = False,
    insist: Insist = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what it would do.")] = False,
    trusts_code: TrustCode = False,
) -> None:
    """Reverse one action, or a whole run, and keep later work."""
    from nightlatch.guard.undo_planning import UndoPlanner

    gate = open_gate()
    planner = UndoPlanner(gate)
    if gate.remote and not dry_run and _tell_the_team_again(gate, planner.as_recorded(name)):
        return
    _take_back(
        gate,
        planner.actions(name),
        yes=yes,
        insist=insist,
        dry_run=dry_run,
        trusts_code=trusts_code,
    )


def veto(
    name: ActionId,
    reason: Annotated[str, typer.Option(help="What the agent is told.")] = "",
    yes: Yes = False,
    insist: Insist = False,
    trusts_code: TrustCode = False,
) -> None:
    """Veto an L2 action within its 24 hours, which undoes it."""
    from nightlatch.guard.second_thoughts import require_vetoable, undone_without_a_veto
    from nightlatch.guard.undo_planning import UndoPlanner, where_to_undo
    from nightlatch.undo.actions import Status

    gate = open_gate()
    planner = UndoPlanner(gate)
    recorded = planner.as_recorded(name)
    undone = undone_without_a_veto(gate, recorded)
    if undone and all(it.undoes or it.status is Status.UNDONE for it in recorded):
        _record_vetoes(gate, undone, reason, "It is undone. Veto it, so that a repeat is held?", yes=yes)
        return
    was_vetoed = all(it.is_vetoed for it in recorded if not it.undoes)
    if _tell_the_team_again(gate, recorded) and was_vetoed:
        return
    afar = [it for it in recorded if it.elsewhere and it.status is not Status.UNDONE]
    if not (actions := afar or planner.actions(name)):
        raise Refusal(f"{name} has already been undone.")
    for action in actions:
        require_vetoable(gate, action)
    question = "Veto this?" if afar else "Veto this, and undo it?"
    _record_vetoes(gate, [*undone, *actions], reason, question, yes=yes)
    if afar:
        raise Refusal(
            "\n".join(("It is not undone yet.", *(where_to_undo(gate, it) for it in reversed(afar))))
        )
    _take_back(gate, actions, yes=True, insist=insist, trusts_code=trusts_code)


def mistake(
    name: Annotated[str, typer.Argument(metavar="ID", help="The request, or the group, that you approved.")],
    cause: Annotated[
        Literal["unclear-card", "wrong-default", "wrong-level"], typer.Option(help="What misled you.")
    ],
    yes: Yes = False,
    trusts_code: TrustCode = False,
) -> None:
    """Say "I approved that by mistake": stop its run, record why, and roll back what can be."""
    from nightlatch.approvals.groups import is_group
    from nightlatch.guard.second_thoughts import Cause, mistaken_requests, record_mistake, rest_of_its_group
    from nightlatch.guard.undo_planning import UndoPlanner

    gate = open_gate()
    requests = mistaken_requests(gate, name)
    recorded = {request.id: record_mistake(gate, request, Cause(cause)) for request in requests}
    for run in dict.fromkeys(one_line(run) for runs, _ in recorded.values() for run in runs):
        say(f"Run {run} is stopped until `nightlatch resume {run}`.")
    if is_group(name):
        say(f"This covers {', '.join(recorded)}. A member that you approved by its own id needs that id.")
    else:
        for line in rest_of_its_group(gate, requests[0]):
            say((line, "yellow"))
    ran = [request for request, (_, has_run) in recorded.items() if has_run]
    for request in (it for it in recorded if it not in ran):
        say(f"The call {request} had not run yet, and its approval is withdrawn.")
    if ran:
        planner = UndoPlanner(gate)
        actions = planner.standing_of(ran) if requests[1:] else planner.actions(ran[0])
        _take_back(gate, actions, yes=yes, trusts_code=trusts_code)


@trash.command("list")
def list_trash(as_json: Json = False) -> None:
    """List what can be restored."""
    from nightlatch.undo.trash import entries

    gate = open_gate()
    found = entries(gate.recorder, gate.policies.in_force().policy.restore_points.keep_seconds)
    if as_json:
        print_json(
            [
                {"id": e.action.id, "title": e.action.title, "items": e.items, "until": timestamp(e.expires)}
                for e in found
            ]
        )
        return
    for entry in found:
        say(
            (entry.action.id, "cyan"),
            f"  {one_line(entry.action.title)}  ",
            (f"until {local_time(entry.expires)}", "dim"),
        )
        _print_lines(entry.items)
    hint("nightlatch trash restore ID [ITEM ...]" if found else "The trash is empty.")


@trash.command()
def restore(
    name: ActionId,
    items: Annotated[
        list[str] | None, typer.Argument(help="Files, folders or rows. Without any, all of them.")
    ] = None,
    yes: Yes = False,
) -> None:
    """Put back what an action deleted, and nothing else that it did."""
    gate = open_gate()
    entry = _entry(gate, name)
    listed = set(entry.items)
    wanted = {_as_listed(item, listed, entry.action.folder) for item in items} if items else listed
    if unknown := wanted - listed:
        raise NightlatchError(
            f"{min(unknown)!r} is not among the items of {name} in `nightlatch trash list`."
            + (
                " A row that went by cascade comes back with the row that it refers to."
                if entry.action.rows
                else ""
            )
        )
    below = tuple(f"{item}/" for item in wanted) if items else ()
    only = frozenset(item for item in entry.items if item in wanted or item.startswith(below))
    _take_back(gate, [entry.action], yes=yes, insist=True, only=only)


@trash.command("rows")
def print_rows(name: ActionId) -> None:
    """Print the rows that an action deleted, as JSON, for when they no longer fit their table."""
    from nightlatch.undo.trash import deleted_rows

    gate = open_gate()
    print_json(list(deleted_rows(gate.ledger, _entry(gate, name).action)))


def _as_listed(item: str, listed: set[str], workspace: str) -> str:
    """A path may count from the workspace or from the working folder. One that was a link is not followed."""
    folder, name = os.path.split(os.path.abspath(item))
    from_here = os.path.relpath(os.path.join(os.path.realpath(folder), name), workspace or ".")
    return next((it for it in (item, from_here, os.path.normpath(item)) if it in listed), item)


def _entry(gate: "Gate", name: str) -> "Entry":
    from nightlatch.undo.trash import entries

    keep_seconds = gate.policies.in_force().policy.restore_points.keep_seconds
    entry = next((entry for entry in entries(gate.recorder, keep_seconds) if entry.action.id == name), None)
    if entry is None:
        raise NightlatchError(f"The trash holds nothing from {name}. See `nightlatch trash list`.")
    return entry


@trash.command()
def empty(yes: Yes = False) -> None:
    """Delete the trash for good, with every restore point that holds any of it. For the owner alone."""
    from nightlatch.undo import trash as contents

    gate = open_gate()
    require_owner(gate, "delete for good")
    keep_seconds = gate.policies.in_force().policy.restore_points.keep_seconds
    found = contents.entries(gate.recorder, keep_seconds)
    say(f"This destroys {counted(sum(len(entry.items) for entry in found), 'item')}.")
    doomed = contents.holders(gate.recorder, keep_seconds)
    if any(action.before for action in doomed):
        say("Nothing before the last file deletion can be undone then.")
    confirm("Empty the trash?", yes)
    contents.empty(gate.recorder, doomed)
    say("The trash is empty.")


def _record_vetoes(
    gate: "Gate", actions: Sequence["Action"], reason: str, question: str, *, yes: bool
) -> None:
    from nightlatch.guard.second_thoughts import record_veto

    for action in actions:
        say(one_line(action.title))
    confirm(question, yes)
    held = [record_veto(gate, action, reason) for action in actions]
    say("Vetoed, and the agent is told.")
    if not all(held):
        why = f"{_TO_TELL} Then veto it again."
        say((f"The team's server has not heard, so it will not hold a repeat. {why}", "yellow"), stderr=True)


def _tell_the_team_again(gate: "Gate", actions: Sequence["Action"]) -> bool:
    """Of those that are undone. Returns whether its server has heard, and nothing else stands."""
    from nightlatch.undo.actions import Status

    own = [it for it in actions if not it.undoes] or actions
    undone = [it for it in own if it.status is Status.UNDONE]
    if not (undone and (remote := gate.remote)):
        return False
    if not all(map(remote.report_undoing, undone)):
        say((f"The team's server has not heard of what was undone before. {_TO_TELL}", "yellow"), stderr=True)
        return False
    say("The team's server has now heard of what was undone before.")
    return len(undone) == len(own)


def _take_back(
    gate: "Gate",
    actions: Sequence["Action"],
    *,
    yes: bool,
    insist: bool = False,
    dry_run: bool = False,
    trusts_code: bool = False,
    only: frozenset[str] | None = None,
) -> None:
    from nightlatch.guard.undoing import UNHEARD, Undoer
    from nightlatch.undo.actions import Doubt

    undoer = Undoer(gate)
    planned = partial(undoer.planner.plan, actions, only=only, trusts_code=trusts_code)
    plan = planned(include=tuple(Doubt) if insist else (Doubt.UNCERTAIN,))
    _print_plan(plan)
    if dry_run:
        return
    asks = plan.uncertain and not (yes or insist) and has_person()
    if asks and not typer.confirm("Reverse the uncertain changes too?", default=False):
        plan = planned(include=())
        _print_plan(plan)
    if not plan.steps:
        if plan.conflicts or plan.kept or plan.beyond:
            raise Refusal(f"Nothing was undone.{_what_stands(plan)}")
        say("There is nothing to undo: no change of its own is left.")
        return
    confirm("Go ahead?", yes, "Nothing was undone")
    known = len(plan.conflicts)
    undo_id = undoer.apply(plan, quote)
    _print_section("Failed", list(dict.fromkeys(plan.conflicts[known:])), "bold red")
    if plan.has_failed:
        raise Refusal("The undo failed.")
    if plan.is_unheard:
        say((UNHEARD, "yellow"), stderr=True)
    way_back = "" if plan.tools else f" To take that back: nightlatch undo {undo_id}"
    if plan.tools and (plan.files or plan.rows):
        way_back = f" To bring back the files and rows, though no tool runs again: nightlatch undo {undo_id}"
    if plan.at_risk:
        way_back = f" If that overwrote later work, this brings the files back: nightlatch undo {undo_id}"
    if plan.conflicts or plan.beyond:
        raise Refusal(f"Undone only in part.{_what_stands(plan)}{way_back}")
    left = " What is uncertain is left as it is, unless you add --all." if plan.kept else ""
    say(("Undone." if only is None else "Restored.", "green"), left, way_back)


def _what_stands(plan: "UndoPlan") -> str:
    return ' What is listed under "Cannot be undone" has happened, and stays.' if plan.beyond else ""


def _print_plan(plan: "UndoPlan") -> None:
    _print_section("This will", plan.steps, "bold")
    _print_section("Uncertain: these may not be the call's own changes", plan.uncertain, "bold yellow")
    _print_section("Uncertain, and left as they are (--all reverses them too)", plan.kept, "bold yellow")
    _print_section("Conflicts, left as they are", plan.conflicts, "bold red")
    _print_section("Cannot be undone", plan.beyond, "bold red")
    say("")


def _print_section(title: str, lines: Sequence[str], style: str) -> None:
    if lines:
        heading(title, style)
        _print_lines(lines)


def _print_lines(lines: Sequence[str]) -> None:
    """The end of a long list is shown too, since that is where a branch would move."""
    half = _FEW_LINES // 2
    shortened = [*lines[:half], f"… {len(lines) - _FEW_LINES:,} more …", *lines[-half:]]
    for line in lines if len(lines) <= _FEW_LINES else shortened:
        say(f"  {one_line(line, 500)}")
