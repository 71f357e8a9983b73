"""A trust layer for AI agents that nobody is watching.

The public API is the names in `__all__` here, in `nightlatch.testing` and in `nightlatch.frameworks`.
These load on first use, so that commands start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nightlatch.approvals.previews import Preview
    from nightlatch.guard.api import Guard
    from nightlatch.guard.sql import SqlResult
    from nightlatch.model.errors import Denied, Held, NightlatchError

__all__ = ["Denied", "Guard", "Held", "NightlatchError", "Preview", "SqlResult"]

_MODULES = {
    "Denied": "model.errors",
    "Guard": "guard.api",
    "Held": "model.errors",
    "NightlatchError": "model.errors",
    "Preview": "approvals.previews",
    "SqlResult": "guard.sql",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'nightlatch' has no attribute {name!r}")
        return getattr(import_module(f"nightlatch.{_MODULES[name]}"), name)
