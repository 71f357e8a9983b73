"""A tool's preview and its undo, which have to see the same call as the tool does."""

from collections.abc import Callable
from functools import partial
from inspect import Parameter, Signature, signature
from typing import Any

from nightlatch.guard.calling import log
from nightlatch.guard.channel import Arguments

_NAMED = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


def missing_defaults(
    companion: Callable[..., Any], tool: Callable[..., Any], call: Arguments, leading: tuple[None, ...] = ()
) -> dict[str, Any]:
    """The tool's defaults for what the companion could not be called without, if the call uses them.

    Nothing is read through a decorator, which may supply other values.
    """
    args, kwargs = call
    try:
        own, tools = (signature(it, follow_wrapped=False) for it in (companion, tool))
        given = (
            own.bind_partial(*leading, *args, **kwargs).arguments
            | tools.bind_partial(*args, **kwargs).arguments
        )
    except (TypeError, ValueError):  # they do not fit, or it is a built-in function with no signature
        return {}
    shared = _with_tools_default(own, tools)
    return {it.name: default for it, default in shared if it.default is it.empty and it.name not in given}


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
