"""Splits a command's words into operands and options, as far as the program's entry allows."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Syntax:
    options: frozenset[str]
    """Those that take a value."""
    switches: frozenset[str] = frozenset()
    leading_options: frozenset[str] = frozenset()
    bundling: bool = True
    abbreviations: bool = False


@dataclass(slots=True)
class Arguments:
    operands: list[str] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    """Where each operand stands among the words."""
    options: list[tuple[str, str | None]] = field(default_factory=list)
    """In order, each with its value if it has one."""
    doubtful: set[int] = field(default_factory=set)
    """Positions of words that follow an undeclared option, and so may be its value."""

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.options)

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.options if name in names and value is not None]

    def last(self, *names: str) -> str:
        return next(reversed(self.values(*names)), "")


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def parse(args: Sequence[str], syntax: Syntax, *, max_operands: int = -1) -> Arguments:
    """With `max_operands`, stops at that operand: what follows belongs to another command."""
    parsed = Arguments()
    position, options_ended = 0, False
    while position < len(args) and len(parsed.operands) != max_operands:
        word = args[position]
        if options_ended or word == "-" or not word.startswith("-"):
            parsed.operands.append(word)
            parsed.positions.append(position)
        elif word == "--":
            options_ended = True
        else:
            position += _take_option(args, position, syntax, parsed)
        position += 1
    return parsed


def _take_option(args: Sequence[str], position: int, syntax: Syntax, parsed: Arguments) -> int:
    """Returns how many further words the option used."""

    def takes_value(name: str) -> bool:
        return name in syntax.options or (not parsed.operands and name in syntax.leading_options)

    word = args[position]
    name, equals, attached = word.partition("=")
    value = attached if equals else None
    if syntax.abbreviations and word[1] == "-" and name not in syntax.options and name not in syntax.switches:
        name = min((full for full in syntax.options if full.startswith(name)), default=name)
    if syntax.bundling and word[1] != "-" and name not in syntax.options and name not in syntax.switches:
        for index in range(1, len(word)):
            name = "-" + word[index]
            if word[index + 1 : index + 2] in ("", "=") or takes_value(name):
                rest = word[index + 1 :]
                value = rest.removeprefix("=") if rest else None
                break
            parsed.options.append((name, None))
    following = args[position + 1] if position + 1 < len(args) else None
    if value is None and following is not None and (takes_value(name) or following == "false"):
        parsed.options.append((name, following))
        return 1
    if value is None and name not in syntax.switches and not name.startswith("--no-"):
        parsed.doubtful.add(position + 1)
    parsed.options.append((name, value))
    return 0
