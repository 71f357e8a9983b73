"""Nightlatch for Pydantic AI."""

from nightlatch.frameworks import _needs_extra

with _needs_extra("pydantic-ai"):
    from nightlatch.hosts.frameworks.pydantic_ai import GuardCapability

__all__ = ["GuardCapability"]
