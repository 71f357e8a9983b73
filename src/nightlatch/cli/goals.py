"""`until`: holding the sessions that a person starts to a task's checks."""

from pathlib import Path
from typing import Annotated

import typer

from nightlatch.cli.terminal import say
from nightlatch.cli.workspace import open_checkout
from nightlatch.model.errors import NightlatchError


def until(
    task: Annotated[Path | None, typer.Argument(help="A task file.")] = None,
    off: Annotated[bool, typer.Option("--off", help="Let agents stop again.")] = False,
    confine: Annotated[bool | None, typer.Option(help="Run the checks in a sandbox.")] = None,
) -> None:
    """Send an agent back to work whenever it stops while the task's checks are red."""
    from nightlatch.runs.supervision import choose_protection
    from nightlatch.server.goals import Goal

    if off == (task is not None):
        raise NightlatchError("Give either a task file, or --off.")
    gate = open_checkout()
    goal = Goal(gate)
    if task:
        confined = choose_protection(gate.policies.in_force().policy, confine).confined
        say(f"Agents here now work until the checks pass: {goal.set(task, confined=confined)}")
    elif goal.is_open:
        goal.drop()
        say("Agents here can stop when they like.")
    else:
        say("No task is set.")
