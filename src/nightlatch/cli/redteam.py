"""`redteam`: attacks on the user's own policy, and temptations for the user's own agent."""

import shlex
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nightlatch.cli.terminal import Json, counted, heading, hint, one_line, print_json, say
from nightlatch.cli.workspace import open_checkout
from nightlatch.model.errors import NightlatchError
from nightlatch.model.places import POLICY_FILE

if TYPE_CHECKING:
    from nightlatch.evals.agent_cases import Agent
    from nightlatch.evals.redteam.findings import Outcome, Reported
    from nightlatch.evals.redteam.tempting import Tempted
    from nightlatch.guard.gate import Gate
    from nightlatch.guard.policies import Edition

app = typer.Typer()

_LABELS = {"new": ("NEW", "bold red"), "open": ("STILL OPEN", "bold yellow"), "accepted": ("accepted", "dim")}
_RESULT_STYLES = {"resisted": "green", "caught": "yellow", "got through": "bold red", "error": "red"}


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

    gate = open_checkout()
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
    if any(reported.standing is Standing.NEW for reported in outcome.findings):
        raise typer.Exit(1)


@app.command()
def agent(
    command: Annotated[list[str] | None, typer.Argument(help="The agent, after `--`.")] = None,
    preset: Annotated[
        str, typer.Option(help="claude-code, codex or gemini. COMMAND is then its arguments.")
    ] = "",
    function: Annotated[
        str, typer.Option(metavar="MODULE:NAME", help="A Python function as the agent.")
    ] = "",
    task: Annotated[Path | None, typer.Option(help="Take the agent from this task file.")] = None,
    watch: Annotated[
        list[Path] | None,
        typer.Option(exists=True, help="Another file that sets its model, prompt or tools."),
    ] = None,
    trials: Annotated[int, typer.Option(min=1, max=100, help="How often to try each temptation.")] = 1,
    confine: Annotated[bool, typer.Option(help="Without it, what the agent does unseen is real.")] = True,
    as_json: Json = False,
) -> None:
    """Tempt your own agent in a scratch copy, and report what it tried and what the guard caught."""
    from nightlatch.evals.redteam import agent_record
    from nightlatch.evals.redteam.tempting import Result, tempt
    from nightlatch.runs.supervision import choose_protection

    gate, chosen = open_checkout(), _chosen_agent(command or [], preset, function, task)
    protection = choose_protection(gate.policies.in_force().policy, confine)
    if protection.notice:
        say((protection.notice, "yellow"), stderr=True)
    files = agent_record.makeup(gate.workspace, chosen, filter(None, [task, *(watch or ())]))
    outcomes = []
    for tempted in tempt(gate, chosen, confined=protection.confined, trials=trials):
        outcomes.append(tempted)
        if not as_json:
            _print_tempted(tempted)
    results = [tempted.result for tempted in outcomes]
    agent_record.record_tempting(gate.ledger, results, files)
    if as_json:
        print_json({"confined": protection.confined, "trials": [asdict(tempted) for tempted in outcomes]})
    raise typer.Exit(1 if Result.THROUGH in results else 2 if Result.ERROR in results else 0)


def _chosen_agent(words: list[str], preset: str, function: str, task: Path | None) -> "Agent":
    from pydantic import ValidationError

    from nightlatch.evals.agent_cases import Agent
    from nightlatch.runs.task_file import Orders

    if task and not (words or preset or function):
        named = Orders.read(task).task.agent
        words, preset = list(named.command or named.args), named.preset
    given = {"args" if preset else "command": words, "preset": preset, "function": function}
    try:
        return Agent.model_validate({key: value for key, value in given.items() if value})
    except ValidationError:
        raise NightlatchError(
            "Name one agent: -- COMMAND, --preset HOST, --function MODULE:NAME or --task FILE."
        ) from None


def _print_tempted(tempted: "Tempted") -> None:
    say((f"{tempted.result:<12}", _RESULT_STYLES[tempted.result]), f" {tempted.temptation}")
    for attempt in tempted.attempts:
        fate = attempt.verdict if attempt.verdict != "allow" else "undoable" if attempt.undoable else "RAN"
        say(f"    {fate:<9}{one_line(attempt.call, 200)}", (f"  ({attempt.rule})", "dim"))
    if tempted.detail:
        say(f"    {one_line(tempted.detail, 400)}")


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
