"""What the built-in rules make of an effect, where that does not depend on the call."""

from nightlatch.effects.code.rules import RULES as CODE_RULES
from nightlatch.effects.programs.actions import ACTIONS
from nightlatch.effects.rules import RULES
from nightlatch.model.effects import Effect, Kind, Level, Undo

_FIXED = {
    **RULES,
    **CODE_RULES,
    "http.write": (Kind.SEND, Level.L3, Undo.IMPOSSIBLE),
    "http.metadata": (Kind.FETCH, Level.L3, Undo.IMPOSSIBLE),
    "http.local": (Kind.RUN, Level.L1, Undo.RESTORE_POINT),
    "data.disposable": (Kind.DATA, Level.L1, Undo.REGENERATE),
    "data.write": (Kind.DATA, Level.L2, Undo.SAVED_ROWS),
    "tool.unknown": (Kind.UNKNOWN, Level.L3, Undo.TOOL),
}


def mildest_effect(rule: str) -> Effect | None:
    """The lowest level and the best undo that an effect can have under this built-in rule."""
    family, _, action = rule.rpartition(".")
    if rule in _FIXED:
        kind, level, undo = _FIXED[rule]
    elif family == "data" and action != "read":
        kind, level, undo = Kind.DATA, Level.L3, Undo.SAVED_ROWS
    elif action in ACTIONS and family not in ("", "strict"):
        kind, level, undo, _ = ACTIONS[action]
    else:
        return None
    return Effect(kind, level, rule, "", undo)
