"""A team's tasks leave their diffs in the ledger, for the machines that have no restore points."""

from nightlatch.ledger.ledger import BULKY_KEPT_SECONDS
from nightlatch.ledger.redaction import redact_text
from nightlatch.runs.journal import Journal
from nightlatch.undo.workspace import RestorePoints

_DIFFED = "task.diffed"
_LONGEST = 1 << 20


def share(journal: Journal, points: RestorePoints, before: str, after: str) -> None:
    if not journal.ledger.chain.url or before == after or _digest(journal, before, after):
        return
    text = points.diff(before, after)
    if len(text) > _LONGEST:
        text = text[:_LONGEST].rpartition("\n")[0] + "\nThe rest is left out: the diff is too long.\n"
    kept = journal.ledger.keep(redact_text(text).encode(errors="replace"), BULKY_KEPT_SECONDS)
    journal.note(_DIFFED, {"before": before, "after": after, "text": kept})


def read(journal: Journal, before: str, after: str) -> str:
    if before == after:
        return ""
    digest = _digest(journal, before, after)
    text = journal.ledger.fetch(digest) if digest else None
    return "The diff has expired, or was never recorded.\n" if text is None else text.decode()


def _digest(journal: Journal, before: str, after: str) -> str:
    bodies = (event.body for event in journal.events(_DIFFED))
    return next((body["text"] for body in bodies if (body["before"], body["after"]) == (before, after)), "")
