"""Splits a command's arguments into options and operands, the way getopt does."""

from collections.abc import Iterator, Sequence
from functools import cache


@cache
def _declared(spec: str) -> dict[str, str]:
    return {word.rstrip("=?"): word[-1] for word in spec.split()}


class Options:
    """`spec` names options without their dashes: "o=" takes a value, and "i?" may have one attached.

    Others need no naming, except a long one that should be recognised when abbreviated.
    With `in_order`, the first operand ends the options, as it does for a wrapper.
    """

    __slots__ = ("_given", "_known", "operands")

    def __init__(self, args: Sequence[str], spec: str = "", *, in_order: bool = False) -> None:
        self.operands: list[str] = []
        self._given: dict[str, list[str]] = {}
        self._known = _declared(spec)
        rest = iter(args)
        for argument in rest:
            if argument == "--":
                self.operands += rest
            elif argument.startswith("--"):
                self._long(argument[2:], rest)
            elif argument.startswith("-") and argument != "-":
                self._short(argument, rest)
            else:
                self.operands.append(argument)
                if in_order:
                    self.operands += rest

    def _long(self, argument: str, rest: Iterator[str]) -> None:
        name, equals, value = argument.partition("=")
        if name not in self._known:
            longer = [known for known in self._known if known.startswith(name)]
            name = longer[0] if len(longer) == 1 and (equals or self._known[longer[0]] != "=") else name
        if not equals and self._known.get(name) == "=":
            value = next(rest, "")
        self._given.setdefault(name, []).append(value)

    def _short(self, argument: str, rest: Iterator[str]) -> None:
        for index, letter in enumerate(argument[1:], 2):
            values, takes = self._given.setdefault(letter, []), self._known.get(letter)
            if takes in ("=", "?"):
                values.append(argument[index:] or (next(rest, "") if takes == "=" else ""))
                return
            values.append("")

    def has(self, *names: str) -> bool:
        return not self._given.keys().isdisjoint(names)

    def values(self, *names: str) -> list[str]:
        found: list[str] = []
        for name in names:
            found += self._given.get(name, ())
        return found

    def value(self, *names: str) -> str:
        return "".join(self.values(*names)[-1:])
