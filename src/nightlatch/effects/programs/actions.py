"""The effect that each action in a program's entry stands for."""

import glob
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from nightlatch.effects.inspection import Command, Inspector
from nightlatch.model.effects import Kind, Level, Undo


class Meaning(NamedTuple):
    kind: Kind
    level: Level
    undo: Undo
    words: str


# From the mildest to the strictest.
ACTIONS = {
    "read": Meaning(Kind.READ, Level.L0, Undo.NOT_NEEDED, "changes nothing"),
    "fetch": Meaning(Kind.FETCH, Level.L0, Undo.NOT_NEEDED, "reads from another machine"),
    "run": Meaning(Kind.RUN, Level.L1, Undo.RESTORE_POINT, "may change the workspace"),
    "secret": Meaning(Kind.READ, Level.L0, Undo.NOT_NEEDED, "shows a secret"),
    "install": Meaning(Kind.INSTALL, Level.L2, Undo.REINSTALL, "changes the project's dependencies"),
    "unknown": Meaning(Kind.UNKNOWN, Level.L3, Undo.IMPOSSIBLE, "is not known to be harmless"),
    "data": Meaning(Kind.DATA, Level.L3, Undo.IMPOSSIBLE, "can change or destroy stored data"),
    "system": Meaning(Kind.SYSTEM, Level.L3, Undo.IMPOSSIBLE, "can change this machine beyond the workspace"),
    "send": Meaning(Kind.SEND, Level.L3, Undo.IMPOSSIBLE, "can change something on another machine"),
    "destroy_backups": Meaning(Kind.DELETE, Level.FORBIDDEN, Undo.IMPOSSIBLE, "destroys backups"),
}
_VERB = re.compile(r"[a-z][a-z0-9:_-]{0,40}")


def perform(
    action: str,
    command: Command,
    inspector: Inspector,
    operands: Sequence[str] = (),
    target: str = "",
    more: str = "",
) -> None:
    if action == "install" and command.remote:
        action = "system"  # no restore point holds another machine's manifest
    is_shared = action == "install" and command.program == "pip" and not _has_environment(command, inspector)
    if is_shared and "SUDO_COMMAND" in command.env:
        action = "system"
    kind, level, undo, meaning = ACTIONS[action]
    if is_shared:
        undo, meaning = (
            Undo.IMPOSSIBLE,
            "changes this machine's own Python, as there is no virtual environment",
        )
    shown = " ".join([command.program, *takewhile(_VERB.fullmatch, operands[:3])])
    rule, summary = f"{command.program}.{action}", f"runs `{shown}`, which {meaning}{more}"
    if action == "run":
        inspector.run_opaque(summary)
    elif action == "secret":
        inspector.emit(kind, level, rule, summary, undo, sensitive=True)
    else:
        inspector.emit(kind, level, rule, summary, undo, target=target)


def _has_environment(command: Command, inspector: Inspector) -> bool:
    """One in the workspace counts even if it is not active, since an earlier call may have activated it."""
    if command.env.get("VIRTUAL_ENV") or command.env.get("CONDA_PREFIX"):
        return True
    return any(glob.iglob("*/pyvenv.cfg", root_dir=inspector.scene.workspace, include_hidden=True))
