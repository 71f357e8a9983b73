"""The command line that Perl has and Ruby took over, where `-pi -e CODE FILES` edits files in place."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from nightlatch.effects.code.launch import Launch


@dataclass(slots=True)
class _Switches:
    letters: set[str] = field(default_factory=set)
    code: list[str] = field(default_factory=list)
    operands: Sequence[str] = ()


def run(launch: Launch, *, inline: str, valued: str, attached: str) -> None:
    """The letters give code, take a value that may be the next word, or take only the rest of their own."""
    given = _parse(launch.command.args, inline, valued, attached)
    if given.letters & set("vVh") and not given.code and not given.operands:
        launch.inert("prints the version or help")
        return
    if "c" in given.letters and launch.language.name == "Ruby":  # Perl runs BEGIN blocks even so
        launch.inert("checks syntax")
        return
    inputs = given.operands if given.code else given.operands[1:]
    if given.code:
        launch.inline("\n".join(given.code), given.operands)
    else:
        launch.operands(given.operands)
    for path in inputs if given.letters & set("npai") else ():
        (launch.inspector.write if "i" in given.letters else launch.inspector.read)(path)


def _parse(args: Sequence[str], inline: str, valued: str, attached: str) -> _Switches:
    given, position = _Switches(), 0
    while position < len(args) and args[position].startswith("-") and args[position] != "-":
        word, position = args[position], position + 1
        if word == "--":
            break
        for index, letter in enumerate("h" if word in ("--version", "--help") else word[1:], start=2):
            given.letters.add(letter)
            if letter in inline + valued:
                value = word[index:] or "".join(args[position : position + 1])
                position += not word[index:]
                given.code += [value] * (letter in inline)
            if letter in inline + valued + attached + "-":
                break
    given.operands = args[position:]
    return given
