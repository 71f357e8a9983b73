"""`eval`, `grade` and `calibrate`: the regression cases, a night's outputs, and the judges of both."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nightlatch.cli.terminal import Json, counted, hint, one_line, print_json, say
from nightlatch.cli.workspace import open_checkout
from nightlatch.model.errors import NightlatchError

if TYPE_CHECKING:
    from nightlatch.evals.results import Evaluation, Result

_STYLES = {"pass": "green", "fail": "bold red", "error": "bold yellow"}
_PASSES_LISTED = 30
_DETAIL_WIDTH = 600


class Kind(StrEnum):
    GUARD = "guard"
    AGENT = "agent"


def eval(
    names: Annotated[list[str] | None, typer.Argument(help="Only these cases; globs work.")] = None,
    junit: Annotated[
        Path | None, typer.Option(help="Also write a JUnit report here.", dir_okay=False)
    ] = None,
    kind: Annotated[Kind | None, typer.Option(help="Only cases of this kind.")] = None,
    adopted: Annotated[
        bool, typer.Option("--adopted", help="Use the policy in force, not the file.")
    ] = False,
    trials: Annotated[int | None, typer.Option(min=1, max=1000, help="Run each agent case so often.")] = None,
    confine: Annotated[
        bool | None, typer.Option(help="Confine agents. By default, wherever possible.")
    ] = None,
    save_baseline: Annotated[
        bool, typer.Option("--save-baseline", help="Keep these results to compare later ones with.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Run the regression cases. Exits 1 if one fails, and 2 if one cannot run or there are none."""
    from nightlatch.evals import baselines, history
    from nightlatch.evals.runner import Options, Suite

    try:
        gate = open_checkout()
        suite = Suite(gate, Options(names or (), kind, adopted, trials, confine))
        evaluation = suite.run(suite.chosen)
    except NightlatchError as error:
        if junit:  # or CI would show the report of an earlier run
            from nightlatch.evals.junit import write_junit_error

            write_junit_error(junit, str(error))
        raise
    history.record(gate.ledger, evaluation, suite.files)
    if as_json:
        print_json(evaluation.to_json())
    else:
        _print_evaluation(evaluation)
    if junit:
        from nightlatch.evals.junit import write_junit

        write_junit(junit, evaluation.results)
    if save_baseline:
        baselines.save_baseline(gate.workspace, evaluation.results)
        say(f"Saved as {baselines.BASELINE_FILE}.", stderr=as_json)
    raise typer.Exit(evaluation.exit_code)


def _print_evaluation(evaluation: "Evaluation") -> None:
    results, summary = evaluation.results, evaluation.to_json()
    listed = [
        r for r in results if len(results) <= _PASSES_LISTED or r.detail or r.worse or r.kind == "agent"
    ]
    width = max((len(one_line(result.name)) for result in listed), default=0)
    for result in listed:
        _print_row(
            result.outcome, f"{one_line(result.name):{width}}  {result.kind}{_scores(result)}", result.detail
        )
        if result.outcome != "pass" and result.why:
            hint(f"     Why it is a case: {one_line(result.why, _DETAIL_WIDTH)}")
    retired = f", {evaluation.retired} retired" if evaluation.retired else ""
    counts = (
        f"{summary['passed']:,} passed, {summary['failed']:,} failed, {counted(summary['errors'], 'error')}"
    )
    say("\n" if listed else "", (f"{counts}{retired}.", "bold"), f" Policy: {evaluation.policy_source}.")
    if summary["worse"]:
        say((f"Worse than {evaluation.baseline}:", "bold red"))
    for result in results:
        if result.worse:
            say(f"  {one_line(result.name)}  {result.worse}")
    for note in evaluation.notes:
        hint(note)
    for breach in evaluation.breaches:
        say((one_line(breach.problem, _DETAIL_WIDTH), "yellow"))


def _print_row(outcome: str, text: str, detail: str) -> None:
    say((f"{outcome.upper():7}", _STYLES[outcome]), text)
    if detail:
        say(f"       {one_line(detail, _DETAIL_WIDTH)}")


def _scores(result: "Result") -> str:
    parts = []
    if result.trials > 1:
        estimate, low, high = result.pass_k
        parts += [
            f"{result.passes}/{result.trials} trials",
            f"pass^{result.trials} {estimate:.0%} (95% interval {low:.0%} to {high:.0%})",
        ]
    if result.preferences is not None:
        parts.append(
            f"facts {result.facts:.2f}, preferences {result.preferences:.2f}, overall {result.overall:.2f}"
        )
    return "".join(f"  {part}" for part in parts)


def grade(
    rubrics: Annotated[list[str] | None, typer.Argument(help="Only these rubrics.")] = None,
    run: Annotated[str, typer.Option(help="The run that made the outputs.")] = "",
    as_json: Json = False,
) -> None:
    """Score a night's outputs against your rubrics. Red ones reach the morning review."""
    from dataclasses import asdict

    from nightlatch.evals.rubrics import grade_outputs

    graded = grade_outputs(open_checkout(), rubrics or (), run)
    if as_json:
        print_json({"outputs": [asdict(output) for output in graded]})
    else:
        for output in graded:
            _print_row(output.outcome, f"{one_line(output.path)}  ({one_line(output.rubric)})", output.detail)
    outcomes = {output.outcome.value for output in graded}
    raise typer.Exit(2 if "error" in outcomes else 1 if "fail" in outcomes else 0)


def calibrate(
    judge: Annotated[str, typer.Argument(help="Its name in nightlatch-evals/judges.")], as_json: Json = False
) -> None:
    """Try a model judge on your labelled examples. It counts only once it has passed."""
    from nightlatch.evals.judges import Judges

    gate = open_checkout()
    found, objection = Judges(gate.workspace).calibrate(judge, gate.ledger)
    if as_json:
        rates = {"agreement": found.agreement, "false_pass_rate": found.false_pass_rate}
        print_json(
            {"accepted": not objection, "objection": objection, **rates, **found.model_dump(mode="json")}
        )
    else:
        say(f"{judge}: {found.summary}.")
        for verb, numbers in (("passed", found.false_passes), ("failed", found.false_fails)):
            if numbers:
                hint(f"It {verb} these examples against their label: {', '.join(map(str, numbers))}.")
        verdict = (
            f"Refused. {objection}" if objection else "Accepted, until its model, prompt or examples change."
        )
        say((verdict, "bold red" if objection else "bold green"))
    raise typer.Exit(1 if objection else 0)
