"""Patterns of arguments, such as `compose down -v|--volumes` or `export --out=<write>`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import translate
from functools import cache
from typing import NamedTuple

from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.programs.arguments import Arguments

PATH_ROLES = frozenset({"read", "write", "delete", "upload", "rewrite", "output"})
TRANSFER_ROLES = frozenset({"copy", "mirror", "move"})
COMMAND_ROLES = frozenset({"command", "package", "module", "script"})
_ROLES = {"action": frozenset[str](), "files": PATH_ROLES | TRANSFER_ROLES, "wraps": COMMAND_ROLES | {"host"}}
_OFF = frozenset({"false", "none", "no", "off", "0"})
_PLACEHOLDER = re.compile(r"<(\w+)>(\.\.\.)?")


class Word(NamedTuple):
    """Alternatives for one operand or value. Most are plain, which a set looks up fastest."""

    plain: frozenset[str]
    globs: re.Pattern[str] | None

    def accepts(self, text: str) -> bool:
        return text in self.plain or (self.globs is not None and self.globs.match(text) is not None)


class Operand(NamedTuple):
    word: Word | None = None
    """None accepts anything."""
    role: str = ""
    repeats: bool = False


class Option(NamedTuple):
    names: tuple[str, ...]
    value: Word | None
    role: str
    absent: bool

    def holds(self, arguments: Arguments) -> bool:
        if self.role:
            return bool(arguments.values(*self.names))
        found = False
        for name, value in arguments.options:
            if name in self.names:
                found = self._accepts(value)
            elif name.startswith("--no-") and "--" + name[5:] in self.names:
                found = False
        return found != self.absent

    def _accepts(self, value: str | None) -> bool:
        if self.value is not None:
            return value is not None and self.value.accepts(value)
        return value is None or value.lower() not in _OFF


@dataclass(frozen=True, slots=True)
class Pattern:
    operands: tuple[Operand, ...]
    options: tuple[Option, ...]
    gap: int | None
    """Which of `operands` the `**` stands before."""
    closed: bool

    def match(self, operands: Sequence[str], arguments: Arguments, *, guess: bool = False) -> int | None:
        """How many operands the pattern used, or None. With `guess`, an unknown operand fits any word."""
        spare = len(operands) - len(self.operands)
        if spare < 0:
            return None
        gap = len(self.operands) if self.gap is None else self.gap
        for skipped in range(1 if self.gap is None else spare + 1):
            if self.closed and skipped != spare:
                continue
            for index, wanted in enumerate(self.operands):
                text = operands[index if index < gap else index + skipped]
                if wanted.word and not wanted.word.accepts(text) and not (guess and UNKNOWN in text):
                    break
            else:
                fits = all(option.holds(arguments) for option in self.options)
                return len(self.operands) + skipped if fits else None
        return None

    def captures(self, arguments: Arguments) -> list[tuple[str, list[str]]]:
        """Each placeholder's role and words, for arguments that match."""
        found = [(option.role, arguments.values(*option.names)) for option in self.options if option.role]
        for index, operand in enumerate(self.operands):
            if operand.role:
                takes_rest = operand.repeats or operand.role in TRANSFER_ROLES or operand.role == "output"
                found.append((operand.role, arguments.operands[index : None if takes_rest else index + 1]))
        return found

    def check_use(self, key: str) -> None:
        roles = {part.role for part in self.operands} | {part.role for part in self.options}
        roles.discard("")
        allowed = ", ".join(f"<{role}>" for role in sorted(_ROLES[key])) or "no placeholder"
        if wrong := roles - _ROLES[key]:
            raise ValueError(f"<{min(wrong)}> cannot stand here; this key takes {allowed}")
        if key != "action" and not roles - {"host"}:
            raise ValueError(f"the pattern needs a placeholder: {allowed}")
        if self.gap is not None and any(operand.role for operand in self.operands):
            raise ValueError("`**` cannot be combined with a placeholder for an operand")


@cache
def compile_pattern(text: str) -> Pattern:
    parts = text.split()
    if not parts:
        raise ValueError("a pattern cannot be empty; `otherwise` covers any arguments")
    if parts.count("**") > 1:
        raise ValueError("a pattern can hold `**` only once")
    operands: list[Operand] = []
    options: list[Option] = []
    gap = None
    for part in parts:
        if part == "**":
            gap = len(operands)
        elif part.startswith(("-", "!-")):
            options.append(_option(part))
        elif placeholder := _PLACEHOLDER.fullmatch(part):
            operands.append(Operand(role=placeholder[1], repeats=bool(placeholder[2])))
        elif part != "$":
            operands.append(Operand(None if part == "*" else _word(part)))
    return Pattern(tuple(operands), tuple(options), gap, closed="$" in parts)


def _option(part: str) -> Option:
    names, _, value = part.removeprefix("!").partition("=")
    placeholder = _PLACEHOLDER.fullmatch(value)
    return Option(
        names=tuple(names.split("|")),
        value=_word(value) if value and not placeholder else None,
        role=placeholder[1] if placeholder else "",
        absent=part.startswith("!"),
    )


def _word(part: str) -> Word:
    choices = part.split("|")
    globs = [translate(choice) for choice in choices if "*" in choice]
    plain = frozenset(choice for choice in choices if "*" not in choice)
    return Word(plain, re.compile("|".join(globs)) if globs else None)
