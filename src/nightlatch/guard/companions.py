"""A tool's preview and its undo, which have to see the same call as the tool does."""

from collections.abc import Callable
from functools import partial
from inspect import Parameter, Signature, signature
from typing import Any

from nightlatch.guard.calling import log

_NAMED = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


def missing_defaults(
    companion: Callable[..., Any], tool: Signature, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """The tool's defaults that this call uses, where the companion has none of its own."""
    given = tool.bind(*args, **kwargs).arguments
    shared = _with_tools_default(companion, tool)
    return {
        own.name: default for own, default in shared if own.default is own.empty and own.name not in given
    }


def warn_of_other_defaults(companion: Callable[..., Any], tool: Signature, title: str) -> None:
    """Its own default stands, since it may be what keeps a preview from acting, as `dry_run=True` is."""
    fixed = companion.keywords if isinstance(companion, partial) else {}
    for own, default in _with_tools_default(companion, tool):
        is_plain = all(isinstance(it, str | int | float) for it in (own.default, default))
        if is_plain and own.default != default and own.name not in (*fixed, "dry_run"):
            log.warning(
                "%s has another default for `%s` than its tool, so it may stand for another call. "
                "Without one, it is given the tool's.",
                title,
                own.name,
            )


def _with_tools_default(companion: Callable[..., Any], tool: Signature) -> list[tuple[Parameter, Any]]:
    try:
        own = signature(companion).parameters.values()
    except (TypeError, ValueError):  # some built-in functions have no signature
        return []
    defaults = {name: it.default for name, it in tool.parameters.items() if it.default is not it.empty}
    return [(it, defaults[it.name]) for it in own if it.kind in _NAMED and it.name in defaults]
