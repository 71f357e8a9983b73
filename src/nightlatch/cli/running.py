"""`run` and `redo`, and what a person can do to a task: `answer`, `redirect` and `abort`."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from nightlatch.cli.supervising import protect, run_command
from nightlatch.cli.tasks import print_moment, print_task, print_unmade
from nightlatch.cli.terminal import Json, one_line, print_json, say
from nightlatch.cli.workspace import open_gate
from nightlatch.model.errors import NightlatchError
from nightlatch.model.events import Event

if TYPE_CHECKING:
    from nightlatch.guard.gate import Gate
    from nightlatch.runs.decisions import OpenCall
    from nightlatch.runs.night import Night

Confine = Annotated[
    bool | None, typer.Option("--confine/--no-confine", help="Without either, confined if this machine can.")
]
Run = Annotated[str, typer.Argument(metavar="RUN", help="A task's run, as `nightlatch tasks` lists it.")]
CallId = Annotated[str, typer.Argument(metavar="ID", help="A call for a person, as `review` lists it.")]

_AFTER_DASHES = "nightlatch.after-dashes"
_WAITING = 3


class RunCommand(TyperCommand):
    """Remembers what followed `--`, which the parser would mix up with task files."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--" in args:
            at = args.index("--")
            args, ctx.meta[_AFTER_DASHES] = args[:at], args[at + 1 :]
        return super().parse_args(ctx, args)


def run(
    context: typer.Context,
    files: Annotated[list[Path] | None, typer.Argument(metavar="TASK.yaml... | -- COMMAND")] = None,
    confine: Confine = None,
    worktree: Annotated[
        bool, typer.Option("--worktree", help="Give each task a worktree and a branch.")
    ] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Abort any unfinished run, and start anew.")] = False,
    as_json: Json = False,
) -> None:
    """Run tasks until they are verified or need you; or, after --, guard one command as the agent."""
    command = context.meta.get(_AFTER_DASHES)
    if bool(files) == bool(command):
        raise NightlatchError("Give task files, as in `run task.yaml`, or a command, as in `run -- claude`.")
    if command:
        if worktree or fresh or as_json:
            raise NightlatchError("--worktree, --fresh and --json are for task files.")
        raise typer.Exit(run_command(command, confine))
    night = _night(open_gate(), confine)
    conclude(night.gate, night.run(files or [], worktree=worktree, fresh=fresh), as_json=as_json)


def redo(
    run: Run,
    reason: Annotated[str, typer.Option(help="What was wrong. It goes in the agent's brief.")],
    confine: Confine = None,
    as_json: Json = False,
) -> None:
    """Send finished work back: roll it back and run the task again."""
    from nightlatch.runs.journal import Journal
    from nightlatch.runs.night import Night

    gate = open_gate()
    is_here = Journal(gate.ledger, run).is_here
    (_night(gate, confine) if is_here else Night(gate, watcher=show_progress)).redo(run, reason)
    conclude(gate, [run], as_json=as_json, judged=is_here)


def abort(run: Run, reason: Annotated[str, typer.Option(help="For the record.")] = "") -> None:
    """End an unfinished task and roll its work back. The attempt is kept."""
    from nightlatch.runs.night import Night
    from nightlatch.runs.views import summarise

    gate = open_gate()
    Night(gate, watcher=show_progress).abort(run, reason)
    task = summarise(gate, run)
    print_unmade(task.unmade, on_workers=task.on_workers)
    if place := task.elsewhere:
        say(f"Any work of it stays in {one_line(place, 300)} until `nightlatch abort {run}` is run there.")


def answer(name: CallId, text: Annotated[str, typer.Argument(help="Your answer.")]) -> None:
    """Answer an agent's question."""
    close_call(open_gate(), name, lambda call: call.answer(text))


def redirect(
    name: CallId,
    reason: Annotated[str, typer.Option(help="What to do differently. It goes in the agent's brief.")],
    phase: Annotated[str, typer.Option(help="An earlier phase to go back to.")] = "",
) -> None:
    """Resume a paused task in another direction, or have one reworked before its release."""
    close_call(open_gate(), name, lambda call: call.redirect(reason, phase))


def close_call(gate: "Gate", name: str, decision: Callable[["OpenCall"], None]) -> None:
    from nightlatch.runs.night import Night
    from nightlatch.runs.views import summarise

    task = summarise(gate, Night(gate, watcher=show_progress).decide(name, decision))
    print_task(task, brief=True)


def _night(gate: "Gate", confine: bool | None) -> "Night":
    from nightlatch.runs.night import Night

    return Night(gate, protect(gate, confine), show_progress, show_output)


def show_progress(event: Event) -> None:
    from nightlatch.runs.timeline import moment

    if found := moment(event):
        print_moment(found, stderr=True)
    for warning in event.body.get("warnings", ()):
        say((f"  {one_line(warning, 300)}", "yellow"), stderr=True)


def show_output(text: str) -> None:
    for line in text.split("\n"):
        say((f"  │ {one_line(line, 200)}", "dim"), stderr=True)


def conclude(gate: "Gate", runs: list[str], *, as_json: bool, judged: bool = True) -> None:
    """Unless `judged`, the work was only handed on, so the exit code says nothing of it."""
    from nightlatch.runs.views import summarise

    tasks = [summarise(gate, run) for run in runs]
    if as_json:
        print_json(asdict(tasks[0]) if len(tasks) == 1 else [asdict(task) for task in tasks])
    else:
        for task in tasks:
            print_task(task)
    unverified = {task.status for task in tasks if judged and not task.verified}
    raise typer.Exit(_WAITING if unverified - {"aborted", "stale"} else int(bool(unverified)))
