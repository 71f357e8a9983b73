"""A tool call, in the one shape that every host is translated into."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from nightlatch.model.records import record

SHELL = "shell"
"""Every host's shell tool goes by this name, with the text in `args["command"]`."""

UNPRINTED = "\n\x1e\n"
"""In a Python tool's output, what follows this is text that the result holds and does not print."""
STATE = "\n\x1f\n"
"""What follows this, at the very end, differs if the result has changed in a way that it does not print."""


class Act(NamedTuple):
    """What a host's built-in tool does, in words that belong to no host.

    `target` is a path, a URL, or the text that goes out. "inert" touches nothing beyond the agent's own
    conversation: planning, loading a skill, or starting a subagent whose calls are judged one by one.
    """

    verb: Literal["inert", "read", "search", "write", "delete", "fetch", "shell"]
    target: str = ""


@record
class Call:
    tool: str
    args: Mapping[str, Any]
    run: str = ""
    agent: str = ""
    """The host ("claude-code"), or the name that a program gave its agent."""
    subagent: str = ""
    id: str = ""
    """The host's id for the call. Some hosts give none, and some reuse them."""
    cwd: str = ""
    """Empty means the top of the workspace."""
    acts: tuple[Act, ...] = ()
    """Empty for the shell, and for tools that only the policy can classify."""
    background: bool = False
    env: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)
    """The agent's environment, for expanding `~` and variables. Never recorded."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a call ended."""

    ok: bool
    output: str = ""
    exit_code: int | None = None
