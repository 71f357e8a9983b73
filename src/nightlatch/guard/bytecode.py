"""What a function's code reads and sets outside itself, found without its source and without running it."""

import dis
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from types import CodeType
from typing import NamedTuple

Trail = tuple[str, ...]
"""A global, and the attributes and keys that follow it, as in `app.config["DATABASE_URL"]`."""

SPREAD = "**"
"""Ends a trail whose value is spread into keywords."""

_STEPS = frozenset({"LOAD_ATTR", "LOAD_METHOD", "LOAD_CONST"})
_BETWEEN_STEPS = frozenset({"BINARY_OP", "BINARY_SUBSCR", "CALL", "EXTENDED_ARG", "PRECALL", "PUSH_NULL"})
_MOST_INSTRUCTIONS = 16


class Uses(NamedTuple):
    trails: frozenset[Trail]
    sets: frozenset[str]
    """Of globals, of their attributes and of their keys."""
    names: frozenset[str]
    """Of all globals and attributes."""
    texts: frozenset[str]
    imports: frozenset[str]


@lru_cache(maxsize=4096)
def uses_of(code: CodeType) -> Uses:
    steps = list(dis.get_instructions(code))
    trails, sets = set(), {it.argval for it in steps if it.opname == "STORE_GLOBAL"}
    for trail, end in _trails(steps):
        if end and end.opname == "STORE_ATTR":
            sets.add(end.argval)
        elif end and end.opname == "STORE_SUBSCR":
            sets.add(trail[-1])
        sets.update(key for method, key in pairwise(trail) if method == "setdefault")
        trails.add((*trail, SPREAD) if end and end.opname in ("DICT_MERGE", "DICT_UPDATE") else trail)
    texts = (it for it in code.co_consts if isinstance(it, str) and it.isidentifier())
    imports = (it.argval for it in steps if it.opname == "IMPORT_NAME")
    own = Uses(*map(frozenset, (trails, sets, code.co_names, texts, imports)))
    inner = (uses_of(it) for it in code.co_consts if isinstance(it, CodeType))
    return Uses(*(frozenset().union(*parts) for parts in zip(own, *inner, strict=True)))


def _trails(steps: Sequence[dis.Instruction]) -> Iterator[tuple[Trail, dis.Instruction | None]]:
    """Each with the instruction that ends it."""
    for start, first in enumerate(steps):
        if first.opname != "LOAD_GLOBAL":
            continue
        trail, end = [first.argval], None
        for end in steps[start + 1 : start + _MOST_INSTRUCTIONS]:
            if end.opname in _STEPS and isinstance(end.argval, str):
                trail.append(end.argval)
            elif end.opname not in _BETWEEN_STEPS:
                break
        yield tuple(trail), end
