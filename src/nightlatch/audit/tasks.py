"""Finds the tasks that the audit is about."""

from nightlatch.ledger.ledger import Ledger
from nightlatch.runs.journal import TOPIC, Journal


def all_tasks(ledger: Ledger, **where: str) -> list[Journal]:
    """Oldest first."""
    return [Journal(ledger, subject.name) for subject in ledger.subjects(TOPIC, after=0, **where)]


def latest_of_each_task(ledger: Ledger) -> list[Journal]:
    """The last run of each task file that still exists."""
    latest = {journal.orders.path: journal for journal in all_tasks(ledger)}
    return [journal for path, journal in latest.items() if path.is_file()]
