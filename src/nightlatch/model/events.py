"""What the ledger holds: events, and the subjects that they are about."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nightlatch.model.records import record
from nightlatch.model.text import moment


@record
class Event:
    seq: int
    id: str
    at: float
    kind: str
    workspace: str
    run: str
    subject: str
    """What the event moves on, as "topic:name". Empty for an event that stands alone."""
    status: str
    """The subject's status from here on. Empty leaves it as it was."""
    body: Mapping[str, Any]

    def to_json(self) -> dict[str, Any]:
        about = {"subject": self.subject, "status": self.status} if self.subject else {}
        return {
            **self.body,
            "seq": self.seq,
            "id": self.id,
            "at": timestamp(self.at),
            "kind": self.kind,
            "workspace": self.workspace,
            "run": self.run,
            **about,
        }


@dataclass(frozen=True, slots=True)
class Subject:
    """Where a request, an action, a run or a switch stands, according to its events."""

    topic: str
    name: str
    run: str
    status: str
    opened: int
    """The sequence number of its first event."""
    opened_at: float
    latest: int
    latest_at: float


def timestamp(at: float) -> str:
    return moment(at).isoformat(timespec="milliseconds")
