"""Nightlatch for the Claude Agent SDK."""

from nightlatch.frameworks import _needs_extra

with _needs_extra("claude-agent-sdk"):
    from nightlatch.hosts.frameworks.claude_agent_sdk import guard_hooks

__all__ = ["guard_hooks"]
