"""All that a worker needs to begin a task: its file, its commits and its hidden tests."""

import io
import subprocess
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nightlatch.fleet import cargo
from nightlatch.fleet.cargo import Pieces
from nightlatch.fleet.clones import History, remote_url, send_history
from nightlatch.guard.gate import Gate
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError
from nightlatch.model.people import person, signed_in
from nightlatch.runs.task_file import Orders, Task
from nightlatch.scoring.belongings import hidden_parts
from nightlatch.scoring.results import Record
from nightlatch.undo.workspace.repository import Repository

_GITLINK = "160000 "


class Shipment(Record):
    version: Literal[1] = 1
    requester: str
    """Whom its agents work for, and who therefore cannot be the second pair of eyes."""
    file: str
    task_text: str
    workflow_text: str
    workspace: str
    """From the top of the repository."""
    history: History | None
    """None if a worker is to fetch the branch in `follows` from the remote."""
    follows: str
    follows_at: str = ""
    """That remote's URL, unless it is origin."""
    git_settings: dict[str, str]
    hidden: Pieces
    hidden_at: str
    """From the workspace, if the hidden tests lie in it."""

    @classmethod
    def kept_as(cls, ledger: Ledger, digest: str) -> "Shipment":
        return cls.model_validate_json(cargo.receive(ledger, [digest]))

    def keep(self, ledger: Ledger) -> str:
        return ledger.keep(self.model_dump_json().encode())

    @property
    def orders(self) -> Orders:
        return Orders(Path(self.file), self.task_text, self.workflow_text)

    @property
    def pieces(self) -> Pieces:
        return (*self.hidden, *(self.history.bundle if self.history else ()))

    def orders_in(self, workspace: Path, private: Path) -> Orders:
        """As a worker has them. `private` is a folder out of the agent's reach."""
        sent = self.orders
        hidden = workspace / self.hidden_at if self.hidden_at else private / "hidden" / _name_of_hidden(sent)
        return _Arrived(private / sent.path.name, self.task_text, self.workflow_text, hidden)


@dataclass(frozen=True)
class _Arrived(Orders):
    hidden: Path

    @property
    def task(self) -> Task:
        task = super().task
        holdout = task.holdout and task.holdout.model_copy(update={"path": str(self.hidden)})
        return task.model_copy(update={"holdout": holdout})


def read_orders(file: Path) -> Orders:
    orders = Orders.read(file)
    if orders.task.carry:
        raise NightlatchError(
            f"{orders.path}: Ignored files never go to a worker, so a queued task cannot have `carry`. "
            "Have `setup` make them."
        )
    _hidden_files(orders)
    return orders


def ship(gate: Gate, orders: Orders, follow: str = "") -> Shipment:
    """`follow` is REMOTE/BRANCH. Without it, the task starts from the commit that is checked out."""
    repository, holdout = repository_of(gate), orders.holdout
    remote, _, branch = follow.partition("/") if follow else ("origin", "", "")
    url = remote_url(repository, remote)
    if follow and not (url and branch):
        raise NightlatchError(
            f"{follow!r} is not a branch of one of this clone's remotes, as origin/main is."
        )
    is_inside = holdout and holdout.is_relative_to(gate.workspace)
    return Shipment(
        requester=signed_in() or gate.policies.joined_by() or person(),
        file=str(orders.path),
        task_text=orders.task_text,
        workflow_text=orders.workflow_text,
        workspace=str(gate.workspace.relative_to(repository.top)),
        hidden=_send_hidden(gate.ledger, orders),
        hidden_at=str(holdout.relative_to(gate.workspace)) if holdout and is_inside else "",
        history=None if follow else send_history(gate.ledger, repository),
        follows=branch,
        follows_at="" if remote == "origin" else url,
        git_settings={**_author(repository), **_origin(remote_url(repository, "origin"))},
    )


def repository_of(gate: Gate) -> Repository:
    gate.require_workspace()
    repository = Repository.find(gate.workspace)
    if repository is None:
        raise NightlatchError(f"Work travels as git commits, and {gate.workspace} is in no repository.")
    return repository


def warnings(gate: Gate, follow: str) -> Iterator[str]:
    """What a worker will lack, which would otherwise show only when the task fails in the night."""
    repository, here = repository_of(gate), str(gate.workspace)
    status = ("--no-optional-locks", "status", "--porcelain", "--", here)
    if not follow and repository.git(*status, settings=repository.without_filters()):
        yield "Your uncommitted changes stay here: a worker gets only commits."
    tracking = ("rev-parse", "--verify", "--quiet", f"refs/remotes/{follow}")
    if follow and not repository.git(*tracking, may_miss=True):
        yield f"This clone knows no branch {follow}. If the worker finds none either, the task pauses."
    if any(line.startswith(_GITLINK) for line in repository.git("ls-files", "--stage").splitlines()):
        yield "Submodules stay here: on a worker their folders are empty."
    if repository.git("ls-files", "--", ":(attr:filter=lfs)"):
        yield "Files in Git LFS stay here: a worker gets only their pointers."


def receive_hidden(ledger: Ledger, shipment: Shipment, orders: Orders) -> None:
    if orders.holdout:
        with zipfile.ZipFile(io.BytesIO(cargo.receive(ledger, shipment.hidden))) as archive:
            is_one_file = archive.comment == b"file"
            for entry in archive.infolist():
                file = Path(archive.extract(entry, orders.holdout.parent if is_one_file else orders.holdout))
                file.chmod(entry.external_attr >> 16 & 0o777)
                if is_one_file:
                    file.rename(orders.holdout)


def _name_of_hidden(orders: Orders) -> str:
    return (Path(orders.task.holdout.path).name.strip(".~") if orders.task.holdout else "") or "tests"


def _hidden_files(orders: Orders) -> dict[str, Path]:
    if not orders.holdout:
        return {}
    top, parts = hidden_parts(orders.holdout)
    cargo.require_fit(sum((top / part).stat().st_size for part in parts), f"holdout: {orders.holdout}")
    return {part: top / part for part in parts}


def _send_hidden(ledger: Ledger, orders: Orders) -> Pieces:
    if not orders.holdout:
        return ()
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", strict_timestamps=False) as archive:
        archive.comment = b"file" if orders.holdout.is_file() else b""
        for part, file in _hidden_files(orders).items():
            archive.write(file, part)
    return cargo.send(ledger, data.getvalue())


def _origin(url: str) -> dict[str, str]:
    settings = {"remote.origin.url": url, "remote.origin.fetch": "+refs/heads/*:refs/remotes/origin/*"}
    return settings if url else {}


def _author(repository: Repository) -> dict[str, str]:
    """An agent commits under the person's name, as it would on their own machine."""
    found = {}
    for name in ("user.name", "user.email"):
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "-C", str(repository.top), "config", "--get", name]
            found[name] = subprocess.check_output(command, errors="replace").strip()
    return found
