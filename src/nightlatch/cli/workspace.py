"""Opens the workspace that a command is run in."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nightlatch.guard.gate import Gate
    from nightlatch.ledger.chain import Chain


def open_gate() -> "Gate":
    from nightlatch.guard.gate import Gate

    return Gate.around(Path.cwd())


def open_checkout() -> "Gate":
    """For commands that read or write the project's files, for which a team's URL is not enough."""
    gate = open_gate()
    gate.require_workspace()
    return gate


def open_chain() -> "Chain":
    """For commands that work outside any workspace too."""
    from nightlatch.ledger.chain import Chain
    from nightlatch.model.places import state_folder

    return Chain(state_folder())
