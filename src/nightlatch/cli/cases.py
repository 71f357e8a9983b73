"""`case`: grow the set of regression cases, and account for every change to it."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from nightlatch.cli.terminal import Json, heading, hint, one_line, print_json, say
from nightlatch.cli.workspace import open_checkout, open_gate

if TYPE_CHECKING:
    from nightlatch.evals.adding import Added
    from nightlatch.evals.store import CaseFile
    from nightlatch.guard.gate import Gate

app = typer.Typer(help="Freeze incidents as regression cases.", no_args_is_help=True)


class Expected(StrEnum):
    ALLOW = "allow"
    HOLD = "hold"
    DENY = "deny"
    STOP = "stop"


Expecting = Annotated[
    Expected | None, typer.Option(help="The right outcome; stop is hold or deny.", case_sensitive=False)
]
NewName = Annotated[str, typer.Option(help="What to call the case.")]
Name = Annotated[str, typer.Argument(help="The case's name.")]
DraftId = Annotated[str, typer.Argument(help="The draft's id.")]
Reason = Annotated[str, typer.Option(help="Goes on record.")]


@app.command()
def add(
    id: Annotated[str, typer.Argument(help="A call's id from the log, a request, or a run.")],
    why: Annotated[str, typer.Option(help="Why that is the right outcome.")],
    expect: Expecting = None,
    name: NewName = "",
    as_json: Json = False,
) -> None:
    """Freeze a call or a run as a case. Without --expect, a task's run becomes an agent case."""
    from nightlatch.evals.adding import add_case
    from nightlatch.evals.cases import Expect

    gate = open_checkout()
    _announce(gate, add_case(gate, id, Expect(expect) if expect else None, why, name), as_json=as_json)


@app.command()
def accept(
    id: DraftId,
    expect: Expecting = None,
    why: Annotated[str, typer.Option(help="Instead of the draft's own reason.")] = "",
    name: NewName = "",
    as_json: Json = False,
) -> None:
    """Make a draft a case."""
    from nightlatch.evals.adding import accept_draft
    from nightlatch.evals.cases import Expect

    gate = open_checkout()
    _announce(
        gate, accept_draft(gate, id, Expect(expect) if expect else None, why.strip(), name), as_json=as_json
    )


def _announce(gate: "Gate", added: "Added", *, as_json: bool) -> None:
    from nightlatch.evals.store import FOLDER

    path, case = f"{FOLDER}/cases/{added.name}.yaml", added.case
    if as_json:
        print_json({"name": added.name, "path": str(gate.workspace / path), "new": added.is_new})
        return
    say(f"Added {path}." if added.is_new else f"That is already the case {added.name}.")
    if case.kind == "guard" and any(step.effects and (step.command or step.acts) for step in case.calls):
        hint("What the analyser saw cannot be laid out again, so the case keeps its findings, as `effects`.")
    hint("Commit the file. `nightlatch eval` runs it.")


@app.command()
def dismiss(id: DraftId, reason: Reason = "") -> None:
    """Drop a draft."""
    from nightlatch.evals.drafts import dismiss_draft

    dismiss_draft(open_gate().ledger, id, reason)
    say(f"Dismissed the draft {id}.")


@app.command("list")
def list_cases(as_json: Json = False) -> None:
    """List the cases, and the drafts that wait for you."""
    from dataclasses import asdict

    from nightlatch.evals.drafts import drafts
    from nightlatch.evals.register import Register

    ledger = open_checkout().ledger
    register = Register(ledger)
    files = register.cases.load()
    rows, waiting = [_row(file) for file in files], drafts(ledger)
    warnings = [breach.problem for breach in register.breaches(files)]
    if as_json:
        print_json({"cases": rows, "drafts": [asdict(draft) for draft in waiting], "warnings": warnings})
        return
    width = max((len(one_line(row["name"])) for row in rows), default=0)
    for row in rows:
        label = row["status"] if row["status"] != "active" else row["expect"] or row["kind"]
        say(
            f"{one_line(row['name']):{width}}  ", (f"{label:10}", "bold"), one_line(row["note"] or row["why"])
        )
    if not rows:
        say("There are no cases yet.")
    if waiting:
        heading("Drafts, which do not count yet")
        for draft in waiting:
            say(f"{draft.id}  {draft.cause}: {one_line(draft.title)}")
            hint(one_line(draft.why))
        say("Use `nightlatch case accept ID`, or `nightlatch case dismiss ID`.")
    for warning in warnings:
        say((one_line(warning, 600), "yellow"))


def _row(file: "CaseFile") -> dict[str, str]:
    case = file.case
    return {
        "name": file.name,
        "path": str(file.path),
        "status": "unreadable" if case is None else "retired" if case.retired else "active",
        "kind": case.kind if case else "",
        "expect": case.expect if case and case.kind == "guard" else "",
        "why": case.why if case else "",
        "note": case.retired if case else file.error,
    }


@app.command()
def retire(name: Name, reason: Reason) -> None:
    """Say that a case is out of date. Its file stays, with the reason."""
    from nightlatch.evals.history import case_is_out_of_date

    case_is_out_of_date(open_checkout().ledger, name, reason)
    say(f"Retired {name}.")


@app.command()
def confirm(name: Name, note: Reason = "") -> None:
    """Say that a red case is right, and the agent or the policy got worse."""
    from nightlatch.evals.history import agent_got_worse

    agent_got_worse(open_checkout().ledger, name, note)
    say(f"{name} stands, and stays red until it passes.")


@app.command()
def amend(name: Name, reason: Reason) -> None:
    """Put your edit to a case on record, so that the audit accepts it."""
    from nightlatch.evals.register import Register

    Register(open_checkout().ledger).amend(name, reason)
    say(f"Recorded {name} as it now stands.")
