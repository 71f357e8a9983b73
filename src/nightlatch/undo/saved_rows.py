"""Keeps the rows that an action changed beside the ledger, and finds them again."""

import os
from collections.abc import Callable

from nightlatch.ledger.ledger import Ledger
from nightlatch.model.addresses import DatabaseFile
from nightlatch.model.errors import Refusal
from nightlatch.undo.actions import SavedRows
from nightlatch.undo.rows import rows_in


def saver(
    ledger: Ledger, action_id: str, run: str, name: str, url: str, seconds: float
) -> Callable[[bytes], None]:
    """What a database calls before it commits. The URL may hold a password, so it goes in the payload too."""

    def save(images: bytes) -> None:
        changed = rows_in(images)
        with ledger.transaction():
            digest = ledger.keep(url.encode() + b"\0" + images, seconds)
            saved = SavedRows(name, digest, len(changed), sum(row.after is None for row in changed))
            ledger.append("rows.saved", {"rows": saved._asdict()}, run=run, subject=f"action:{action_id}")

    return save


def fetch(ledger: Ledger, saved: SavedRows) -> tuple[str, bytes]:
    """The database's URL, and the images of the rows."""
    payload = ledger.fetch(saved.images)
    if payload is None:
        raise Refusal("the saved rows have expired, or the trash was emptied")
    url, _, images = payload.partition(b"\0")
    return url.decode(), images


def file_in(folder: str, url: str) -> str:
    """What a restore point of the folder calls the database. Empty for one that is not a file."""
    file = DatabaseFile.at(url)
    return os.path.relpath(file.seen_from(folder).path, os.path.realpath(folder)) if file else ""
