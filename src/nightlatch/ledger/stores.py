"""Where a chain is kept: in the state folder, or in a team's PostgreSQL."""

import os
import re
import socket
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nightlatch.ledger.database import Database
from nightlatch.ledger.head import START, Head, HeadFile, HeadRow, head_line
from nightlatch.ledger.key import KEY_BYTES, Key
from nightlatch.ledger.sqlite import Sqlite
from nightlatch.model.errors import NightlatchError

URL_VARIABLE = "NIGHTLATCH_DATABASE_URL"
DATABASE_FILE, KEY_FILE, HEAD_FILE = "ledger.db", "ledger.key", "ledger.head"
MOVED_FILE = "ledger.moved"
"""Names the team's database that has taken over this folder's history."""


class Store(NamedTuple):
    database: Database
    key: Key
    head: Head


def open_store(state: Path, url: str) -> Store:
    try:
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        if state.stat().st_mode & 0o077:
            state.chmod(0o700)
        return _shared(url) if url else _local(state)
    except OSError as error:
        raise NightlatchError(f"The state folder {state} cannot be used: {error}") from error


def machine_name(state: Path) -> str:
    """Restore points are in the state folder, so each state folder counts as a machine."""
    path = state / "machine"
    if not path.exists():
        host = re.sub(r"[^A-Za-z0-9-]", "", socket.gethostname().partition(".")[0])[:40] or "machine"
        _create(path, f"{host}-{os.urandom(4).hex()}".encode())
    return path.read_text().strip()


def _local(state: Path) -> Store:
    key_file, head_file = state / KEY_FILE, state / HEAD_FILE
    if not (state / DATABASE_FILE).exists():
        _create(key_file, os.urandom(KEY_BYTES))
        _create(head_file, head_line(Key.read(key_file), START))
    key = Key.read(key_file)
    return Store(Sqlite(state / DATABASE_FILE), key, HeadFile(head_file, key))


def _shared(url: str) -> Store:
    """The key is in the database, so that its URL is all that a person needs."""
    from nightlatch.ledger.postgres import Postgres

    database = Postgres(url)
    if not database.run("SELECT 1 FROM anchor"):
        _make_anchor(database)
    rows = database.run("SELECT secret FROM anchor")
    if not rows or len(rows[0][0]) != KEY_BYTES:
        raise NightlatchError(f"The ledger at {database.place} has lost its key. Restore it from a backup.")
    key = Key(rows[0][0])
    return Store(database, key, HeadRow(database, key))


def _make_anchor(database: Database) -> None:
    key = Key(os.urandom(KEY_BYTES))
    first = """
        INSERT INTO anchor (secret, head) SELECT :secret, :head
        WHERE NOT EXISTS (SELECT 1 FROM anchor) AND NOT EXISTS (SELECT 1 FROM events)
    """
    try:
        database.begin()
        database.run(first, secret=key.secret, head=head_line(key, START))
        database.commit()
    finally:
        database.finish()


def _create(path: Path, content: bytes) -> None:
    """The file appears whole or not at all, and of racing processes the first one wins."""
    with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as draft:
        draft.write(content)
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)
