"""Nightlatch for LangChain and LangGraph."""

from nightlatch.frameworks import _needs_extra

with _needs_extra("langgraph"):
    from nightlatch.hosts.frameworks.langgraph import GuardMiddleware

__all__ = ["GuardMiddleware"]
