"""Codex writes underscores for the hyphens in an MCP tool's name, which only the policy can give back."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial

from nightlatch.model.calls import Call
from nightlatch.model.effects import Level
from nightlatch.policy.conditions import STRING, reads, without_comments
from nightlatch.policy.facts import Grant
from nightlatch.policy.schema import Policy

_LOSES_HYPHENS = "codex"
_MOST_TOOLS = 256
_SERVER = re.compile(r"mcp__[\w-]+?__")
_NAME = re.compile(r"[\w-]+")
_JOINED_WORDS = re.compile(r"[\w-]*[_-][\w-]*")
_WILDCARD = re.compile(r"\?|\[[^]]*\]")


class Hyphens:
    def __init__(self, policy: Policy) -> None:
        self._name = lru_cache(_MOST_TOOLS)(partial(_respelt, policy))

    def restore(self, call: Call, grants: Iterable[Grant] = ()) -> Call:
        """So that one rule covers a tool on every host."""
        if call.agent != _LOSES_HYPHENS or not call.tool.startswith("mcp__"):
            return call
        return replace(call, tool=self._name(call.tool.replace("-", "_"), *(grant.tool for grant in grants)))


def _respelt(policy: Policy, sent: str, *granted: str) -> str:
    settled: dict[int, str] = {}
    for glob in (*_spellings(policy), *granted):
        letters = _letters(glob, sent)
        if all(settled.get(place, letter) == letter for place, letter in letters.items()):
            settled |= letters
    return "".join(settled.get(place, letter) for place, letter in enumerate(sent))


def _spellings(policy: Policy) -> list[str]:
    """As globs. Where two disagree the first counts: a whole name, a server's, then the strictest."""
    ranked = sorted(_globs(policy), key=lambda it: (it[0], len(it[1])), reverse=True)
    globs = [glob for _, glob in ranked]
    servers = [f"{found[0]}*" for glob in globs if (found := _SERVER.match(glob.lstrip("*")))]
    return [*filter(_NAME.fullmatch, globs), *servers, *globs]


def _globs(policy: Policy) -> Iterator[tuple[Level, str]]:
    for rule in policy.rules:
        level = Level.L3 if rule.level is None else rule.level
        yield from ((level, glob) for glob in (*rule.tool, *_asked_of_tool(rule.when)))
    for limit in policy.limits:
        yield from ((Level.L3, glob) for glob in (*limit.tool, *_asked_of_tool(limit.when)))
    yield from ((Level.L3, glob) for template in policy.templates for glob in template.tool)
    yield from ((Level.L0, glob) for agent in policy.agents.values() for glob in agent.tools)


def _asked_of_tool(condition: str) -> list[str]:
    strings = STRING.findall(without_comments(condition)) if reads(condition, "tool") else ()
    return [f"*{words}*" for text in strings for words in _JOINED_WORDS.findall(text)]


def _letters(glob: str, sent: str) -> dict[int, str]:
    """By place, how the glob spells the name. Empty if it is about other tools."""
    pieces = _WILDCARD.sub("?", glob).split("*")
    if not (found := _in_turn(*pieces).fullmatch(sent)):
        return {}
    spelt = (enumerate(piece, found.start(number)) for number, piece in enumerate(pieces, 1))
    return {place: letter for piece in spelt for place, letter in piece if letter != "?"}


@lru_cache(maxsize=4096)
def _in_turn(*pieces: str) -> re.Pattern[str]:
    """With a group for each piece, and no backtracking."""
    first, *rest = (re.escape(piece.replace("-", "_")).replace(r"\?", ".") for piece in pieces)
    middle, last = "".join(f"(?>.*?({it}))" for it in rest[:-1]), "".join(f".*({it})" for it in rest[-1:])
    return re.compile(f"({first}){middle}{last}")
