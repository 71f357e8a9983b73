"""The `nightlatch` command. Each module imports what it needs inside its commands, so `--help` is quick."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from nightlatch.cli import (
    agent,
    audit,
    cases,
    checking,
    connecting,
    demo,
    errands,
    evals,
    fleet,
    goals,
    grants,
    identity,
    inside,
    ledger,
    mcp,
    morning,
    notify,
    policy,
    records,
    redteam,
    requests,
    running,
    serving,
    setup,
    switches,
    tasks,
    team,
    undoing,
)
from nightlatch.cli.terminal import complain
from nightlatch.model.errors import NightlatchError, Refusal

_GROUPS = {
    "Set up": (demo.demo, setup.init, setup.doctor, setup.uninstall, checking.check),
    "In the morning": (
        morning.review,
        serving.serve,
        requests.show,
        requests.approve,
        requests.reject,
        requests.edit,
        morning.spot_check,
        morning.reviewed,
    ),
    "Tasks": (
        goals.until,
        running.redo,
        running.answer,
        running.redirect,
        running.abort,
        tasks.tasks,
        tasks.salvage,
        tasks.reliability,
    ),
    "Take it back": (undoing.undo, undoing.veto, undoing.mistake),
    "At any time": (switches.stop, switches.resume, switches.freeze, switches.thaw),
    "Check the checks": (evals.eval, evals.grade, evals.calibrate),
    "The record": (records.log, records.verify, records.repair),
    "Teams": (
        connecting.connect,
        connecting.disconnect,
        errands.collect,
        fleet.queue,
        fleet.worker,
        fleet.fleet,
        fleet.fetch,
    ),
    "For agents": (
        setup.hook,
        mcp.mcp,
        requests.explain,
        agent.ask,
        agent.suggest,
        agent.scope,
        agent.decide,
        agent.give_up,
    ),
}

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command(cls=running.RunCommand, rich_help_panel="Tasks")(running.run)
for _panel, _commands in _GROUPS.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(_command)
app.add_typer(policy.app, name="policy", rich_help_panel="Set up")
app.add_typer(cases.app, name="case", rich_help_panel="Check the checks")
app.add_typer(redteam.app, name="redteam", rich_help_panel="Check the checks")
app.add_typer(audit.app, name="audit", rich_help_panel="Check the checks")
app.add_typer(notify.app, name="notify", rich_help_panel="Set up")
app.add_typer(ledger.app, name="ledger", rich_help_panel="The record")
app.add_typer(team.app, name="team", rich_help_panel="Teams")
app.add_typer(fleet.schedule, name="schedule", rich_help_panel="Teams")
app.add_typer(grants.app, name="grant", rich_help_panel="In the morning")
app.add_typer(undoing.trash, name="trash", rich_help_panel="Take it back")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"nightlatch {version('nightlatch')}")
        raise typer.Exit


@app.callback()
def _nightlatch(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Hand work to an agent at night, and dare to use the result in the morning."""
    inside.admit(context.invoked_subcommand)
    identity.sign_in(context)


def main() -> None:
    # Collecting garbage while modules load, or on the way out, finds nothing and slows every command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a locale that lacks a character
    try:
        app(prog_name="nightlatch")
    except (NightlatchError, OSError) as error:
        complain(str(error))
        sys.exit(1 if isinstance(error, Refusal) else 2)
