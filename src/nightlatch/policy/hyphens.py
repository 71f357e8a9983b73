"""Codex writes underscores for the hyphens in an MCP tool's name, which only the policy can give back."""

import re
from dataclasses import replace
from functools import cached_property

from nightlatch.model.calls import Call
from nightlatch.policy.schema import Policy

_LOSES_HYPHENS = "codex"


class Hyphens:
    """Only names that are written out count. A guess from a glob could take a tool from a stricter rule."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def restore(self, call: Call) -> Call:
        if call.agent != _LOSES_HYPHENS or not call.tool.startswith("mcp__"):
            return call
        sent = call.tool.replace("-", "_")
        fitting = (start for start in self._spellings if sent.startswith(start.replace("-", "_")))
        start = max(fitting, key=len, default="")
        return replace(call, tool=start + sent[len(start) :])

    @cached_property
    def _spellings(self) -> list[str]:
        """Of tools, and of their servers."""
        text = self._policy.model_dump_json(
            include={"rules", "limits", "templates", "agents"}, warnings=False
        )
        return [*re.findall(r"mcp__[\w-]+", text), *re.findall(r"mcp__[\w-]+?__", text)]
