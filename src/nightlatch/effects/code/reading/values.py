"""What an expression is known to hold. Text may hold UNKNOWN, and wildcards for the files in a loop."""

import ast
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

from nightlatch.effects.data.targets import Target
from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.text import SECRET

PLACEHOLDER = "__unknown__"
"""Takes the place of UNKNOWN in source text, which no parser would accept."""
STAR, ONE, SET = "\ue000", "\ue001", "\ue002"
"""The wildcards *, ? and [, kept apart from the same characters in a file's name."""
TO_WILDCARDS = str.maketrans("*?[", STAR + ONE + SET)
FROM_WILDCARDS = str.maketrans(STAR + ONE + SET, "*?[")

MAX_CHOICES = 16
MAX_ITEMS = 1000
_MAX_BUILT_TEXT = 20_000
_MAX_NAME = 200
_NAMESPACES = frozenset({"sys.modules", "builtins", "__builtins__", "globalThis", "global"})
_MAX_ANCESTORS = 200


class PathText(str):
    """A path object, whose methods are not those of a string."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Ref:
    """Something from outside the code, named by how it was reached: "requests.Session.post"."""

    name: str
    subject: str = UNKNOWN
    """The file or address that it was opened with."""
    database: Target | None = None
    is_secret: bool = False
    """It comes from a file of keys or passwords."""

    def member(self, name: str) -> "Ref":
        if name == "__dict__":
            return self
        if self.name in _NAMESPACES:
            return Ref(name)
        return Ref(f"{self.name[:_MAX_NAME]}.{name}", self.subject, self.database, self.is_secret)


@dataclass(eq=False, slots=True)
class Items:
    values: list["Value"]
    is_whole: bool = False
    """There are no further items. Otherwise one item may stand for many."""


@dataclass(eq=False, slots=True)
class Scope:
    """Names with values: a function's variables, a module, a class, an object or a mapping."""

    names: dict[str, "Value"] = field(default_factory=dict)
    parent: "Scope | None" = None
    is_class: bool = False
    shared: set[str] = field(default_factory=set)
    """Names that are assigned in an enclosing scope."""
    otherwise: Ref = Ref("?")
    """What holds the members that are not listed."""

    def owner(self, name: str) -> "Scope | None":
        scope: Scope | None = self
        for _ in range(_MAX_ANCESTORS):
            if scope is None or name in scope.names:
                return scope
            scope = scope.parent
        return None


@dataclass(frozen=True, slots=True)
class Function:
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    scope: Scope
    imports_away: int
    receiver: Scope | None = None


@dataclass(frozen=True, slots=True)
class Choice:
    """One of several values, depending on the branch taken."""

    options: tuple["Value", ...]


Value: TypeAlias = str | int | Ref | Items | Scope | Function | Choice | None
ANYTHING = Ref("?")
UNSET = Ref("environment")
GIVEN = Ref("given")
"""A flag that is on the command line, which unlike a variable cannot change along the way."""


def is_unset(value: Value) -> bool:
    return value is None or (isinstance(value, Ref) and value.name.startswith(UNSET.name))


def options(value: Value) -> tuple[Value, ...]:
    return value.options if isinstance(value, Choice) else (value,)


def either(values: Iterable[Value]) -> Value:
    distinct = tuple(dict.fromkeys(option for value in values for option in options(value)))
    if len(distinct) > MAX_CHOICES:
        return Choice((*distinct[: MAX_CHOICES - 1], ANYTHING))
    return Choice(distinct) if len(distinct) > 1 else next(iter(distinct), None)


def elements(value: Value) -> list[Value]:
    """What a loop over the value would visit."""
    found: list[Value] = []
    for option in options(value):
        if isinstance(option, Items):
            found += option.values
        elif isinstance(option, Scope) and option.names:
            found += option.names
        else:
            found.append(option if isinstance(option, Ref) else ANYTHING)
    return found


def flattened(values: Iterable[Value]) -> list[Value]:
    return [item for value in values for item in (value.values if isinstance(value, Items) else [value])]


def text_of(value: Value) -> str:
    if isinstance(value, str | int):
        return str(value)
    return SECRET if isinstance(value, Ref) and value.is_secret else UNKNOWN


def joined(parts: Iterable[Value], separator: str = "") -> Value:
    """Every text that the parts can make. Its size is capped, since text can double at each step."""
    texts: list[list[str]] = [[]]
    for part in parts:
        choices = [text_of(option) for option in options(part) if option is not None] or [UNKNOWN]
        if len(choices) * len(texts) > MAX_CHOICES:
            choices = [UNKNOWN]
        if len(choices) > 1:
            texts = [[*text, choice] for text in texts for choice in choices]
        else:
            for text in texts:
                text.append(choices[0])
    return either(capped(separator.join(text)) for text in texts)


def capped(text: str) -> str:
    return text if len(text) <= _MAX_BUILT_TEXT else text[:_MAX_BUILT_TEXT] + UNKNOWN


def join_path(*parts: Value) -> PathText:
    return PathText(capped(os.path.join("", *map(text_of, parts))))


def has_wildcard(text: str) -> bool:
    return STAR in text or ONE in text or SET in text
