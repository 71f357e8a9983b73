"""A task's restore points last until it has ended, been reviewed, and outlived the policy's `keep`."""

import shutil
import time

from nightlatch.guard.gate import Gate
from nightlatch.guard.memory import REVIEWED
from nightlatch.runs.journal import STARTED, TOPIC
from nightlatch.runs.site import points_of, store_of
from nightlatch.runs.state import Status
from nightlatch.runs.worktrees import Worktree
from nightlatch.undo.recorder import store_for
from nightlatch.undo.workspace.repository import Repository


def drop_old_points(gate: Gate) -> None:
    ledger = gate.ledger
    horizon = time.time() - gate.policies.in_force().policy.restore_points.keep_seconds
    reviewed = {run.name for run in ledger.subjects("run", status=REVIEWED)}
    needed, needed_from, any_expired = set(), horizon, False
    for task in ledger.subjects(TOPIC):
        start = ledger.event(subject=f"{TOPIC}:{task.name}", kind=STARTED)
        ended = task.status in (Status.VERIFIED, Status.ABORTED) and task.name in reviewed
        if (
            start is None
            or start.body.get("folder", start.workspace) != ledger.workspace
            or "shipment" in start.body
        ):
            continue
        if not ended or task.latest_at >= horizon:
            needed.add(start.body["origin"])
            needed_from = min(needed_from, start.at)
        elif not start.body["base"]:
            any_expired = True
        elif Repository.find(gate.workspace):
            folder = Worktree(gate.workspace, task.name, start.body["base"]).folder
            for store in (store_of(gate, folder), store_for(ledger, folder)):
                shutil.rmtree(store, ignore_errors=True)
    if any_expired:
        points_of(gate, gate.workspace).retain(needed, before=needed_from)
