"""A task's folder on a worker. Each restore point is in the database before any event names it."""

from collections.abc import Collection, Iterator, Sequence

from nightlatch.fleet import cargo
from nightlatch.fleet.clones import send_commits
from nightlatch.guard.gate import Gate
from nightlatch.model.errors import NightlatchError
from nightlatch.runs.afar import last_checkpoint, withdraw_commands
from nightlatch.runs.journal import CHECKPOINT, Journal
from nightlatch.runs.site import Site, store_of
from nightlatch.runs.state import Shift
from nightlatch.undo.workspace import Conflict
from nightlatch.undo.workspace.parcels import Label, PortablePoints
from nightlatch.undo.workspace.repository import Repository


class WorkerSite(Site):
    checkpoint_seconds = 300

    def __init__(self, gate: Gate, journal: Journal, base: str, *, confined: bool) -> None:
        super().__init__(gate, journal.run, journal.orders, base, confined=confined)
        self._journal, self._workspace, self._base = journal, gate.workspace, base
        largest = self.points.max_file_bytes
        self._portable = PortablePoints(store_of(gate, self.folder), self.folder, max_file_bytes=largest)

    def restore(self) -> None:
        """Takes a new clone to where the last worker left off."""
        assert self.worktree
        self.worktree.open()
        if not self.folder.is_dir():
            raise NightlatchError("The commit that the task starts from does not hold its workspace.")
        if point := last_checkpoint(self._journal):
            self._portable.take()  # which keeps the clone's own objects, as the first point did
            unpack_all(self._journal, self._portable)
            self._portable.go_to(point)
        if (pins := self._journal.pins).origin:
            self.keeper.shelve_again(pins)

    def take(self) -> str:
        journal, point = self._journal, super().take()
        if point != last_checkpoint(journal):
            sent = [label for label, _ in _parcels(journal)]
            body: dict[str, object] = {"point": point}
            if all(label.point != point for label in sent):
                label, parcel = self._portable.pack(point, sent, cargo.LARGEST_BYTES)
                body |= {"git_objects": label.git_objects, "pieces": cargo.send(journal.ledger, parcel)}
            journal.note(CHECKPOINT, body)
        return point

    def roll_back(self, shifts: Sequence[Shift], only: Collection[str] | None = None) -> tuple[Conflict, ...]:
        conflicts = super().roll_back(shifts, only)
        self.take()
        withdraw_commands(self._journal, but_in=str(self._workspace))
        return conflicts

    def deliver(self, message: str) -> dict[str, object]:
        facts, repository = super().deliver(message), Repository.find(self._workspace)
        assert self.worktree and repository
        news = (f"refs/heads/{self.worktree.branch}", f"^{self._base}")
        has_news = repository.git("rev-list", "--max-count=1", *news)
        return {**facts, "pieces": send_commits(self._journal.ledger, repository, *news) if has_news else ()}

    def clear_away(self) -> None:
        """A held call may yet be carried out here, so that is left to `folders.clear_finished`."""

    def aftermath(self, point: str) -> tuple[float, tuple[str, ...]]:
        """Nobody else writes here, and time whose work was lost does not count against the budget."""
        return self._journal.events(CHECKPOINT)[-1].at, ()


def unpack_all(journal: Journal, points: PortablePoints) -> None:
    for label, pieces in _parcels(journal):
        points.unpack(label, cargo.receive(journal.ledger, pieces))


def _parcels(journal: Journal) -> Iterator[tuple[Label, Sequence[str]]]:
    for event in journal.events(CHECKPOINT):
        if "pieces" in event.body:
            yield Label(event.body["point"], event.body["git_objects"]), event.body["pieces"]
