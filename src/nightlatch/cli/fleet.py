"""Tasks on workers: `queue`, `worker`, `fleet`, `fetch` and `schedule`."""

import os
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nightlatch.cli.running import Confine, Run, conclude, show_output, show_progress
from nightlatch.cli.supervising import protect
from nightlatch.cli.terminal import Json, counted, heading, hint, local_time, one_line, print_json, say
from nightlatch.cli.workspace import open_gate
from nightlatch.model.errors import NightlatchError, Unavailable

if TYPE_CHECKING:
    from nightlatch.fleet.shipments import Shipment
    from nightlatch.guard.gate import Gate

schedule = typer.Typer(help="Queue a task every night.", no_args_is_help=True)

Follow = Annotated[
    str,
    typer.Option(metavar="REMOTE/BRANCH", help="Have the worker fetch this branch, and start from that."),
]

_POLL_SECONDS = 0.25
_SHORTEST_LEASE = 1


def queue(
    files: Annotated[list[Path], typer.Argument(metavar="TASK.yaml...")],
    follow: Follow = "",
    wait: Annotated[
        bool, typer.Option("--wait", help="Stay for the outcome, and exit as `run` does.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Hand tasks to the team's workers. Each starts from the commit that is checked out."""
    gate = _team_gate()
    from nightlatch.fleet.jobs import Jobs
    from nightlatch.fleet.queueing import enqueue, held_back
    from nightlatch.model.people import person
    from nightlatch.runs.journal import Journal
    from nightlatch.runs.views import summarise

    jobs, shipments = Jobs(gate.ledger), _ship(gate, files, follow)
    with gate.ledger.transaction():
        runs = [enqueue(gate.ledger, shipment, person()) for shipment in shipments]
    with suppress(Unavailable):  # the workers find it in the ledger
        jobs.wake(runs)
    _say_if_nobody_works(gate)
    if reason := held_back(Journal(gate.ledger, runs[0])):
        _warn(f"No worker takes it while Nightlatch is {one_line(reason, 200)}")
    if wait:
        _follow(gate, runs)
        conclude(gate, runs, as_json=as_json)
    elif as_json:
        tasks = [asdict(summarise(gate, run)) for run in runs]
        print_json(tasks[0] if len(tasks) == 1 else tasks)
    else:
        for run in runs:
            say("Queued ", (run, "cyan"), ".")


def worker(
    confine: Confine = None,
    folder: Annotated[Path | None, typer.Option(help="Where to keep the tasks' clones.")] = None,
    lease: Annotated[str, typer.Option(help="How long it may be silent before another takes over.")] = "30s",
) -> None:
    """Run queued tasks on this machine, one at a time, until interrupted."""
    from nightlatch.fleet.folders import usual_place, yard_in
    from nightlatch.fleet.stints import Post
    from nightlatch.guard.gate import Gate
    from nightlatch.model.people import acting_as
    from nightlatch.policy.values import seconds

    try:
        lease_seconds = seconds(lease)
    except ValueError as error:
        raise NightlatchError(f"--lease: {error}") from None
    if lease_seconds < _SHORTEST_LEASE:
        raise NightlatchError("--lease: Give at least 1s.")
    _require_url()
    from nightlatch.fleet.worker import Worker

    gate = _with_project(Gate.without_workspace())
    chain, yard = gate.ledger.chain, yard_in(folder or usual_place(), gate.ledger)
    if yard.is_relative_to(chain.state):
        raise NightlatchError("--folder: Agents may not touch the state folder, so choose one outside it.")
    try:
        yard.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise NightlatchError(
            f"--folder: No clones can be kept in {yard.parent}: {error.strerror}."
        ) from None
    protect(gate, confine)
    name = f"{chain.machine}/{os.getpid()}"
    post = Post(gate, name, yard, lease_seconds, confine, show_progress, show_output)
    with acting_as(""):  # it works for whoever queued each task, and not for whoever started it
        Worker(post, lambda text: say(one_line(text, 500), stderr=True)).run()


def fleet(as_json: Json = False) -> None:
    """The workers that are alive, and the queued tasks that have not ended."""
    from nightlatch.fleet.overview import overview

    found = overview(_team_gate().ledger)
    if as_json:
        print_json(asdict(found))
        return
    say((counted(len(found.workers), "worker"), "bold"))
    for each in found.workers:
        say(f"  {each.name}  ", (each.run, "cyan") if each.run else ("idle", "dim"))
    heading(counted(len(found.queue), "task"))
    for task in found.queue:
        say("  ", (task.run, "cyan"), f"  {task.status:<7}  ", one_line(task.goal, 80))
        if task.held_back:
            hint(f"  {one_line(task.held_back, 200)}")


def fetch(run: Run) -> None:
    """Bring a queued task's verified work into this clone, as a branch."""
    from nightlatch.fleet.results import fetch_branch

    say("The verified work is on the branch ", (fetch_branch(_team_gate(), run), "cyan"), ".")


@schedule.command()
def add(
    file: Annotated[Path, typer.Argument(metavar="TASK.yaml")],
    at: Annotated[str, typer.Option(metavar="HH:MM", help="The time of day.")],
    zone: Annotated[str, typer.Option(help="Its time zone, such as Europe/Paris.")],
    name: Annotated[str, typer.Option(help="Without it, the task file's.")] = "",
    follow: Follow = "",
) -> None:
    """Add a schedule, or replace the one of that name."""
    from nightlatch.fleet import schedules

    daily, gate = schedules.Daily(at, zone), _team_gate()
    if name:
        schedules.require_name(name)
    (shipment,) = _ship(gate, [file], follow)
    name = name or shipment.orders.name
    earlier = schedules.requesters(gate.ledger).get(name, shipment.requester)
    verb = "Replaced" if schedules.add(gate.ledger, name, daily, shipment) else "Added"
    when = local_time(daily.next(time.time()))
    say(f"{verb} the schedule {name}. Its next run is at {when}, by this machine's clock.")
    if earlier != shipment.requester:
        _warn(
            f"It ran for {earlier}, and now runs for {shipment.requester}. "
            "What you approved or answered for its earlier runs does not reach the next."
        )
    if shipment.history:
        commit = shipment.history.commit[:12]
        hint(f"Every run starts from {commit}. For the latest of a branch, add --follow origin/BRANCH.")
    _say_if_nobody_works(gate)


@schedule.command("list")
def list_schedules(as_json: Json = False) -> None:
    """Each schedule, with its last and next run."""
    from nightlatch.fleet.schedules import schedules
    from nightlatch.fleet.shipments import Shipment
    from nightlatch.model.events import timestamp

    ledger, rows = _team_gate().ledger, []
    for each in schedules(ledger):
        shipment = Shipment.kept_as(ledger, each.shipment)
        start = shipment.history.commit if shipment.history else shipment.follows
        when = {"at": each.daily.at, "zone": each.daily.zone, "next": timestamp(each.daily.next(time.time()))}
        what = {
            "name": each.name,
            "file": shipment.file,
            "starts_from": start,
            "requester": shipment.requester,
        }
        rows.append({**what, **when, "last_run": each.last_run, "skipped": each.skipped})
        if not as_json:
            say(
                (each.name, "cyan"),
                f"  {each.daily.at} {each.daily.zone}  ",
                one_line(shipment.orders.task.goal),
            )
            last = f", last run {each.last_run}" if each.last_run else ""
            hint(f"For {shipment.requester}, from {start}, next at {local_time(when['next'])} here{last}")
            if each.skipped:
                say(("  Its last time was skipped, as that run had not ended.", "yellow"))
    if as_json:
        print_json(rows)
    elif not rows:
        say("There is no schedule. Add one with `nightlatch schedule add`.")


@schedule.command()
def remove(name: str) -> None:
    """Queue it no more. A run that is under way goes on."""
    from nightlatch.fleet import schedules

    schedules.remove(_team_gate().ledger, name)
    say(f"Removed the schedule {name}.")


def _require_url() -> None:
    from nightlatch.ledger.stores import URL_VARIABLE

    if not os.environ.get(URL_VARIABLE, "").strip():
        raise NightlatchError(f"Workers share a PostgreSQL database. Set {URL_VARIABLE} to its URL.")


def _team_gate() -> "Gate":
    _require_url()
    return _with_project(open_gate())


def _with_project(gate: "Gate") -> "Gate":
    """A wrong database or a mistyped project would otherwise look like an idle fleet."""
    gate.policies.in_force()
    return gate


def _ship(gate: "Gate", files: list[Path], follow: str) -> list["Shipment"]:
    from nightlatch.fleet.shipments import read_orders, ship, warnings

    shipments = [ship(gate, orders, follow) for orders in dict.fromkeys(map(read_orders, files))]
    for warning in warnings(gate, follow):
        _warn(warning)
    return shipments


def _say_if_nobody_works(gate: "Gate") -> None:
    from nightlatch.fleet.overview import live_workers

    if not live_workers(gate.ledger):
        _warn("No worker is running. Start one with `nightlatch worker`.")


def _warn(text: str) -> None:
    say((text, "yellow"), stderr=True)


def _follow(gate: "Gate", runs: list[str]) -> None:
    """Until each has ended, waits for a person, or is stopped."""
    from nightlatch.fleet.queueing import is_at_rest
    from nightlatch.runs.journal import Journal

    journals, shown = [Journal(gate.ledger, run) for run in runs], dict.fromkeys(runs, 0)
    done = False
    while not done:
        time.sleep(_POLL_SECONDS)
        with suppress(Unavailable):
            at_rest = all(map(is_at_rest, journals))
            for journal in journals:
                for event in journal.events()[shown[journal.run] :]:
                    show_progress(event)
                    shown[journal.run] += 1
            done = at_rest
