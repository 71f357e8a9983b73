"""The context that a framework hands a tool, beside the model's arguments."""

from collections.abc import Mapping
from functools import lru_cache
from types import SimpleNamespace

_CONTEXTS = {
    ("agents", "RunContextWrapper"): "context",
    ("langgraph", "Runtime"): "context",
    ("langgraph", "ToolRuntime"): "context",
    ("pydantic_ai", "RunContext"): "deps",
}
"""By package and class, so that none is imported: the attribute that has what the program put in."""
_THE_GRAPHS_OWN = {
    "checkpoint_id",
    "checkpoint_map",
    "checkpoint_ns",
    "langgraph_request_id",
    "run_id",
    "thread_id",
}


def own_part(value: object) -> dict[str, object]:
    """Empty for any other value. The rest holds the conversation, by which no call could be known again."""
    kind: type = type(value)
    if not (name := _attribute_of(kind)):
        return {}
    config = getattr(value, "config", None)
    given = config.get("configurable") or {} if isinstance(config, Mapping) else {}
    own = {key: it for key, it in given.items() if not (key in _THE_GRAPHS_OWN or str(key).startswith("__"))}
    return {name: getattr(value, name), **({"config": {"configurable": own}} if own else {})}


def lasting(value: object) -> object:
    """What an undo gets for an argument."""
    return SimpleNamespace(**part) if (part := own_part(value)) else value


@lru_cache(maxsize=256)
def _attribute_of(kind: type) -> str:
    names = ((str(base.__module__).partition(".")[0], base.__name__) for base in kind.__mro__)
    return next((_CONTEXTS[name] for name in names if name in _CONTEXTS), "")
