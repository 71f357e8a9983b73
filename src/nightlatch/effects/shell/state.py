"""What a shell remembers between commands. After a branch there are several such states at once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.shell.syntax import Function
from nightlatch.effects.text import NUMBER, taint_of

Value = str | tuple[str, ...]
"""A tuple is an array. The arguments are the array named "@"."""

_MAX_STATES = 4


@dataclass(slots=True)
class State:
    """Never changed in place."""

    cwd: str
    env: Mapping[str, str]
    """What the shell was started with."""
    variables: Mapping[str, Value] = field(default_factory=dict)
    exported: frozenset[str] = frozenset()
    functions: Mapping[str, Function] = field(default_factory=dict)
    options: frozenset[str] = frozenset()
    folders: tuple[str, ...] = ()
    """The stack of pushd."""

    def get(self, name: str) -> Value | None:
        if name in self.variables:
            return self.variables[name]
        return self.cwd if name == "PWD" else self.env.get(name)

    def text(self, name: str) -> str:
        value = self.get(name)
        return UNKNOWN if value is None else value if isinstance(value, str) else "".join(value[:1])

    def array(self, name: str) -> tuple[str, ...]:
        value = self.get(name)
        return value if isinstance(value, tuple) else (self.text(name),)

    def assign(self, values: Mapping[str, Value]) -> "State":
        exported = self.exported
        if inherited := [name for name in values if name in self.env or "allexport" in self.options]:
            exported = exported.union(inherited)
        return replace(self, variables={**self.variables, **values}, exported=exported)

    def environment(self) -> Mapping[str, str]:
        """What the programs that it starts are given."""
        if not self.exported:
            return self.env
        return {**self.env, **{name: self.text(name) for name in self.exported}}


States = tuple[State, ...]


class Flow(NamedTuple):
    """The states that a command may leave behind when it succeeds, and when it fails."""

    ok: States
    failed: States

    @property
    def either(self) -> States:
        return union(self.ok, self.failed)


def union(first: States, second: States) -> States:
    if first is second or not second:
        return first
    states = first + tuple(state for state in second if state not in first)
    return states if len(states) <= _MAX_STATES else (blur(states),)


def blur(states: States) -> State:
    """One state that covers them all: whatever they disagree on is unknown."""
    first = states[0]
    names = {name for state in states for name in state.variables}
    return State(
        first.cwd if all(state.cwd == first.cwd for state in states) else UNKNOWN,
        first.env,
        {name: _common(state.get(name) for state in states) for name in names},
        frozenset().union(*(state.exported for state in states)),
        {
            name: it
            for name, it in first.functions.items()
            if all(s.functions.get(name) is it for s in states)
        },
        first.options.intersection(*(state.options for state in states)),
        first.folders if all(state.folders == first.folders for state in states) else (),
    )


def _common(values: Iterable[Value | None]) -> Value:
    distinct = set(values)
    if len(distinct) == 1:
        return distinct.pop() or ""
    texts = [value if isinstance(value, str) else UNKNOWN for value in distinct]
    if all(text == NUMBER or text.isdigit() for text in texts):
        return NUMBER
    return taint_of("".join(texts)) or UNKNOWN
