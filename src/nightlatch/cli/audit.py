"""`audit`: checks on the checks, and the small statements that only a person can make."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from nightlatch.cli.terminal import Json, heading, one_line, print_json, quote, say
from nightlatch.cli.workspace import open_checkout, open_gate
from nightlatch.model.events import timestamp

app = typer.Typer()

Reason = Annotated[str, typer.Option(help="Why. It goes on the record.")]

_STYLES = {"PASS": "green", "WARN": "bold yellow", "FAIL": "bold red"}
_MOST_DETAILS = 10
_INDENT = " " * 22


@app.callback(invoke_without_command=True)
def audit(
    context: typer.Context,
    run_checks: Annotated[
        bool, typer.Option(help="Run the checks that have never failed on a broken copy of the workspace.")
    ] = True,
    as_json: Json = False,
) -> None:
    """Check the checks: PASS, WARN or FAIL for each item."""
    if context.invoked_subcommand:
        return
    from nightlatch.audit.items import Grade
    from nightlatch.audit.report import run_audit

    found = run_audit(open_checkout(), run_checks=run_checks)
    if as_json:
        items = [{"item": name, **asdict(mark)} for name, mark in found.marks.items()]
        print_json({"grade": found.grade, "at": timestamp(found.at), "items": items})
    else:
        for name, mark in found.marks.items():
            say((mark.grade, _STYLES[mark.grade]), f"  {name:<16}{one_line(mark.summary, 400)}")
            for detail in mark.details[:_MOST_DETAILS]:
                say(_INDENT, one_line(detail, 400))
            if (more := len(mark.details) - _MOST_DETAILS) > 0:
                say(_INDENT, f"and {more:,} more, which --json lists")
            if mark.advice:
                say(_INDENT, (mark.advice, "dim"))
        passed, warned, failed = (len(found.graded(grade)) for grade in Grade)
        heading(f"{passed} passed, {warned} warned, {failed} failed.")
    raise typer.Exit(1 if found.grade is Grade.FAIL else 0)


@app.command()
def pin(
    paths: Annotated[list[Path], typer.Argument(help="Scripts, or folders of them.")], reason: Reason
) -> None:
    """Pin observers, the scripts that decide what is green, as they are now."""
    from nightlatch.audit import observers

    ledger = open_checkout().ledger
    for path in paths:
        pinned = observers.pin(ledger, path, reason)
        if pinned.diff:
            quote(pinned.diff)
        before = f" (it was {pinned.before[:12]})" if pinned.before not in ("", pinned.after) else ""
        say(f"Pinned {one_line(pinned.name, 400)} at {pinned.after[:12]}{before}.")


@app.command()
def unpin(path: Path, reason: Reason) -> None:
    """Stop watching an observer."""
    from nightlatch.audit import observers

    say(f"{one_line(observers.unpin(open_checkout().ledger, path, reason), 400)} is no longer pinned.")


@app.command()
def note(check: Annotated[str, typer.Argument(help="Its name in the task file.")], text: str) -> None:
    """Say what a check verifies, where it cannot be shown to fail."""
    from nightlatch.audit.checks import note_check
    from nightlatch.audit.items import FRESH_DAYS

    note_check(open_gate().ledger, check, text)
    say(f"Noted. It is good for {FRESH_DAYS} days, or until the check is rewritten.")


@app.command()
def policy_reviewed() -> None:
    """Record that you have read the policy in force, and still stand by it."""
    from nightlatch.audit.statements import note_review

    say(f"Version {note_review(open_gate())} is marked as reviewed.")


@app.command()
def retro(text: str) -> None:
    """Write a retrospective on the tasks since the last one."""
    from nightlatch.audit.statements import note_retrospective

    note_retrospective(open_gate().ledger, text)
    say("The retrospective is recorded.")


@app.command()
def risk(text: str) -> None:
    """Register a risk that remains. Every audit lists it, and never as a pass."""
    from nightlatch.audit.statements import register_risk

    say(f"Registered as {register_risk(open_gate().ledger, text)}.")


@app.command()
def close_risk(risk_id: Annotated[str, typer.Argument(metavar="ID")], reason: Reason) -> None:
    """Take a risk off the list."""
    from nightlatch.audit import statements

    statements.close_risk(open_gate().ledger, risk_id, reason)
    say(f"Risk {risk_id} is closed.")
