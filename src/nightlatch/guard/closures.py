"""What a closure or a `partial` holds, and which of that its makers were given."""

import inspect
import linecache
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial, reduce
from numbers import Number
from types import CodeType, FunctionType


def parameters_around(function: FunctionType) -> set[str]:
    """Of the functions that enclose it. One that gathers keywords also comes as `**name`."""
    if not function.__closure__:
        return set()
    code = function.__code__
    return {*_makers_parameters(function), *_parameters_in_source(code.co_filename, code.co_qualname)}


def variables_of(function: FunctionType) -> Iterator[tuple[str, object]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable may have no value yet
            yield name, cell.cell_contents


def fixed_by(function: partial[object]) -> dict[str, object]:
    """A number here is an argument, such as an amount, and no counter."""
    with suppress(TypeError, ValueError):  # some built-in functions have no signature
        fixed = inspect.signature(function.func).bind_partial(*function.args).arguments
        return {name: str(it) if issubclass(type(it), Number) else it for name, it in fixed.items()}
    return {}


def _makers_parameters(function: FunctionType) -> Iterator[str]:
    """Found by name, which works without the source, but not past most decorators."""
    place = function.__code__.co_qualname
    top, *inner = place.partition(".<locals>")[0].split(".")
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        maker = reduce(getattr, inner, function.__globals__[top])
        yield from inspect.signature(maker).parameters
        yield from _enclosing_parameters(inspect.unwrap(maker).__code__, place)


@lru_cache(maxsize=1024)
def _parameters_in_source(file: str, place: str) -> frozenset[str]:
    with suppress(SyntaxError, ValueError):  # the file may have been edited since
        module = compile("".join(linecache.getlines(file)), file, "exec", dont_inherit=True)
        return frozenset(_enclosing_parameters(module, place))
    return frozenset()


def _enclosing_parameters(outer: CodeType, place: str) -> Iterator[str]:
    """Of the functions inside `outer` that enclose the one with that qualified name."""
    for code in outer.co_consts:
        if isinstance(code, CodeType) and place.startswith(f"{code.co_qualname}."):
            named, rest, keywords = inspect.getargs(code)
            yield from filter(None, (*named, rest, keywords, keywords and f"**{keywords}"))
            yield from _enclosing_parameters(code, place)
