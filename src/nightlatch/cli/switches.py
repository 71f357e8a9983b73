"""`stop` and `resume`, `freeze` and `thaw`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nightlatch.cli.terminal import say
from nightlatch.cli.workspace import open_chain, open_gate
from nightlatch.model.errors import NightlatchError
from nightlatch.model.places import find_workspace

if TYPE_CHECKING:
    from nightlatch.guard.gate import Gate

Run = Annotated[str | None, typer.Argument(help="Just this run. Without it, every run in every workspace.")]
Reason = Annotated[str, typer.Option(help="What agents are told.")]


def stop(run: Run = None, reason: Reason = "") -> None:
    """Refuse every call until `resume`."""
    from nightlatch.guard import switches

    if run is None:
        switches.stop_button(open_chain()).turn_on(reason)
        if find_workspace(Path.cwd()) and (remote := open_gate().remote):
            say("Stopped this machine alone. Its calls are refused until `nightlatch resume`.")
            say(f"To stop the whole team, use the button at {remote.connection.server}.")
        else:
            say("Stopped. Every call is refused until `nightlatch resume`.")
        return
    ledger = open_gate().ledger
    if ledger.subject("run", run) is None:
        raise NightlatchError(
            f"There is no run {run} in this workspace. Without a name, `stop` stops them all."
        )
    switches.run_stop(ledger, run).turn_on(reason)
    say(f"Stopped run {run}. Its calls are refused until `nightlatch resume {run}`.")


def resume(run: Run = None) -> None:
    """Let calls through again after `stop`."""
    from nightlatch.guard import switches

    switch = switches.stop_button(open_chain()) if run is None else switches.run_stop(open_gate().ledger, run)
    say(
        "Resumed."
        if switch.turn_off()
        else f"Run {run} was not stopped."
        if run
        else "The stop button was not on."
    )
    if find_workspace(Path.cwd()):
        gate = open_gate()
        for stopped in switches.stopped_runs(gate.ledger):
            say(f"Run {stopped} stays stopped until `nightlatch resume {stopped}`.")
        _say_how_far_it_reaches(gate)


def freeze(reason: Reason = "") -> None:
    """Refuse every change in this workspace until `thaw`. Reads go on."""
    from nightlatch.guard import switches

    gate = open_gate()
    switches.freeze(gate.ledger).turn_on(reason)
    say("Frozen. Every change is refused until `nightlatch thaw`.")
    _say_how_far_it_reaches(gate)


def thaw() -> None:
    """Lift a freeze."""
    from nightlatch.guard import switches

    gate = open_gate()
    say("Thawed." if switches.freeze(gate.ledger).turn_off() else "`nightlatch freeze` was not in force.")
    if gate.policies.in_force().policy.freeze:
        say("The policy itself declares a freeze, which stays until you adopt one without it.")
    _say_how_far_it_reaches(gate)


def _say_how_far_it_reaches(gate: "Gate") -> None:
    if remote := gate.remote:
        say(f"That is for this machine alone. What is set at {remote.connection.server} stays as it is.")
