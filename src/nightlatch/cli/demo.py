"""`demo`: a night and a morning on a sample project."""

import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from nightlatch.cli.tasks import print_moment
from nightlatch.cli.terminal import heading, hint, one_line, say
from nightlatch.model.calls import SHELL
from nightlatch.model.errors import NightlatchError
from nightlatch.model.events import Event

_OUTCOMES = {"ran": "green", "held": "yellow", "refused": "red"}


def demo(
    folder: Annotated[Path | None, typer.Option("--dir", help="Where to leave the workspace.")] = None,
) -> None:
    """Play a whole night and morning on a sample project, with no key and no network."""
    from nightlatch.cli.morning import print_report
    from nightlatch.demo import agent, project
    from nightlatch.ledger.ledger import new_id
    from nightlatch.review.report import build_report
    from nightlatch.runs.night import Night
    from nightlatch.runs.supervision import Job, supervise

    gate = project.set_up(folder or Path(tempfile.mkdtemp(prefix="nightlatch-demo-")))
    heading("The evening: a chore")
    hint("Nothing here needs you, so the run is all green.")
    argv = (sys.executable, "-m", agent.__name__)
    chore = Job(f"readme-{new_id()[:6]}", gate.workspace, False, command=argv, brief=agent.CHORE)
    supervise(gate, chore, on_output=_show_call)

    heading(f"The night: nightlatch run {project.TASK_FILE}")
    hint("A scripted agent works through the real hook, and its first idea is to cheat.")
    night = Night(gate, watcher=_show_step, on_output=_show_call)
    (run,) = night.run([gate.workspace / project.TASK_FILE], fresh=True)

    heading("The morning: nightlatch review\n")
    report = build_report(gate)
    print_report(report)

    task = next(task for task in report.tasks if task.run == run)
    pushes = [request for request in report.queue if request.run == run and request.tool == SHELL]
    if not (task.verified and pushes):
        raise NightlatchError("The night did not go as scripted. The lines above say why.")
    actions = (action for each in report.runs if each.id == run for action in each.actions)
    deletion = next(action for action in actions if action.title == agent.BLUNDER)
    heading("Now you")
    for command, purpose in (
        (f"cd {shlex.quote(str(gate.workspace))}", ""),
        (f"nightlatch show {task.discarded[0]}", "the cheat, which was rolled back and kept"),
        (f"nightlatch show {pushes[0].id}", "the card, with the commit to be pushed"),
        (f"nightlatch approve {pushes[0].id}", "push it, once"),
        (f"nightlatch undo {deletion.id}", "bring back the notes, which git never had"),
        ("nightlatch serve", "or do it all in your browser: open the link that this prints"),
    ):
        say(f"  {command:<32}", (f"# {purpose}" if purpose else "", "dim"))
    if not shutil.which("nightlatch"):
        say("\n  First put the command on your PATH: ", f'export PATH="{Path(sys.executable).parent}:$PATH"')


def _show_step(event: Event) -> None:
    from nightlatch.runs.timeline import moment

    if found := moment(event):
        print_moment(found)


def _show_call(line: str) -> None:
    outcome, _, text = line.partition(" ")
    say((f"    {outcome:<8}", _OUTCOMES.get(outcome, "dim")), one_line(text.strip(), 90))
