"""Where a call was made, and for whom."""

from dataclasses import dataclass
from typing import Any

from nightlatch.ledger.ledger import EVERYWHERE, Ledger
from nightlatch.model.events import Event

LEASE = "lease"


@dataclass(frozen=True, slots=True)
class Asker:
    machine: str = ""
    """Empty in a ledger that only this machine writes to."""
    checkout: str = ""
    """The workspace, as that machine has it."""
    requesters: tuple[str, ...] = ()
    """The people whom the agent works for, where its token says so."""
    runs_errands: bool = True
    """Whether Nightlatch is on that machine, to carry out a command once it is approved."""

    @classmethod
    def here(cls, ledger: Ledger) -> "Asker":
        return cls(ledger.chain.machine, ledger.workspace if ledger.chain.machine else "")

    @classmethod
    def of(cls, ledger: Ledger, event: Event) -> "Asker":
        body = event.body
        requesters = tuple(body.get("requesters", ()))
        if "machine" in body:
            return cls(body["machine"], body.get("checkout", ""), requesters, body.get("runs_errands", True))
        return (
            cls(_importer(ledger), event.workspace, requesters)
            if ledger.chain.machine
            else cls("", "", requesters)
        )

    def is_at(self, other: "Asker") -> bool:
        return (self.machine, self.checkout) == (other.machine, other.checkout)

    def fields(self) -> dict[str, Any]:
        if not self.machine:
            return {}
        place = {"machine": self.machine, "checkout": self.checkout}
        return place if self.runs_errands else {**place, "runs_errands": False}


def queued_as(ledger: Ledger, run: str) -> str:
    """Stands for a workers' task and whoever queued it, alike on each night. Empty for any other run.

    Each of its runs has a new clone on any worker, so this takes the place of a checkout.
    """
    if not ledger.chain.url or ledger.subject(LEASE, run) is None:
        return ""
    task = run.rpartition("-")[0]
    return ledger.fingerprint(task, started_by(ledger, run))


def started_by(ledger: Ledger, run: str) -> str:
    """The member who was signed in at its first start, if any was."""
    first = next(ledger.events(subject=f"run:{run}", kind="run.started", limit=1), None)
    return str(first.body.get("by", "")) if first else ""


def _importer(ledger: Ledger) -> str:
    """The machine whose history a team's ledger began with."""

    def look_up() -> str:
        imported = Ledger(ledger.chain, EVERYWHERE).event(subject="ledger:imported")
        return str(imported.body["machine"]) if imported else ""

    return ledger.remember("importer", look_up)
