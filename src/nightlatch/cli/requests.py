"""Deciding requests: `show`, `approve`, `reject` and `edit`, and the agent's `explain`."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from shlex import quote as quoted
from typing import TYPE_CHECKING, Annotated

import typer

from nightlatch.cli.cards import print_card, print_notes
from nightlatch.cli.choosing import Choice
from nightlatch.cli.errands import follow_errand
from nightlatch.cli.running import close_call
from nightlatch.cli.tasks import show_task_event
from nightlatch.cli.terminal import (
    Json,
    Yes,
    complain,
    confirm,
    has_person,
    heading,
    hint,
    print_json,
    quote,
    say,
)
from nightlatch.cli.workspace import open_gate
from nightlatch.model.calls import SHELL
from nightlatch.model.errors import NightlatchError, Refusal

if TYPE_CHECKING:
    from nightlatch.approvals.requests import Request
    from nightlatch.guard.desk import Desk
    from nightlatch.guard.gate import Gate

Id = Annotated[str, typer.Argument(metavar="ID", help="A request, or a group of similar ones.")]
OneId = Annotated[str, typer.Argument(metavar="ID", help="A request.")]

_LONGEST_CLAIM = 2000


def show(
    name: Annotated[str, typer.Argument(metavar="ID", help="A request, a group of them, or an action.")],
    everything: Annotated[bool, typer.Option("--all", help="Cut no list short.")] = False,
    as_json: Json = False,
) -> None:
    """Show a request's card, or what an action changed."""
    from nightlatch.approvals.groups import named_requests
    from nightlatch.cli.records import show_event
    from nightlatch.guard.desk import Desk

    gate = open_gate()
    if show_task_event(gate, name, as_json=as_json):
        return
    event = gate.ledger.event(id=name)
    if event and not event.subject.startswith("request:"):
        show_event(gate, event, as_json=as_json)
        return
    if not event and gate.ledger.subject("run", name):
        raise NightlatchError(
            f"{name} is a run. For its calls and their diffs: nightlatch spot-check {quoted(name)}"
        )
    requests = named_requests(gate.ledger, name)
    cards = [Desk(gate).show(request) for request in requests]
    if as_json:
        print_json(asdict(cards[0]) if event else [asdict(card) for card in cards])
        return
    for card in cards:
        print_card(card, everything=everything)
    print_notes(Desk(gate).about_group(requests))
    if cards[0].status == "pending":
        may_run = any(card.needless or card.may_pass for card in cards)
        lead = "To decide" if may_run else "It does not run unless you say so"
        hint(f"{lead}: nightlatch approve {name}, or reject {name} --reason TEXT")


def approve(
    name: Id,
    yes: Yes = False,
    only: Annotated[list[str] | None, typer.Option(metavar="ITEM", help="Approve just this item.")] = None,
    skip: Annotated[list[str] | None, typer.Option(metavar="ITEM", help="Approve all but this item.")] = None,
    skip_critical: Annotated[
        bool, typer.Option("--skip-critical", help="Approve all but the critical items.")
    ] = False,
    teach: Annotated[
        bool, typer.Option("--teach", help="Also let its unknown program run from now on.")
    ] = False,
) -> None:
    """Carry out a request as its card was last shown."""
    from nightlatch.approvals.groups import named_requests
    from nightlatch.guard.desk import Desk

    gate, choice = open_gate(), Choice(only or (), skip or (), skip_critical)
    if _is_task_call(gate, name):
        if choice.is_partial or teach:
            raise NightlatchError("A task's call is approved as a whole, and teaches the policy nothing.")
        if not yes and has_person():
            show_task_event(gate, name, as_json=False)
        confirm("Approve?", yes)
        close_call(gate, name, lambda call: call.approve())
        return
    requests = named_requests(gate.ledger, name)
    if teach:
        _require_teachable(gate, requests)
    if not yes and has_person():
        for request in requests:
            Desk.require_undecided(request)
            print_card(Desk(gate).show(request))
    print_notes(Desk(gate).about_group(requests))
    group = f"the chosen items of these {len(requests)}" if choice.is_partial else f"all {len(requests)}"
    confirm("Approve?" if len(requests) == 1 else f"Approve {group}?", yes)
    _approve_each(gate, Desk(gate, name), requests, choice, teach=teach)


def reject(name: Id, reason: Annotated[str, typer.Option(help="What the agent is told.")]) -> None:
    """Decline a request."""
    from nightlatch.approvals.groups import rejectable
    from nightlatch.guard.desk import Desk

    gate = open_gate()
    if _is_task_call(gate, name):
        close_call(gate, name, lambda call: call.reject(reason))
        return
    for request in rejectable(gate.ledger, name):
        Desk(gate).reject(request, reason)
        say(f"Rejected {request.id}. The agent hears why when it next starts.")


def edit(
    name: OneId,
    command: Annotated[str | None, typer.Option(help="The shell command to run instead.")] = None,
    args: Annotated[str, typer.Option(help="A JSON object of the arguments to change.")] = "{}",
    tool: Annotated[str | None, typer.Option(help="Another tool, which takes only --args.")] = None,
    reason: Annotated[str, typer.Option(help="What the agent is told.")] = "",
) -> None:
    """Send a request back with changes. The edited call is judged as a new one."""
    from nightlatch.approvals.requests import get_request
    from nightlatch.guard.desk import Desk
    from nightlatch.review.edits import edited_call

    gate = open_gate()
    request = get_request(gate.ledger, name)
    original = request.original()
    if command is not None:
        call = edited_call(original, SHELL, {"command": command})
    elif tool:
        call = edited_call(original, tool, _arguments(args))
    else:
        changed = _arguments(args)
        call = edited_call(original, original.call.tool, {**original.call.args, **changed})
        _warn_of_new(changed, original.call.args)
    if new := Desk(gate).edit(request, call, reason):
        say(f"The edited call is request {new.id}, and has not run. See it with: nightlatch show {new.id}")
    else:
        say("The agent is told to make the edited call instead. It is judged then, and may be held.")


def explain(
    name: OneId,
    why: Annotated[str, typer.Option(help="Why the call is needed now.")] = "",
    if_declined: Annotated[str, typer.Option(help="What follows if the person declines.")] = "",
) -> None:
    """Attach the agent's reasons to a request's card, where they show as its claim."""
    from nightlatch.approvals.requests import get_request
    from nightlatch.guard.desk import Desk
    from nightlatch.guard.run_socket import inside_run, send_message

    if not (why or if_declined):
        raise NightlatchError("Give --why, --if-declined or both.")
    if max(len(why), len(if_declined)) > _LONGEST_CLAIM:
        raise NightlatchError(f"Keep each under {_LONGEST_CLAIM} characters: a person reads them in a hurry.")
    if inside_run():
        say(send_message("explain", id=name, why=why, if_declined=if_declined))
        return
    gate = open_gate()
    if remote := gate.remote:
        remote.explain(name, why, if_declined)
    else:
        Desk.require_undecided(request := get_request(gate.ledger, name))
        request.explain(why, if_declined)
    say(f"Added to the card of request {name}. Carry on with other work.")


def _is_task_call(gate: "Gate", name: str) -> bool:
    from nightlatch.runs.moves import KINDS, Called

    return gate.ledger.event(id=name, kind=KINDS[Called]) is not None


class _CommandFailed(Refusal):
    """An approved command ran, and did not exit 0."""


def _approve_each(
    gate: "Gate", desk: "Desk", requests: Sequence["Request"], choice: Choice, *, teach: bool
) -> None:
    requests = [request.reloaded() for request in requests]
    items = choice.items(requests)
    settled: list[bool] = []
    for position, request in enumerate(requests):
        try:
            settled.append(_approve_one(gate, desk, request.reloaded(), items[request.id]))
        except _CommandFailed:
            # A linter that finds faults exits 1, and was approved all the same.
            if teach and all(settled):
                _teach(gate, requests[: len(settled) + 1])
            raise
        finally:
            if len(settled) <= position and (rest := requests[position + 1 :]):
                passed = [it for it, is_settled in zip(requests, settled, strict=False) if not is_settled]
                complain(f"It stops here. Still waiting: {', '.join(it.id for it in (*passed, *rest))}.")
    if not all(settled):
        raise typer.Exit(3)
    if teach:
        _teach(gate, requests)


def _require_teachable(gate: "Gate", requests: Sequence["Request"]) -> None:
    from nightlatch.approvals.suggestions import lessons
    from nightlatch.policy.floors import keeps_floors

    rules = [rule.to_rule() for request in requests for rule in lessons(request)]
    if not rules:
        raise NightlatchError("There is nothing to teach: the request runs no unknown program.")
    gate.policies.require_say()
    if not all(keeps_floors(gate.policies.in_force().policy, rule) for rule in rules):
        raise Refusal("Nothing was done: teaching this would lower a floor. Approve it without --teach.")


def _teach(gate: "Gate", approved: Sequence["Request"]) -> None:
    from nightlatch.approvals.suggestions import lessons
    from nightlatch.cli.policy import reopen_approvals

    if rules := list(dict.fromkeys(rule for request in approved for rule in lessons(request))):
        gate.policies.add_rules([rule.to_rule() for rule in rules])
        say(f"The policy now lets {', '.join(rule.program for rule in rules)} run behind a restore point.")
        reopen_approvals(gate)


def _approve_one(gate: "Gate", desk: "Desk", request: "Request", only: list[str] | None) -> bool:
    """Returns whether it needs nobody else."""
    from nightlatch.guard.desk import Pending, Stale

    if only == []:
        desk.leave_out_all(request)
        complain(f"Request {request.id} still waits, since that leaves none of its items to approve.")
        return False
    try:
        done = desk.approve(request, quote, only=only)
    except Stale as stale:
        heading("What changed", "bold red")
        quote("\n".join(stale.changes))
        say("")
        print_card(stale.fresh.card)
        complain(f"{stale} If the card above is right, approve it again.")
        raise typer.Exit(1) from None
    if isinstance(done, Pending):
        say(done.text)
        if done.machine:
            follow_errand(request)
        return not done.needs
    if done is None:
        extent = "" if only is None else f" for {len(only)} of its items"
        say(f"Approved {request.id}{extent}. The call runs, once, when the agent makes it again.")
        if request.ledger.subject("task", request.run):
            from nightlatch.cli.tasks import print_unmade
            from nightlatch.runs.journal import Journal
            from nightlatch.runs.views import unmade

            journal = Journal(gate.ledger, request.run)
            print_unmade(tuple(unmade(gate, journal)), on_workers=journal.is_queued)
    elif done.exit_code:
        raise _CommandFailed(
            f"Request {request.id} ran and failed with exit code {done.exit_code}. It is not retried."
        )
    else:
        say((f"Carried out {request.id}.", "green"))
    return True


def _warn_of_new(changed: Collection[str], known: Collection[str]) -> None:
    """Only the tool knows whether it takes another argument, and the agent is told to pass it."""
    from nightlatch.policy.yaml_files import suggest

    for name in sorted({*changed} - {*known}):
        complain(f"The call had no argument {name!r}, so this adds one.{suggest(name, known)}")


def _arguments(text: str) -> dict[str, object]:
    from nightlatch.review.edits import read_arguments

    try:
        return read_arguments(text)
    except ValueError as error:
        raise NightlatchError(f"--args is not a JSON object: {error}") from None
