"""Follows argparse, so that a script's targets are the ones on its command line."""

from dataclasses import dataclass, field

from nightlatch.effects.code.reading.library import Call
from nightlatch.effects.code.reading.values import (
    ANYTHING,
    GIVEN,
    Items,
    PathText,
    Ref,
    Scope,
    Value,
    text_of,
)
from nightlatch.effects.inspection import UNKNOWN

_MAX_PAIRINGS = 10_000
_DECLARED = "argparse declarations"


@dataclass(slots=True)
class _Words:
    operands: list[str] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)


def _declared(call: Call) -> Items:
    declared = call.reader.notes.setdefault(_DECLARED, Items([]))
    return declared if isinstance(declared, Items) else Items([])


def add_argument(call: Call) -> None:
    is_plain = "add_parser" not in call.callee.name
    _declared(call).values.append(
        Scope({**call.keywords, "flags": Items(list(call.args)), "plain": is_plain})
    )


def parse_args(call: Call) -> Value:
    declarations = [scope.names for scope in _declared(call).values if isinstance(scope, Scope)]
    if call.args or UNKNOWN in call.reader.arguments:
        return ANYTHING
    if len(declarations) * len(call.reader.arguments) > _MAX_PAIRINGS or call.reader.is_tired:
        return ANYTHING
    switches = {flag for it in declarations if "action" in it for flag in _flags(it)}
    words, result = _split(list(call.reader.arguments), switches), Scope()
    for declaration in declarations:
        flags = _flags(declaration)
        name = next((flag for flag in flags if flag.startswith("--")), flags[0] if flags else "")
        name = text_of(declaration.get("dest", name.lstrip("-").replace("-", "_")))
        result.names[name] = _value(declaration, flags, words)
    return result


def _flags(declaration: dict[str, Value]) -> list[str]:
    flags = declaration["flags"]
    return [text_of(flag) for flag in flags.values] if isinstance(flags, Items) else []


def _split(waiting: list[str], switches: set[str]) -> _Words:
    words, remaining = _Words(), iter(waiting)
    for word in remaining:
        name, equals, value = word.partition("=")
        if not word.startswith("-"):
            words.operands.append(word)
        elif name in switches:
            words.options[name] = ""
        else:
            words.options[name] = value if equals else next(remaining, "")
    return words


def _value(declaration: dict[str, Value], flags: list[str], words: _Words) -> Value:
    if declaration.get("action") == "store_true" and words.options.keys() & flags:
        return GIVEN
    is_operand = bool(flags) and not flags[0].startswith("-")
    is_many = declaration.get("nargs", "?") != "?"
    if "action" in declaration or (is_operand and not declaration["plain"]) or (is_many and not is_operand):
        return ANYTHING
    kind = declaration.get("type")
    convert = PathText if isinstance(kind, Ref) and kind.name.endswith("Path") else str
    if is_many:
        return Items([convert(word) for word in words.operands])
    # argparse takes any unambiguous start of a long option.
    given = [value for name, value in words.options.items() if any(flag.startswith(name) for flag in flags)]
    if is_operand and words.operands:
        given = [words.operands.pop(0)]
    value = given[-1] if given else declaration.get("default")
    return convert(value) if isinstance(value, str) and (given or convert is PathText) else value
