"""Begins a run: pins the task, scores its risk, and runs the checks once while the person is still there."""

import shutil

from nightlatch.guard.gate import Gate
from nightlatch.ledger.ledger import new_id
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.runs.journal import Journal
from nightlatch.runs.routing import first_route
from nightlatch.runs.site import Site, store_of
from nightlatch.runs.task_file import Orders
from nightlatch.runs.turns import agent_name, require_agent
from nightlatch.runs.worktrees import head_of
from nightlatch.scoring import Baseline


def begin(gate: Gate, orders: Orders, *, confined: bool, worktree: bool) -> Journal:
    """Raises, with nothing recorded, if no agent could succeed."""
    run = f"{orders.name}-{new_id()[:6]}"
    base = head_of(gate.workspace) if worktree or orders.task.worktree else ""
    site = Site(gate, run, orders, base, confined=confined)
    if reason := site.stopped():
        raise Refusal(f"Nothing was started: work here is stopped or frozen ({reason}).")
    apart = site.worktree
    try:
        if apart:
            apart.open()
        require_agent(orders, site.folder)
        point = site.take()
        route = first_route(orders, site, point, gate.policies.in_force().policy.sensitive)
        baseline = pin_checks(orders, site, point)
    except BaseException:
        if apart:
            apart.close()
            shutil.rmtree(store_of(gate, site.folder), ignore_errors=True)
        raise
    return Journal.begin(gate.ledger, run, orders, route, baseline, agent=agent_name(orders), base=base)


def pin_checks(orders: Orders, site: Site, point: str) -> Baseline:
    baseline = site.keeper.baseline(point)
    if baseline.broken:
        heading = f"{orders.path}: The checks cannot work as they are set up, so no agent was started."
        raise NightlatchError("\n".join((heading, *baseline.problems)))
    return baseline
