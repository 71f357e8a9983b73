"""Bringing a queued task's work to a person's own machine."""

import tempfile
from pathlib import Path

from nightlatch.fleet.checkpoints import unpack_all
from nightlatch.fleet.clones import receive_commits
from nightlatch.fleet.shipments import Shipment, repository_of
from nightlatch.fleet.stints import history_of
from nightlatch.guard.gate import Gate
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.runs.journal import Journal
from nightlatch.runs.moves import KINDS, Verified
from nightlatch.runs.state import Status
from nightlatch.undo.workspace.parcels import PortablePoints


def fetch_branch(gate: Gate, run: str) -> str:
    """Returns the branch. No file that is checked out changes."""
    ledger, repository, journal = gate.ledger, repository_of(gate), Journal(gate.ledger, run)
    if not journal.is_queued:
        raise NightlatchError(f"Run {run} was not queued. Its work is in {journal.home[1]}.")
    if journal.state.status is not Status.VERIFIED:
        raise Refusal(f"Run {run} is not verified, so it has no branch. See `nightlatch tasks {run}`.")
    results = [event.body for event in journal.events(KINDS[Verified])]
    branch, commit = results[-1]["branch"], results[-1]["commit"]

    def find(name: str) -> str:
        return repository.git("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}", may_miss=True).strip()

    tip = find(f"refs/heads/{branch}")
    if tip not in ("", *(result["commit"] for result in results)):
        raise Refusal(f"The branch {branch} has moved here since. Rename it, and fetch again.")
    checked_out = repository.git("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}").strip()
    if tip != commit and checked_out:
        raise Refusal(
            f"The task has run again, and its earlier {branch} is checked out in {checked_out}. "
            "Switch to another branch there, and fetch again."
        )
    history = history_of(journal, Shipment.kept_as(ledger, journal.start.body["shipment"]))
    if history and not find(history.commit):
        if history.shallow:
            raise NightlatchError(
                f"This clone lacks {history.commit}, where the task began. Fetch that first."
            )
        receive_commits(ledger, repository, history.bundle)
    if tip != commit:
        if results[-1]["pieces"]:
            receive_commits(ledger, repository, results[-1]["pieces"])
        repository.git("branch", "--force", "--", branch, commit)
    return str(branch)


def export_point(journal: Journal, point: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="nightlatch-") as store:
        points = PortablePoints(Path(store, "points"), folder, max_file_bytes=0)
        unpack_all(journal, points)
        points.export(point, folder)
