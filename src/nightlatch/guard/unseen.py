"""The effects of a shell command that comes over the API as bare text.

Its machine's files are out of sight and nothing there takes a restore point, so the text can only show that
it reads, or that it is graver still.
"""

import time
from dataclasses import replace

from nightlatch.effects.analysis import analyse
from nightlatch.effects.files.sight import out_of_sight
from nightlatch.model.calls import Call
from nightlatch.model.effects import Effect, Kind, Level, Undo
from nightlatch.policy.schema import Policy

_NOWHERE = "/remote"
_ENV = {"HOME": f"{_NOWHERE}/home", "PATH": f"{_NOWHERE}/bin", "TMPDIR": f"{_NOWHERE}/tmp"}
_UNSEEN = Effect(
    Kind.UNKNOWN,
    Level.L3,
    "call.unseen",
    "depends on or changes files that the server cannot see or save",
    Undo.IMPOSSIBLE,
)


def unseen_effects(call: Call, policy: Policy) -> tuple[Effect, ...]:
    scene = policy.scene(f"{_NOWHERE}/workspace", f"{_NOWHERE}/home/.local/state/nightlatch", time.time())
    with out_of_sight() as missed:
        effects = analyse(replace(call, cwd="", env=_ENV), scene)
    is_plain = not missed and all(effect.level is Level.L0 or effect.level >= Level.L3 for effect in effects)
    return effects if is_plain else (*effects, _UNSEEN)
