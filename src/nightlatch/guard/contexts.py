"""What a framework hands a tool beside the model's arguments.

It holds the conversation, so a call that it was part of could never be known again.
"""

from collections.abc import Container, Iterator, Mapping
from inspect import BoundArguments, Signature
from typing import Any, get_args

from nightlatch.guard.channel import Arguments
from nightlatch.guard.objects import PLAIN, given_to

_CONTEXTS = {
    ("agents", "RunContextWrapper"): "context",
    ("langgraph", "Runtime"): "context",
    ("langgraph", "ToolRuntime"): "context",
    ("pydantic_ai", "RunContext"): "deps",
}
"""By package and class, so that none is imported: the attribute that has what the program put in."""
_CONFIG = ("langchain_core", "RunnableConfig")
_INJECTED = {_CONFIG, ("langchain_core", "InjectedToolCallId"), ("langgraph", "InjectedStore")}
"""Annotations that LangChain fills with ordinary values."""
_THE_GRAPHS_OWN = ("__", "checkpoint_", "thread_id")


def contexts_in(bound: BoundArguments) -> dict[str, Mapping[str, object]]:
    """By parameter, the settings that the program put into each."""
    found: dict[str, Mapping[str, object]] = {}
    for name, value in bound.arguments.items():
        marks = _INJECTED.intersection(_marks(bound.signature.parameters[name].annotation))
        if _CONFIG in marks:
            given = (value or {}).get("configurable", {})
            found[name] = {key: it for key, it in given.items() if not key.startswith(_THE_GRAPHS_OWN)}
        elif marks:
            found[name] = {}
        elif attribute := next(filter(None, map(_CONTEXTS.get, map(_known_as, type(value).__mro__))), ""):
            found[name] = _settings(attribute, getattr(value, attribute))
    return found


def without(
    contexts: Container[str], tool: Signature, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Arguments:
    parameters = enumerate(tool.parameters.values())
    places = {place for place, it in parameters if it.name in contexts and it.kind is not it.KEYWORD_ONLY}
    return (
        tuple(value for place, value in enumerate(args) if place not in places),
        {name: value for name, value in kwargs.items() if name not in contexts},
    )


def _marks(annotation: object) -> Iterator[tuple[str, str]]:
    for part in (annotation, *get_args(annotation)):
        yield _known_as(part if isinstance(part, type) else type(part))


def _known_as(kind: type) -> tuple[str, str]:
    return str(kind.__module__).partition(".")[0], kind.__name__


def _settings(attribute: str, given: object) -> Mapping[str, object]:
    if type(given) in PLAIN:
        return {attribute: given}
    return given if isinstance(given, Mapping) else given_to(given)
