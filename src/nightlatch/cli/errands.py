"""Commands that are approved on one machine and carried out on another."""

import time
from typing import TYPE_CHECKING

import typer

from nightlatch.cli.terminal import heading, quote, say
from nightlatch.cli.workspace import open_gate
from nightlatch.model.errors import Refusal

if TYPE_CHECKING:
    from nightlatch.approvals.requests import Request

_COLLECT_SECONDS = 15
_LOOK_SECONDS = 0.2


def collect() -> None:
    """Carry out this workspace's commands that were approved elsewhere. It usually happens by itself."""
    from nightlatch.guard.couriers import ensure_errand_runner
    from nightlatch.guard.errand_runner import ErrandRunner

    gate = open_gate()
    if not (gate.remote or gate.ledger.chain.url):
        say("This workspace is not a team's, so `approve` carries commands out itself.")
        return
    outcomes = ErrandRunner(gate, quote).run_approved()
    ensure_errand_runner(gate.ledger)
    for name, outcome in outcomes.items():
        ending = f"ended with exit code {outcome.exit_code}" if outcome else "did not run here"
        say(f"Request {name} {ending}.")
    if not outcomes:
        say("Nothing is approved and waiting. What is approved from now on runs by itself.")
    if not all(outcome and outcome.ok for outcome in outcomes.values()):
        raise typer.Exit(1)


def follow_errand(request: "Request") -> None:
    """Waits a little for the machine that asked, and tells how it went."""
    from nightlatch.approvals.cards import describe_stage
    from nightlatch.approvals.requests import Stage

    deadline = time.monotonic() + _COLLECT_SECONDS
    while (request := request.reloaded()).stage in (Stage.APPROVED, Stage.RUNNING):
        if request.stage is Stage.APPROVED and time.monotonic() > deadline:
            say("It is not collected yet. That machine does so when an agent starts, or on `collect`.")
            return
        if request.outcome_unknown:
            break
        time.sleep(_LOOK_SECONDS)
    finished, returned = request.latest("request.finished"), request.latest("request.returned")
    if finished and finished.body["output"]:
        quote(finished.body["output"])
    if request.stage in (Stage.DONE, Stage.USED):
        say((f"Carried out {request.id}.", "green"))
    elif finished:
        code = finished.body["exit_code"]
        raise Refusal(f"Request {request.id} ran and failed with exit code {code}. It is not retried.")
    elif returned and request.stage is not Stage.RUNNING:
        heading("What changed", "bold red")
        quote("\n".join(returned.body["changes"]))
        raise Refusal(
            f"Request {request.id} did not run, and waits again. `nightlatch show` has the fresh card."
        )
    else:
        raise Refusal(f"Request {request.id}: {describe_stage(request)}.")
