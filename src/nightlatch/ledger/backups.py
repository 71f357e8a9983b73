"""A consistent copy of one person's ledger, taken while agents write to it."""

import os
import tempfile
from pathlib import Path

from nightlatch.ledger.chain import Chain
from nightlatch.ledger.stores import DATABASE_FILE, HEAD_FILE, KEY_FILE
from nightlatch.model.errors import NightlatchError


def existing_chain(state: Path) -> Chain:
    """The state folder's own, whether or not a team's database is named."""
    if not (state / DATABASE_FILE).exists():
        raise NightlatchError(f"There is no ledger in {state}.")
    return Chain(state, "")


def back_up(chain: Chain, folder: Path) -> Chain:
    """Makes a state folder that holds only the ledger. It appears whole or not at all."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise NightlatchError(f"{folder} is in use. Name a new or empty folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".nightlatch-") as temporary:
        draft = Path(temporary, "ledger")
        draft.mkdir(mode=0o700)
        with chain.transaction(despite_loss=True):  # first, so that it names no event that the copy lacks
            for name in (KEY_FILE, HEAD_FILE):
                if (chain.state / name).exists():
                    (draft / name).write_bytes((chain.state / name).read_bytes())
        chain.database.run("VACUUM INTO CAST(:path AS TEXT)", path=os.fsencode(draft / DATABASE_FILE))
        for file in draft.iterdir():
            file.chmod(0o600)
            _sync(file)
        _sync(draft)
        draft.rename(folder)
    _sync(folder.parent)
    return Chain(folder, "")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
