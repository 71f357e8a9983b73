"""The condition that keeps a suggested rule to calls like those that were approved.

Policies get committed, so it spells out only plain words, options and amounts, and no other value.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

_WORD = re.compile(r"[a-z]{1,16}(?:[-_:][a-z]{1,16}){0,3}")
_CHOICE = re.compile(r"[a-z]{1,16}\d{0,2}(?:[-_:](?:[a-z]{1,16}\d{0,2}|\d{1,2})){0,3}")
_OPTION = re.compile(rf"-[A-Za-z0-9]{{0,3}}|--?{_WORD.pattern}|--")
_FILE = re.compile(r"[\w./-]{1,60}\.[a-z]{1,4}")
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,40}")
_BEFORE_SECRET = re.compile(r"(?:^|[-_])(?:login|auth|pass|password|pw|pwd|secret|token|key|p)$")
_MAY_BE_SECRET = re.compile(
    r"auth(?!or)|code|cred|key|login|pass|phrase|pin(?!g)|psk|pw|salt|secret|seed|token", re.IGNORECASE
)
_NOT_AN_AMOUNT = re.compile(r"(?i:(?:^|[-_])(?:id|pin|otp|code|cvv|cvc|card|account|phone|ssn|number))$|Id$")
_LARGEST_AMOUNT = 1e9
"""A larger number may be a card's or an account's."""


@dataclass
class Shape:
    """Calls are alike if they have the same clauses, and amounts in the same places."""

    clauses: list[str] = field(default_factory=list)
    amounts: dict[str, float] = field(default_factory=dict)
    """By the CEL that reads each."""
    words: dict[str, str] = field(default_factory=dict)
    """Likewise, a tool's arguments that are plain words."""

    def add_amount(self, place: str, value: str | float) -> bool:
        """Returns whether it is one that a rule can spell out."""
        number = float(str(value))  # as text, an integer too large for a float is infinite
        self.amounts[f"double({place})" if isinstance(value, str) else place] = number
        return abs(number) < _LARGEST_AMOUNT


def condition(alike: Sequence[Shape]) -> str:
    clauses = list(alike[0].clauses)
    for place in sorted(alike[0].amounts):
        seen = [shape.amounts[place] for shape in alike]
        clauses += [f"{place} >= {_spell(min(0.0, *seen))}", f"{place} <= {_spell(max(seen))}"]
    for place in sorted({place for shape in alike for place in shape.words}):
        words = [shape.words[place] for shape in alike if place in shape.words]
        # A choice, such as `staging`, unlike a name with a number that is new each time.
        if len(set(words)) < len(words) or sum(bool(_WORD.fullmatch(it)) for it in words) == len(alike):
            clauses.append(f"{place} in {json.dumps(sorted(set(words)))}")
    return " && ".join(clauses)


def left_open(when: str) -> list[str]:
    """The arguments that a tool's condition admits with any value."""
    admitted = re.match(r"args\.all\(name, name in (\[.*?\])\)", when)
    names = json.loads(admitted[1]) if admitted else []
    return [name for name in names if not re.search(rf"args\.{name}[ )]", when)]


def command_shape(argv: Sequence[str]) -> Shape | None:
    """None if the command cannot be told from others without spelling out what may be a secret."""
    shape = Shape([f"size(effect.argv) == {len(argv)}"])
    for index, value in enumerate(argv[1:], 1):
        place, name = f"effect.argv[{index}]", argv[index - 1]
        option, is_joined, rest = value.partition("=")
        if is_joined and _OPTION.fullmatch(option):
            shape.clauses.append(f'{place}.startsWith("{option}=")')
            place, name, value = f'{place}.split("=")[1]', option, rest
        is_word, is_number = _WORD.fullmatch(value), _NUMBER.fullmatch(value)
        if (is_word or is_number) and _BEFORE_SECRET.search(name):
            return None
        if is_number and not _NOT_AN_AMOUNT.search(name):
            if not shape.add_amount(place, value):
                return None
        elif is_word or _OPTION.fullmatch(value) or (index == 1 and _FILE.fullmatch(value)):
            shape.clauses.append(f'{place} == "{value}"')
        elif value.startswith("-") or (index == 1 and value == argv[1]):
            return None
        elif value == argv[index]:  # another value may stand here, but no subcommand or option
            shape.clauses.append(f'!{place}.matches("^(-|[a-z:_-]+$)")')
    return shape


def tool_shape(args: Mapping[str, object]) -> Shape | None:
    """None if an amount or a switch lies where no plain condition reaches it."""
    if not all(map(_NAME.fullmatch, args)):
        return None
    shape = Shape([f"args.all(name, name in {json.dumps(sorted(args))})"])
    for name, value in sorted(args.items()):
        if value is None or isinstance(value, bool):
            shape.clauses.append(f"args.{name} == {json.dumps(value)}")
        elif isinstance(value, int | float) or (isinstance(value, str) and _NUMBER.fullmatch(value)):
            if not (_NOT_AN_AMOUNT.search(name) or shape.add_amount(f"args.{name}", value)):
                return None
        elif not _is_only_text(value):
            return None
        elif isinstance(value, str) and _CHOICE.fullmatch(value) and not _may_be_secret(name):
            shape.words[f"args.{name}"] = value
    return shape


def _may_be_secret(name: str) -> bool:
    return bool(_MAY_BE_SECRET.search(name) or _NOT_AN_AMOUNT.search(name))


def _is_only_text(value: object) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_only_text, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and not _NUMBER.fullmatch(value)


def _spell(number: float) -> str:
    return repr(number).removesuffix(".0")
