"""A trust layer for AI agents that nobody is watching."""
