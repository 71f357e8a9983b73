"""Look-ups that would find nothing, learned for many calls in one round trip.

Nearly every call has a new id and no earlier request, and the whole fleet waits while that is looked up.
"""

from collections.abc import Sequence
from typing import NamedTuple

from nightlatch.ledger.database import Database
from nightlatch.model.events import Event

_PRESENT = """
    SELECT id FROM events WHERE id = ANY(:ids) UNION ALL
    SELECT fingerprint FROM subjects
    WHERE workspace = :workspace AND topic = 'request' AND fingerprint = ANY(:fingerprints)
"""


class Newcomer(NamedTuple):
    """A call that is about to be judged."""

    event_id: str
    fingerprint: str


class Absences:
    """For one write on PostgreSQL, during which nobody else can add to the ledger."""

    def __init__(self, database: Database, project: str, calls: Sequence[Newcomer]) -> None:
        ids, fingerprints = map(list, zip(*calls, strict=True))
        rows = database.run(_PRESENT, workspace=project, ids=ids, fingerprints=fingerprints)
        present = {name for (name,) in rows}
        self.events = {name for name in ids if name not in present}
        self.requests = {(project, name) for name in fingerprints if name not in present}

    def note(self, event: Event) -> None:
        self.events.discard(event.id)
        self.requests.discard((event.workspace, event.body.get("fingerprint", "")))
