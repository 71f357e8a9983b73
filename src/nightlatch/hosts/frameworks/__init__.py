"""Adapters for Python agent frameworks. Users import them from `nightlatch.frameworks`."""
