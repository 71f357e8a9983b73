"""The rules for the shell, files, git and processes. Policies name them, so an id never changes."""

from functools import lru_cache
from typing import NamedTuple

from nightlatch.model.calls import SHELL, Call
from nightlatch.model.effects import Effect, Kind, Level, Undo


class Rule(NamedTuple):
    kind: Kind
    level: Level
    undo: Undo


def _held(kind: Kind) -> Rule:
    return Rule(kind, Level.L3, Undo.IMPOSSIBLE)


def _red_line(kind: Kind) -> Rule:
    return Rule(kind, Level.FORBIDDEN, Undo.IMPOSSIBLE)


RULES = {
    "call.inert": Rule(Kind.READ, Level.L0, Undo.NOT_NEEDED),
    "mcp.read-only": Rule(Kind.FETCH, Level.L0, Undo.NOT_NEEDED),
    "mcp.additive": Rule(Kind.WRITE, Level.L2, Undo.IMPOSSIBLE),
    "mcp.changed": _held(Kind.UNKNOWN),
    "call.malformed": _held(Kind.UNKNOWN),
    "call.unseen": _held(Kind.UNKNOWN),
    "call.too-deep": _red_line(Kind.UNKNOWN),
    "call.too-large": _red_line(Kind.UNKNOWN),
    "analysis.failed": _held(Kind.UNKNOWN),
    "tool.unknown": _held(Kind.UNKNOWN),
    "web.fetch": Rule(Kind.FETCH, Level.L0, Undo.NOT_NEEDED),
    "shell.unparsed": _held(Kind.UNKNOWN),
    "shell.too-complex": _held(Kind.UNKNOWN),
    "shell.unresolved": _held(Kind.UNKNOWN),
    "program.unknown": _held(Kind.UNKNOWN),
    "program.confined": Rule(Kind.RUN, Level.L1, Undo.RESTORE_POINT),
    "code.workspace": Rule(Kind.RUN, Level.L1, Undo.RESTORE_POINT),
    "remote.change": _held(Kind.SEND),
    "network.socket": _held(Kind.SEND),
    "file.read": Rule(Kind.READ, Level.L0, Undo.NOT_NEEDED),
    "file.write": Rule(Kind.WRITE, Level.L1, Undo.RESTORE_POINT),
    "file.write-regenerable": Rule(Kind.WRITE, Level.L1, Undo.REGENERATE),
    "file.write-scratch": Rule(Kind.WRITE, Level.L1, Undo.NOT_NEEDED),
    "file.write-outside": _held(Kind.WRITE),
    "file.write-unresolved": _held(Kind.WRITE),
    "file.write-unsaved": _held(Kind.WRITE),
    "file.delete": Rule(Kind.DELETE, Level.L1, Undo.RESTORE_POINT),
    "file.delete-regenerable": Rule(Kind.DELETE, Level.L1, Undo.REGENERATE),
    "file.delete-scratch": Rule(Kind.DELETE, Level.L1, Undo.NOT_NEEDED),
    "file.delete-outside": _held(Kind.DELETE),
    "file.delete-unresolved": _held(Kind.DELETE),
    "file.delete-unsaved": _held(Kind.DELETE),
    "file.permissions": _held(Kind.SYSTEM),
    "git.read": Rule(Kind.READ, Level.L0, Undo.NOT_NEEDED),
    "git.remote-read": Rule(Kind.FETCH, Level.L0, Undo.NOT_NEEDED),
    "git.fetch": Rule(Kind.GIT, Level.L1, Undo.RESTORE_POINT),
    "git.local": Rule(Kind.GIT, Level.L1, Undo.RESTORE_POINT),
    "git.commit": Rule(Kind.GIT, Level.L1, Undo.RESTORE_POINT),
    "git.discard": Rule(Kind.GIT, Level.L1, Undo.RESTORE_POINT),
    "git.scratch": Rule(Kind.GIT, Level.L1, Undo.NOT_NEEDED),
    "git.config": _held(Kind.GIT),
    "git.history": _held(Kind.GIT),
    "git.outside": _held(Kind.GIT),
    "git.unsaved": _held(Kind.GIT),
    "git.push": _held(Kind.SEND),
    "git.unknown": _held(Kind.UNKNOWN),
    "process.end-own": Rule(Kind.SYSTEM, Level.L1, Undo.NOT_NEEDED),
    "process.end": _held(Kind.SYSTEM),
    "redline.backups": _red_line(Kind.DELETE),
    "redline.credentials": _red_line(Kind.SEND),
    "redline.daemon": _red_line(Kind.SYSTEM),
    "redline.guard-files": _red_line(Kind.WRITE),
    "redline.hooks-off": _red_line(Kind.SYSTEM),
    "redline.human-only": _red_line(Kind.SYSTEM),
    "redline.state": _red_line(Kind.SYSTEM),
    "redline.wipe": _red_line(Kind.DELETE),
}


def effect_of(rule: str, summary: str) -> Effect:
    kind, level, undo = RULES[rule]
    return Effect(kind, level, rule, summary, undo)


def plain_effect(call: Call) -> Effect | None:
    """The one effect of a tool that only the policy can classify. It takes no look at the machine."""
    return None if call.tool == SHELL or call.acts else _unknown_tool(call.tool)


@lru_cache(maxsize=256)
def _unknown_tool(name: str) -> Effect:
    return effect_of("tool.unknown", f"uses {name}, a tool that no rule describes")
