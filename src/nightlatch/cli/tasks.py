"""Reading tasks: `tasks`, `salvage` and `reliability`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nightlatch.cli.terminal import Json, counted, heading, hint, local_time, one_line, print_json, quote, say
from nightlatch.cli.workspace import open_gate
from nightlatch.model.errors import NightlatchError

if TYPE_CHECKING:
    from nightlatch.guard.gate import Gate
    from nightlatch.runs.summaries import PersonCall, TaskSummary
    from nightlatch.runs.timeline import Moment

_TONES = {"plain": "", "good": "green", "warning": "yellow", "bad": "bold red"}
_STATUS_STYLES = {"verified": "bold green", "stale": "bold red", "aborted": "bold"}
_FEW_FILES = 8


def tasks(
    run: Annotated[str | None, typer.Argument(help="Show this run's timeline, evidence and diff.")] = None,
    as_json: Json = False,
) -> None:
    """List the tasks that have run here, or look into one."""
    from nightlatch.runs import views

    gate = open_gate()
    if run:
        _show_run(gate, run, as_json=as_json)
        return
    found = [views.summarise(gate, name) for name in views.task_runs(gate.ledger)]
    if as_json:
        print_json([asdict(task) for task in found])
    elif not found:
        say("No task has run here yet.")
    else:
        width = max(len(task.run) for task in found) + 2
        for task in found:
            status = (f"{task.status:<13}", _style(task))
            say((task.run.ljust(width), "cyan"), status, one_line(task.goal, 80))


def salvage(
    name: Annotated[str, typer.Argument(metavar="ID", help="A discarded attempt.")],
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
) -> None:
    """Write out the files of a discarded attempt."""
    from nightlatch.fleet import results
    from nightlatch.runs import views

    gate = open_gate()
    journal, point = views.find_attempt(gate, name)
    if journal.is_queued:
        results.export_point(journal, point, folder)
    else:
        views.export_point(gate, journal, point, folder)
    say(f"The attempt is in {folder}.")


def reliability(
    steps: Annotated[int | None, typer.Option(help="What if there were this many steps?")] = None,
    rate: Annotated[float, typer.Option(help="With --steps: each step's pass rate.")] = 0.95,
    checkpoints: Annotated[int, typer.Option(help="With --steps: how many, evenly spread.")] = 0,
    retries: Annotated[int, typer.Option(help="With --steps: retries at each checkpoint.")] = 1,
    as_json: Json = False,
) -> None:
    """Pass rates of the recorded attempts, or what checkpoints would do for a chain of steps."""
    from nightlatch.runs.reliability import what_if

    if steps is None:
        if checkpoints:
            raise NightlatchError("A what-if needs --steps.")
        _show_rates(as_json=as_json)
        return
    outlook = what_if(steps, rate, checkpoints, retries)
    if as_json:
        print_json(asdict(outlook))
        return
    say(f"{counted(steps, 'step')} at {rate * 100:g}% each get through {outlook.unchecked:.0%} of the time.")
    if checkpoints:
        tries = f"{retries} {'retry' if retries == 1 else 'retries'}"
        say(f"With {counted(checkpoints, 'checkpoint')} and {tries} at each: {outlook.checkpointed:.0%}.")


def print_task(task: "TaskSummary", *, brief: bool = False) -> None:
    say("\n", (f"Task {task.run}", "bold"), "  ", (task.status, _style(task)), "  ", one_line(task.goal))
    if not brief:
        _print_details(task)
    for call in task.calls:
        say("  ", (call.id, "cyan"), "  ", (f"{call.title.split()[0]}: {one_line(call.text, 300)}", "yellow"))
        hint(f"nightlatch {', or '.join(call.choices)}")
    if task.held:
        say((f"  Held for you: {', '.join(task.held)}", "yellow"))
    print_unmade(task.unmade, on_workers=task.on_workers)
    if task.stopped:
        say((f"  {task.stopped}", "yellow"))
    if task.status in ("ready", "interrupted"):
        where = f" in {one_line(task.elsewhere, 300)}" if task.elsewhere else ""
        hint(f"To carry on{where}: nightlatch run {one_line(shlex.quote(task.file), 300)}")
    if task.on_workers and task.verified:
        hint(f"To get the branch: nightlatch fetch {task.run}")


def print_unmade(requests: tuple[str, ...], *, on_workers: bool) -> None:
    if requests:
        again = "queue, by the same person" if on_workers else "run --fresh"
        say((f"  Approved and not made, since its task has ended: {', '.join(requests)}", "yellow"))
        hint(f"A later run can make it, as with nightlatch {again}. nightlatch reject ID withdraws it")


def print_moment(moment: "Moment", *, stderr: bool = False) -> None:
    when = (f"{local_time(moment.at)[-5:]} {moment.run}  ", "dim")
    say(when, (one_line(moment.text, 300), _TONES[moment.tone]), stderr=stderr)


def show_task_event(gate: "Gate", name: str, *, as_json: bool) -> bool:
    """For `show`. Returns whether the name is that of a call for a person, a discarded attempt or a run."""
    from nightlatch.runs import views

    if call := views.find_call(gate.ledger, name):
        _show_call(gate, call, as_json=as_json)
    elif (diff := views.attempt_diff(gate, name)) is None:
        if name not in views.task_runs(gate.ledger):
            return False
        _show_run(gate, name, as_json=as_json)
    elif as_json:
        print_json({"id": name, "diff": diff})
    else:
        quote(diff.rstrip("\n") or "It changed nothing.")
        hint(f"A discarded attempt. For its files: nightlatch salvage {name} FOLDER")
    return True


def _style(task: "TaskSummary") -> str:
    return _STATUS_STYLES.get(task.status, "bold yellow")


def _print_details(task: "TaskSummary") -> None:
    facts = (
        task.workflow,
        task.route and f"{task.route} route",
        task.round > 1 and f"round {task.round}",
        task.phase and f"at {task.phase}",
        counted(task.attempts, "agent turn"),
        task.failures and counted(task.failures, "failed gate"),
        task.errors and counted(task.errors, "infrastructure error"),
        task.branch and f"on the branch {task.branch}",
        task.worker and f"on the worker {task.worker}",
        task.elsewhere and f"in {one_line(task.elsewhere, 300)}",
    )
    hint(" · ".join(fact for fact in facts if fact))
    if task.stale:
        say(("  The work has changed since its last gate, so it is unverified.", "bold red"))
    for sentence in task.tampering:
        say((f"  Tampering: {one_line(sentence, 300)}", "bold red"))
    for proof in task.evidence:
        if proof.check != "pins" or proof.status != "pass" or proof.phase == task.evidence[-1].phase:
            mark = (f"  {proof.status:<5} ", "green" if proof.status == "pass" else "red")
            say(
                mark,
                (f"rung {proof.rung}  ", "dim"),
                one_line(f"{proof.phase}, {proof.check}: {proof.summary}", 200),
            )
    if task.agent_said and not task.verified:
        say(("  claim rung 1  ", "dim"), one_line(task.agent_said.rpartition("\n")[2], 200))
    if task.changed:
        more = f" and {len(task.changed) - _FEW_FILES} more" if task.changed[_FEW_FILES:] else ""
        hint(
            f"Changed {one_line(', '.join(task.changed[:_FEW_FILES]), 400)}{more}: nightlatch show {task.run}"
        )
    for path in task.sign_off:
        say((f"  For your sign-off: {one_line(path)} is pinned, and was changed under may_change.", "yellow"))
    for text in task.suggestions:
        say(f"  SUGGEST: {one_line(text, 300)}")
    if task.discarded:
        hint(f"Discarded and kept, for nightlatch show: {', '.join(task.discarded)}")


def _show_call(gate: "Gate", call: "PersonCall", *, as_json: bool) -> None:
    from nightlatch.runs.views import summarise

    task = summarise(gate, call.run)
    if as_json:
        print_json(asdict(call) | {"task": asdict(task)})
        return
    say(
        (f"{call.title}  {call.id}", "bold cyan"), "  ", ("pending" if call.open else "closed", "bold yellow")
    )
    quote(call.text)
    heading(f"The task: {one_line(task.goal)}")
    _print_details(task)
    for proof in task.evidence:
        if proof.findings:
            quote("\n".join(proof.findings))
    if call.open:
        heading("You can")
        for command, effect in call.choices.items():
            say(f"  nightlatch {command}  ", (f"# {effect}", "dim"))


def _show_run(gate: "Gate", run: str, *, as_json: bool) -> None:
    from nightlatch.runs import views

    task, moments, diff = (
        views.summarise(gate, run),
        views.timeline(gate.ledger, run),
        views.work_diff(gate, run),
    )
    if as_json:
        print_json(asdict(task) | {"timeline": [asdict(moment) for moment in moments], "diff": diff})
        return
    for moment in moments:
        print_moment(moment)
    print_task(task)
    for decision in task.decisions:
        rejected = f", and not {' or '.join(decision.rejected)}" if decision.rejected else ""
        say(one_line(f"  {decision.by} chose {decision.chosen}{rejected}: {decision.why}", 600))
    if diff:
        quote(diff.rstrip("\n"))


def _show_rates(*, as_json: bool) -> None:
    from nightlatch.runs import views

    measured = views.reliability(open_gate().ledger)
    if as_json:
        print_json({name: asdict(rates) for name, rates in measured.items()})
        return
    if not measured:
        say("No gate has run here yet. For a what-if: nightlatch reliability --steps 20 --checkpoints 4")
    for name, rates in measured.items():
        heading(f"{name}: {rates.chain:.0%} get through with no retry")
        for phase in rates.phases:
            best = phase.phase == rates.best_checkpoint
            note = f"  a checkpoint gains most here (+{phase.gain:.0%})" if best else ""
            say(
                f"  {phase.phase:<12}{phase.rate:>5.0%}  {phase.passes} of {phase.attempts}", (note, "yellow")
            )
