"""Codex writes underscores for the hyphens in an MCP tool's name, so the policy has to allow for them."""

import re
from dataclasses import replace
from functools import lru_cache

from nightlatch.model.calls import Call
from nightlatch.policy.values import matches_any

_LOSES_HYPHENS = "codex"
_HYPHEN = re.compile(r"(\[[^]]*\])|-")


def _has_lost_hyphens(call: Call) -> bool:
    return call.agent == _LOSES_HYPHENS and call.tool.startswith("mcp__")


def respelt(call: Call, policy_text: str) -> Call:
    """By the names that are written out. A guess from a glob could take a tool from a stricter rule."""
    if not _has_lost_hyphens(call):
        return call
    sent = call.tool.replace("-", "_")
    fitting = (start for start in _spellings(policy_text) if sent.startswith(start.replace("-", "_")))
    start = max(fitting, key=len, default="")
    return replace(call, tool=start + call.tool[len(start) :])


@lru_cache(maxsize=8)
def _spellings(text: str) -> list[str]:
    """Of tools, and of their servers."""
    return [*re.findall(r"\bmcp__[\w-]+", text), *re.findall(r"\bmcp__[\w-]+?__", text)]


def may_be_named(call: Call, globs: tuple[str, ...]) -> bool:
    """For what holds a call back, where a doubt counts as a match."""
    return matches_any(call.tool, globs) or (
        _has_lost_hyphens(call) and fits_but_for_hyphens(call.tool, globs)
    )


def fits_but_for_hyphens(tool: str, globs: tuple[str, ...]) -> bool:
    return matches_any(_levelled(tool), tuple(map(_levelled, globs)))


@lru_cache(maxsize=4096)
def _levelled(name: str) -> str:
    """A hyphen is never half of a separator."""
    return _HYPHEN.sub(lambda found: found[1] or "_", name.replace("__", "/"))
