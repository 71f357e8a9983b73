"""The rules that only code leads to. Its files, commands, requests and queries have the usual ones."""

from nightlatch.effects.rules import RULES as _SHARED
from nightlatch.effects.rules import Rule
from nightlatch.model.effects import Kind, Level, Undo

RULES = {
    "code.inert": Rule(Kind.READ, Level.L0, Undo.NOT_NEEDED),
    "code.mail": Rule(Kind.SEND, Level.L3, Undo.IMPOSSIBLE),
    "code.service": Rule(Kind.SEND, Level.L3, Undo.IMPOSSIBLE),
    "code.socket": Rule(Kind.SEND, Level.L3, Undo.IMPOSSIBLE),
    "code.too-complex": Rule(Kind.UNKNOWN, Level.L3, Undo.IMPOSSIBLE),
    "code.unknown-source": Rule(Kind.UNKNOWN, Level.L3, Undo.IMPOSSIBLE),
    **{name: _SHARED[name] for name in ("program.unknown", "redline.human-only")},
}
