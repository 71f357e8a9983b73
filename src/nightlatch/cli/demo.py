"""`demo`: a night and a morning on a sample project."""

import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from nightlatch.cli.terminal import heading, hint, one_line, say

_OUTCOMES = {"ran": "green", "held": "yellow", "refused": "red"}


def demo(
    folder: Annotated[Path | None, typer.Option("--dir", help="Where to leave the workspace.")] = None,
) -> None:
    """Play a whole night and morning on a sample project, with no key and no network."""
    from nightlatch.cli.morning import print_report
    from nightlatch.demo import night, project
    from nightlatch.review.report import build_report

    gate = project.set_up(folder or Path(tempfile.mkdtemp(prefix="nightlatch-demo-")))
    heading("The night")
    hint(f"A scripted agent works through the real hook. Its task: {night.TASK}")
    for step in night.play(gate.workspace):
        say((f"  {step.outcome:<8}", _OUTCOMES[step.outcome]), one_line(step.text, 90))

    heading("The morning: nightlatch review\n")
    report = build_report(gate)
    print_report(report)

    heading("Now you")
    deletion = next(action for action in report.runs[-1].actions if action.title == night.BLUNDER)
    for command, purpose in (
        (f"cd {shlex.quote(str(gate.workspace))}", ""),
        (f"nightlatch undo {deletion.id}", "bring back the notes, which git never had"),
        (f"nightlatch show {report.queue[0].id}", "the card, with the commit to be pushed"),
        (f"nightlatch approve {report.queue[0].id}", "push it, once"),
    ):
        say(f"  {command:<32}", (f"# {purpose}" if purpose else "", "dim"))
    if not shutil.which("nightlatch"):
        say("\n  First put the command on your PATH: ", f'export PATH="{Path(sys.executable).parent}:$PATH"')
