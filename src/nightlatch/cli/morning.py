"""The morning in the terminal: `review`, `spot-check` and `reviewed`."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated

import typer

from nightlatch.cli.records import print_entry
from nightlatch.cli.tasks import print_task
from nightlatch.cli.terminal import Json, counted, heading, hint, local_time, one_line, print_json, quote, say
from nightlatch.cli.workspace import open_gate
from nightlatch.model.errors import NightlatchError

if TYPE_CHECKING:
    from nightlatch.guard.gate import Gate
    from nightlatch.review.outline import Section
    from nightlatch.review.sections import Done, Report, Run

_FEW_ROWS = 30
_FEW_ACTIONS = 15
_FEW_CHANGES = 5
_INDENT = " " * 14
_ANSWER_STYLES = {"yes": "bold green", "no": "bold red", "nothing": "bold"}
_SECTION_STYLES = {"plain": "bold", "warning": "bold yellow", "bad": "bold red"}


def review(
    everything: Annotated[
        bool, typer.Option("--all", help="List every run, action and changed file.")
    ] = False,
    as_json: Json = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print it as Markdown.")] = False,
) -> None:
    """The morning report: can you use last night's work, and what waits for you?"""
    from nightlatch.review.markdown import as_markdown
    from nightlatch.review.report import build_report

    if as_json and markdown:
        raise NightlatchError("Choose one of --json and --markdown.")
    report = build_report(open_gate(), everything=everything)
    if as_json:
        print_json(asdict(report))
    elif markdown:
        print(as_markdown(report), end="")
    else:
        print_report(report, everything=everything)


def spot_check(
    run: Annotated[str | None, typer.Argument(help="Without it, the run that the report picked.")] = None,
    ok: Annotated[bool, typer.Option("--ok", help="You have read it, and it is sound.")] = False,
    fault: Annotated[str, typer.Option(help="What is wrong with it. This becomes a case.")] = "",
    call: Annotated[
        str, typer.Option(metavar="ID", help="With --fault: the call that should not have run.")
    ] = "",
) -> None:
    """Read a run from end to end, then say whether it is sound."""
    from nightlatch.review import spot_checks
    from nightlatch.review.report import build_report

    if (ok and fault) or (call and not fault):
        raise NightlatchError("Give --ok, or else --fault TEXT, which may have a --call.")
    gate = open_gate()
    if run is None:
        picked = build_report(gate).spot_check
        if picked is None:
            raise NightlatchError("No unreviewed run is all green. Name the run that you want to read.")
        run = picked.run
    if ok or fault:
        case = spot_checks.record(gate, run, fault, call)
        say(f"It is now the case {case}. `nightlatch eval` runs it." if case else "Recorded as sound.")
    else:
        _print_whole_run(gate, run)


def reviewed(
    runs: Annotated[list[str] | None, typer.Argument(help="Without any, every run on the report.")] = None,
) -> None:
    """Take runs off the report. The disk cap may then drop their restore points."""
    from nightlatch.review.closing import close_review
    from nightlatch.review.marks import unreviewed_runs

    gate = open_gate()
    if unknown := set(runs or ()) - {run.name for run in unreviewed_runs(gate.ledger)}:
        raise NightlatchError(f"There is no run {min(unknown)} on the report.")
    closed, dropped = close_review(gate, runs or None)
    say(f"Marked {counted(len(closed), 'run')} as reviewed. What waits for you stays in the queue.")
    if dropped:
        say(f"These had expired, and leave the report unless you `show` one again: {', '.join(dropped)}")


def print_report(report: "Report", *, everything: bool = False) -> None:
    from nightlatch.review.outline import outline

    say((report.answer.text, _ANSWER_STYLES.get(report.answer.code, "bold yellow")))
    for warning in report.warnings:
        say((one_line(warning, 300), "bold red"))
    for section in outline(report):
        _print_section(section, most=None if everything else _FEW_ROWS)
    for task in report.tasks:
        print_task(replace(task, calls=()))  # they are in the queue above
    for run in report.runs:
        _print_run(run, everything=everything)
    if report.runs:
        say("")
        if report.earlier_runs:
            hint(f"{counted(report.earlier_runs, 'earlier run')} not reviewed either: see review --all")
        hint("nightlatch show ID for a diff; undo ID or undo RUN to take it back; reviewed when you are done")


def _print_section(section: "Section", *, most: int | None) -> None:
    heading(section.title, _SECTION_STYLES[section.tone])
    for row in section.rows[:most]:
        _row(row.id, row.text, row.note)
        if row.detail:
            say((f"{_INDENT if row.id else '    '}{one_line(row.detail, 300)}", "dim"))
    if most and len(section.rows) > most:
        hint(f"and {len(section.rows) - most:,} more: see review --all")
    for advice in section.advice:
        hint(advice)


def _print_whole_run(gate: "Gate", run: str) -> None:
    from nightlatch.review.timeline import action_diff, timeline
    from nightlatch.runs.views import work_diff

    after = 0
    while entries := timeline(gate.ledger, run, after=after):
        for entry in entries:
            print_entry(entry)
            for proof in entry.evidence:
                hint(f"{proof.status}, rung {proof.rung}: {one_line(f'{proof.check}: {proof.summary}', 200)}")
            if entry.action and (entry.action.changes or entry.action.rows):
                quote(action_diff(gate, entry.id).rstrip("\n"))
        after = entries[-1].seq
    if gate.ledger.subject("task", run):
        heading("All that it changed")
        quote(work_diff(gate, run).rstrip("\n"))
    hint(f"nightlatch spot-check {one_line(run)} --ok, or --fault TEXT [--call ID]")


def _row(name: str, text: str, note: str = "") -> None:
    label = f"{one_line(name, 60)}  " if name else ""
    say("  ", (label, "cyan"), one_line(text, 160), (f"  {note}" if note else "", "yellow"))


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
    if run.over_budget:
        say((f"  It spent more than the budget ({', '.join(run.over_budget)}).", "yellow"))
    if run.tainted_by:
        after = "" if run.would_hold or run.would_deny else ", so going outward after that took an approval"
        hint(f"It read sensitive data ({one_line(run.tainted_by)}){after}.")
    if run.unsaved:
        say((f"  Unsaved, being too large or unreadable: {one_line(', '.join(run.unsaved), 300)}", "yellow"))
    recent = run.actions if everything else run.actions[-_FEW_ACTIONS:]
    earlier = run.actions[: len(run.actions) - len(recent)]
    flagged = [action for action in earlier if action.would_have_been or action.level not in ("L0", "L1")]
    if unlisted := len(earlier) - len(flagged) + run.earlier_actions:
        hint(f"{counted(unlisted, 'earlier action')}: see review --all")
    for action in (*flagged, *recent):
        print_action(action, most=None if everything else _FEW_CHANGES)


def print_action(action: "Done", *, most: int | None) -> None:
    observed = {"hold": "would have been held", "deny": "would have been refused"}.get(action.would_have_been)
    status = action.status != "done" and action.status
    tool_undone = action.tool_undone and "its tool's undo has run"
    notes = (
        observed,
        action.grant and f"on the grant {action.grant}",
        action.vetoed and "vetoed",
        status,
        tool_undone,
        action.rows and counted(action.rows, "row"),
    )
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
