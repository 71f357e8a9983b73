"""A tool's preview and its undo, which have to see the same call as the tool does."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import partial
from inspect import Parameter, Signature, signature
from typing import Any

from nightlatch.guard.calling import log

_NAMED = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


class MissingDefaults:
    """The tool's defaults for what its companion could not be called without.

    Nothing is read through a decorator, which may supply other values.
    """

    def __init__(self, companion: Any, tool: Callable[..., Any], *, after_result: bool) -> None:
        self._leading = (None,) if after_result else ()
        self._defaults: dict[str, Any] = {}
        with suppress(TypeError, ValueError):  # some built-in functions have no signature
            self._own, self._tools = (signature(it, follow_wrapped=False) for it in (companion, tool))
            shared = _with_tools_default(self._own, self._tools)
            self._defaults = {own.name: default for own, default in shared if own.default is own.empty}

    def used_by(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        if not self._defaults:
            return {}
        try:
            given = self._own.bind_partial(*self._leading, *args, **kwargs).arguments
            given |= self._tools.bind_partial(*args, **kwargs).arguments
        except TypeError:  # they do not fit, which the caller finds out
            return {}
        return {name: default for name, default in self._defaults.items() if name not in given}


def require_equal_copies(defaults: dict[str, Any]) -> None:
    """An undo gets copies, and that of a sentinel would be another value."""
    for name, default in defaults.items():
        if deepcopy(default) != default:
            raise TypeError(
                f"the default of `{name}` differs from its own copy. Give the undo the same default."
            )


def warn_of_other_defaults(companion: Callable[..., Any], tool: Signature, title: str) -> None:
    """Its own default stands, since it may be what keeps a preview from acting, as `dry_run=True` is."""
    fixed = companion.keywords if isinstance(companion, partial) else {}
    try:
        shared = _with_tools_default(signature(companion), tool)
    except (TypeError, ValueError):
        return
    for own, default in shared:
        is_plain = all(isinstance(it, str | int | float) for it in (own.default, default))
        if is_plain and own.default != default and own.name not in (*fixed, "dry_run"):
            log.warning(
                "%s has another default for `%s` than its tool, so it may stand for another call.",
                title,
                own.name,
            )


def _with_tools_default(own: Signature, tool: Signature) -> list[tuple[Parameter, Any]]:
    defaults = {name: it.default for name, it in tool.parameters.items() if it.default is not it.empty}
    return [
        (it, defaults[name]) for name, it in own.parameters.items() if it.kind in _NAMED and name in defaults
    ]
