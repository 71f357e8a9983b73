"""Nightlatch for the OpenAI Agents SDK."""

from nightlatch.frameworks import _needs_extra

with _needs_extra("openai-agents"):
    from nightlatch.hosts.frameworks.openai_agents import guard_tools, release_decided

__all__ = ["guard_tools", "release_decided"]
