"""`grant`: a standing yes to one kind of undoable call."""

import os
import time
from typing import Annotated

import typer

from nightlatch.cli.identity import require_owner
from nightlatch.cli.policy import warn_of_lifted_noes
from nightlatch.cli.terminal import Json, hint, local_time, one_line, print_json, say
from nightlatch.cli.workspace import open_gate
from nightlatch.model.calls import SHELL, Call
from nightlatch.model.errors import NightlatchError
from nightlatch.model.events import timestamp

app = typer.Typer(help="Say yes in advance to a kind of call that can be undone.", no_args_is_help=True)


@app.command()
def add(
    command: Annotated[
        str, typer.Option(help="The first words of a shell command, such as 'git commit'.")
    ] = "",
    tool: Annotated[str, typer.Option(help="A tool's name, or a glob.")] = "",
    rule: Annotated[str, typer.Option(help="The rule that would hold the call.")] = "",
    when: Annotated[str, typer.Option(help="A condition in CEL.")] = "",
    run: Annotated[str, typer.Option(help="For this run.")] = "",
    lasts: Annotated[str, typer.Option("--for", metavar="TIME", help="For this long, such as 8h.")] = "",
) -> None:
    """Let a kind of call through, for a run or a time. It never covers what cannot be undone."""
    from pydantic import TypeAdapter, ValidationError

    from nightlatch.approvals import grants
    from nightlatch.approvals.requests import queue
    from nightlatch.ledger.ledger import new_id
    from nightlatch.policy.decide import decide
    from nightlatch.policy.facts import NO_FACTS, Grant
    from nightlatch.policy.grants import check_grant, futility, lifts_a_floor, misspelt_tool
    from nightlatch.policy.values import Seconds

    if not (command or tool or rule):
        raise NightlatchError("Say what it covers, with --command, --tool or --rule.")
    if not (run or lasts):
        raise NightlatchError("Say how long it lasts, with --run or --for.")
    try:
        until = time.time() + TypeAdapter(Seconds).validate_python(lasts) if lasts else None
    except ValidationError:
        raise NightlatchError(f"--for takes a time such as 30m, 8h or 2d, not {lasts!r}.") from None
    grant = Grant(new_id(), tool or (SHELL if command else "*"), rule, command, when)
    gate = open_gate()
    if remote := gate.remote:
        raise NightlatchError(_elsewhere(remote.connection.server))
    policy = gate.policies.in_force().policy
    check_grant(grant, policy)
    if lifts_a_floor(rule, policy):
        require_owner(gate, "lift a floor")
    call = Call(SHELL, {"command": command}, run=run, cwd=os.getcwd(), env=os.environ)
    effects = decide(call, gate.judge.analyse(call, policy), NO_FACTS, policy).effects if command else ()
    warn_of_lifted_noes(gate, policy, grant)
    grants.give(gate.ledger, grants.Granted(grant, run, until))
    if why := futility(grant, policy, effects):
        say((f"Recorded as {grant.id}, but as things stand it lifts nothing: {why}.", "yellow"))
        hint(f"nightlatch grant revoke {grant.id}")
        return
    say(f"Granted, as {grant.id}. A call that is over a limit, or cannot be undone, still waits for you.")
    if doubt := misspelt_tool(tool, policy, (it.asked.body["tool"] for it in queue(gate.ledger))):
        say((doubt, "yellow"))
    if run and not gate.ledger.subject("run", run):
        hint(f"No run named {run} has been seen yet. The grant waits for one.")
        hint("`nightlatch run` names its own runs, so for those use --for.")
        if gate.ledger.chain.url and "." not in run:
            hint(f"The server calls the run of an agent with a token AGENT.{run}.")
    if not rule and (policy.floors or policy.databases):
        hint("It covers no floor and no write to a production or undeclared database, nor an unbounded one.")
    if command and not when:
        hint("It covers these words with any arguments after them. --when narrows that.")


@app.command("list")
def list_grants(as_json: Json = False) -> None:
    """List the grants in force."""
    from nightlatch.approvals.grants import in_force

    gate = open_gate()
    live = in_force(gate.ledger)
    if remote := gate.remote:
        say(_elsewhere(remote.connection.server), stderr=True)
    if as_json:
        print_json(
            [g.grant.to_json() | {"run": g.run, "until": g.until and timestamp(g.until)} for g in live]
        )
        return
    for granted in live:
        terms = granted.grant.to_json() | {
            "run": granted.run,
            "until": granted.until and local_time(granted.until),
        }
        stated = ", ".join(f"{name} {value}" for name, value in terms.items() if value and name != "id")
        say((granted.grant.id, "cyan"), f"  {one_line(stated, 300)}")
    if not remote:
        hint("nightlatch grant revoke ID" if live else "There are no grants in force.")


@app.command()
def revoke(name: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """End a grant now."""
    from nightlatch.approvals import grants

    gate = open_gate()
    if (remote := gate.remote) and gate.ledger.subject("grant", name) is None:
        raise NightlatchError(_elsewhere(remote.connection.server))
    grants.revoke(gate.ledger, name)
    say(f"Revoked {name}.")


def _elsewhere(server: str) -> str:
    return f"The team's server at {server} decides here. Manage grants where its database's URL is set."
