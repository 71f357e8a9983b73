"""`review` and `reviewed`: the morning report."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated

import typer

from nightlatch.cli.tasks import print_task
from nightlatch.cli.terminal import Json, counted, heading, hint, local_time, one_line, print_json, say
from nightlatch.cli.workspace import open_gate
from nightlatch.model.errors import NightlatchError

if TYPE_CHECKING:
    from nightlatch.review.sections import Done, Report, Run, Waiting

_FEW_ACTIONS = 15
_FEW_CHANGES = 5
_INDENT = " " * 14


def review(
    everything: Annotated[
        bool, typer.Option("--all", help="List every action and every changed file.")
    ] = False,
    as_json: Json = False,
) -> None:
    """The morning report: what waits for you, what was refused, and what changed."""
    from nightlatch.review.report import build_report

    report = build_report(open_gate())
    if as_json:
        print_json(asdict(report))
    else:
        print_report(report, everything=everything)


def reviewed(
    runs: Annotated[list[str] | None, typer.Argument(help="Without any, every run on the report.")] = None,
) -> None:
    """Take runs off the report. The disk cap may then drop their restore points."""
    from nightlatch.review.report import mark_reviewed, unreviewed_runs

    gate = open_gate()
    listed = [run.name for run in unreviewed_runs(gate.ledger)]
    if unknown := set(runs or ()) - set(listed):
        raise NightlatchError(f"There is no run {min(unknown)} on the report.")
    mark_reviewed(gate.ledger, runs or listed)
    gate.tidy()
    say(f"Marked {counted(len(runs or listed), 'run')} as reviewed. What waits for you stays in the queue.")


def print_report(report: "Report", *, everything: bool = False) -> None:
    files = {change.name for run in report.runs for action in run.actions for change in action.changes}
    files.update(name for task in report.tasks for name in task.changed)
    changed = counted(sum(not name.startswith("git:") for name in files), "file")
    refusals = sum(refused.times for refused in report.refused)
    say((f"{len(report.queue)} waiting for you, {refusals} refused, {changed} changed.", "bold"))
    for warning in report.warnings:
        say((one_line(warning, 300), "bold red"))
    _print_requests(
        "Waiting for you", report.queue, "nightlatch show ID, then approve ID, or reject ID --reason TEXT"
    )
    for group in report.groups:
        hint(f"{', '.join(group.requests)} are alike: use {group.id} to decide them as one")
    _print_requests(
        "Outcome unknown",
        report.outcome_unknown,
        "Cut off while running, and never retried. Check each by hand.",
    )
    _print_requests("Expired unanswered", report.expired, "nightlatch show ID gives it a fresh card")
    if report.open_to_veto:
        heading("Ran, and open to your veto")
        for action in report.open_to_veto:
            _row(action.id, action.title, f"until {local_time(action.until)}")
        hint("nightlatch veto ID")
    if report.refused:
        heading("Refused", "bold red")
        for refused in report.refused:
            _row(refused.id, refused.title, f"{refused.times} times" if refused.times > 1 else "")
            say((f"{_INDENT}{one_line(refused.reason, 300)}", "dim"))
    for task in report.tasks:
        print_task(replace(task, calls=()))  # they are in the queue above
    if report.often_rejected:
        heading("Rejected again and again")
        for option in report.often_rejected[:_FEW_CHANGES]:
            say(f"  {option.times} times  {one_line(option.option)}  ", (one_line(option.why), "dim"))
    for run in report.runs:
        _print_run(run, everything=everything)
    if report.runs:
        say("")
        hint(
            "nightlatch show ID for the diff; undo ID or undo RUN to take it back; reviewed when you are done"
        )


def _row(name: str, text: str, note: str = "") -> None:
    say("  ", (name, "cyan"), "  ", one_line(text), (f"  {note}" if note else "", "yellow"))


def _print_requests(title: str, requests: Sequence["Waiting"], advice: str) -> None:
    if not requests:
        return
    heading(title, "bold yellow")
    for request in requests:
        _row(request.id, request.title, f"asked {request.asked} times" if request.asked > 1 else "")
        say((f"{_INDENT}{one_line(request.reason, 300)}", "dim"))
    hint(advice)


def _print_run(run: "Run", *, everything: bool) -> None:
    heading(f"Run {one_line(run.id)}")
    facts = (run.agent, local_time(run.started), counted(run.calls, "call"), run.protection)
    hint(one_line(f"{' · '.join(filter(None, facts))} · money: {run.money} · tokens: {run.tokens}", 200))
    for sentence in run.tampering:
        say((f"  Tampering: {one_line(sentence, 300)}", "bold red"))
    if run.without_hooks:
        say(("  Its agent used no hooks, so its calls were not judged one by one.", "yellow"))
    if run.blocked:
        say((f"  Blocked connections: {one_line(', '.join(run.blocked), 600)}", "yellow"))
    if run.tainted_by:
        hint(f"It read sensitive data ({one_line(run.tainted_by)}), so nothing went outward after that.")
    if run.unsaved:
        say((f"  Unsaved, being too large or unreadable: {one_line(', '.join(run.unsaved), 300)}", "yellow"))
    recent = run.actions if everything else run.actions[-_FEW_ACTIONS:]
    earlier = run.actions[: len(run.actions) - len(recent)]
    flagged = [action for action in earlier if action.would_have_been or action.level not in ("L0", "L1")]
    if len(earlier) > len(flagged):
        hint(f"{counted(len(earlier) - len(flagged), 'earlier action')}: see review --all")
    for action in (*flagged, *recent):
        print_action(action, most=None if everything else _FEW_CHANGES)


def print_action(action: "Done", *, most: int | None) -> None:
    observed = {"hold": "would have been held", "deny": "would have been refused"}.get(action.would_have_been)
    notes = (observed, action.status != "done" and action.status, action.rows and counted(action.rows, "row"))
    _row(action.id, action.title, ", ".join(note for note in notes if note))
    for change in action.changes[:most]:
        say(
            (f"{_INDENT}{change.what:<9}{one_line(change.name)}", "dim"),
            ("  uncertain" * change.uncertain, "yellow"),
        )
    if most is not None and len(action.changes) > most:
        say((f"{_INDENT}and {len(action.changes) - most:,} more", "dim"))
    if action.why_uncertain:
        say((f"{_INDENT}Uncertain because {action.why_uncertain}.", "yellow"))
