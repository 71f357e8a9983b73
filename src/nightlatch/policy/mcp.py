"""The policy's `mcp` section: whose word on their own tools is taken."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import BeforeValidator, Field

from nightlatch.model.effects import Effect, Kind, Level, Undo
from nightlatch.policy.entries import Rule
from nightlatch.policy.values import ONE_OR_MORE, Name, Section, listed, matches_any

CHANGED = "mcp.changed"


class McpTerms(Section):
    trust_annotations: Annotated[tuple[Name, ...], BeforeValidator(listed), ONE_OR_MORE] = Field(
        default_factory=tuple
    )
    """Servers, by the `--name` of their proxy, whose annotations classify the tools that no rule does."""


def hinted(tool: str, annotations: Mapping[str, object]) -> Effect | None:
    """What a server claims that its tool does. A hint that is missing has its most dangerous value."""
    is_closed = annotations.get("openWorldHint") is False
    if annotations.get("readOnlyHint") is True:
        summary = f"uses {tool}, which its server says changes nothing"
        return Effect(
            Kind.READ if is_closed else Kind.FETCH, Level.L0, "mcp.read-only", summary, Undo.NOT_NEEDED
        )
    if is_closed and annotations.get("destructiveHint") is False:
        summary = f"uses {tool}, which its server says only adds to its own data"
        return Effect(Kind.WRITE, Level.L2, "mcp.additive", summary, Undo.IMPOSSIBLE)
    return None


def is_classified(tool: str, rules: Sequence[Rule]) -> bool:
    """Whether a rule lets some of this tool's calls run. A hint must not then let the others."""
    return any(
        rule.level is not None
        and rule.level < Level.L3
        and (matches_any(tool, rule.tool) if rule.tool else tool in rule.when)
        for rule in rules
    )


def changed(tool: str, version: str) -> Effect:
    """`version` stands for the definition that the tool has now."""
    summary = (
        f"uses {tool}, whose definition is not the one that was adopted; "
        "a person can see the change with `nightlatch mcp --adopt`"
    )
    return Effect(Kind.UNKNOWN, Level.L3, CHANGED, summary, Undo.IMPOSSIBLE, target=version)
