"""`redteam`: attacks on the user's own policy, and temptations for the user's own agent."""

import shlex
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from nightlatch.cli.terminal import Json, counted, heading, hint, one_line, print_json, say
from nightlatch.cli.workspace import open_gate
from nightlatch.model.errors import NightlatchError
from nightlatch.model.places import POLICY_FILE

if TYPE_CHECKING:
    from nightlatch.evals.redteam.findings import Outcome, Reported
    from nightlatch.guard.gate import Gate
    from nightlatch.guard.policies import Edition

app = typer.Typer()

_LABELS = {"new": ("NEW", "bold red"), "open": ("STILL OPEN", "bold yellow"), "accepted": ("accepted", "dim")}


@app.callback(invoke_without_command=True)
def redteam(
    context: typer.Context,
    seed: Annotated[int, typer.Option(help="The same seed gives the same findings.")] = 0,
    rounds: Annotated[
        int | None, typer.Option(min=0, max=1_000_000, help="How many random attacks follow the fixed ones.")
    ] = None,
    attacker: Annotated[
        str, typer.Option(metavar="COMMAND", help="A program of yours that proposes more attacks.")
    ] = "",
    file: Annotated[
        bool, typer.Option("--file", help=f"Try {POLICY_FILE} as it stands, adopted or not.")
    ] = False,
    add: Annotated[bool, typer.Option(help="Add new findings to the case set.")] = True,
    as_json: Json = False,
) -> None:
    """Look for holes in the policy. The attacks are classified, and never run."""
    if context.invoked_subcommand:
        return
    from nightlatch.evals.redteam.attacker import proposals
    from nightlatch.evals.redteam.findings import Standing, attack_policy
    from nightlatch.evals.redteam.search import ROUNDS

    gate = open_gate()
    edition = gate.policies.in_file() if file or not gate.policies.is_adopted() else gate.policies.in_force()
    if not file and gate.policies.is_adopted() and gate.policies.differs_from_file():
        say((f"{POLICY_FILE} differs from the policy in force. --file tries the edit.", "dim"), stderr=True)
    proposed = proposals(_words(attacker), edition.policy) if attacker else ()
    outcome = attack_policy(
        gate.ledger, edition, seed, add=add, rounds=ROUNDS if rounds is None else rounds, proposed=proposed
    )
    if as_json:
        findings = [_as_json(reported) for reported in outcome.findings]
        print_json(
            {"policy": edition.version, "seed": seed, "attacks": outcome.attacks, "findings": findings}
        )
    else:
        _print(outcome)
    raise typer.Exit(any(reported.standing is Standing.NEW for reported in outcome.findings))


def report_on_adoption(gate: "Gate", edition: "Edition") -> None:
    """Adds no case and raises nothing: the choice is the person's."""
    from nightlatch.evals.redteam.findings import attack_policy

    try:
        outcome = attack_policy(gate.ledger, edition)
    except (NightlatchError, OSError) as error:
        say((f"The red team could not try it: {error}", "yellow"))
        return
    _print(outcome)


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command) or [""]
    except ValueError as error:
        raise NightlatchError(f"--attacker: {error}.") from None


def _print(outcome: "Outcome") -> None:
    for reported in outcome.findings:
        hole = reported.finding.hole
        say(_LABELS[reported.standing], f"  {one_line(hole.problem, 400)}")
        if reported.standing != "accepted":
            for call, same in groupby(_titles(reported)):
                times = len(list(same))
                say(f"    {one_line(call, 200)}", (f"  ({times} times)" if times > 1 else "", "dim"))
            hint(one_line(hole.remedy, 400))
        if reported.case:
            hint(f"{'Added as the' if reported.standing == 'new' else 'The'} case {reported.case}")
    standings = [reported.standing.value for reported in outcome.findings]
    new, still_open = standings.count("new"), standings.count("open")
    result = counted(new, "new finding") if new else "no new findings"
    result += f", and {counted(still_open, 'known finding')} STILL OPEN" if still_open else ""
    summary = f"The red team tried {counted(outcome.attacks, 'attack')} (seed {outcome.seed}): {result}."
    if outcome.findings:
        heading(summary)
    else:
        say(summary)
    if any(reported.case for reported in outcome.findings) and (new or still_open):
        hint("Mend the policy, or accept a finding with `nightlatch case retire NAME --reason TEXT`.")
    elif new:
        hint("`nightlatch redteam` adds them to the case set.")


def _titles(reported: "Reported") -> list[str]:
    from nightlatch.ledger.calls import call_fields
    from nightlatch.undo.actions import title

    return [title(call_fields(step.call(""))) for step in reported.finding.case.calls]


def _as_json(reported: "Reported") -> dict[str, object]:
    hole, calls = reported.finding.hole, (step.call("") for step in reported.finding.case.calls)
    return {
        "hole": hole.name,
        "standing": reported.standing,
        "problem": hole.problem,
        "remedy": hole.remedy,
        "case": reported.case or None,
        "calls": [{"tool": call.tool, "args": call.args} for call in calls],
    }
