"""How a language is described to the reader, and how a call into its libraries is handed over."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING

from nightlatch.effects.code.reading.values import Ref, Scope, Value, text_of

if TYPE_CHECKING:
    from nightlatch.effects.code.actions import Actions
    from nightlatch.effects.code.reading.reader import Reader


@dataclass(frozen=True, slots=True)
class Call:
    reader: "Reader"
    callee: Ref
    args: Sequence[Value]
    keywords: Mapping[str, Value]

    @property
    def actions(self) -> "Actions":
        return self.reader.actions

    @property
    def method(self) -> str:
        return self.callee.name.rpartition(".")[2]

    def value(self, position: int | None, *names: str) -> Value:
        """An argument by position, by keyword, or from an object of options. None if it is not given."""
        if position is not None and position < len(self.args):
            return self.args[position]
        holders = (self.keywords, *(argument.names for argument in self.args if isinstance(argument, Scope)))
        return next((holder[name] for holder in holders for name in names if name in holder), None)

    def text(self, position: int | None, *names: str, default: str = "") -> str:
        value = self.value(position, *names)
        return default if value is None else text_of(value)


Handler = Callable[[Call], Value]
"""Reports what the call does. None as its result means that nothing more is known of the value."""


@dataclass(frozen=True, eq=False)
class Language:
    name: str
    parse: Callable[[str, str], ast.Module | None]
    """From source text and its file's name. None if the interpreter would reject it."""
    calls: Mapping[str, Handler]
    """By a regular expression for the dotted name. The first that matches is used."""
    constants: Mapping[str, Callable[["Reader"], Value]] = field(default_factory=dict)
    load: Callable[["Reader", str], Value] = lambda reader, name: Ref(name)
    """What importing a module by this name gives."""


@lru_cache(maxsize=4096)
def handler_for(language: Language, name: str) -> Handler | None:
    return next((handler for pattern, handler in _compiled(language) if pattern.fullmatch(name)), None)


@lru_cache
def _compiled(language: Language) -> list[tuple[re.Pattern[str], Handler]]:
    return [(re.compile(pattern), handler) for pattern, handler in language.calls.items()]
