"""All that commands print goes through here, so that an agent's text stays text."""

import json
import sys
import unicodedata
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Annotated

import typer

from nightlatch.model.errors import Refusal

if TYPE_CHECKING:
    from rich.console import Console

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON alone.")]

Part = str | tuple[str, str]
"""Text, or text with a style."""

_INVISIBLE_LETTERS = "\u034f\u115f\u1160\u2800\u3164\uffa0"


def visible(text: str) -> str:
    """Spells out every character that a terminal would obey or hide, but for line ends and tabs."""
    return text if text.isascii() and text.isprintable() else "".join(map(_spelt, text))


def _spelt(character: str) -> str:
    hidden = unicodedata.category(character) in ("Cc", "Cf", "Cs", "Co", "Zl", "Zp")
    if (hidden and character not in "\n\t") or character in _INVISIBLE_LETTERS:
        return character.encode("unicode_escape").decode()
    return character


def one_line(text: str, width: int = 100) -> str:
    """For lists, where a line end in an agent's text could pass for a row of ours."""
    line = visible(text[: width + 1]).replace("\n", " ⏎ ").replace("\t", " ")
    return line if len(line) <= width else line[: width - 1] + "…"


@cache
def _console(*, stderr: bool) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, soft_wrap=True, highlight=False)


def say(*parts: Part, stderr: bool = False) -> None:
    from rich.text import Text

    safe = (visible(part) if isinstance(part, str) else (visible(part[0]), part[1]) for part in parts)
    _console(stderr=stderr).print(Text.assemble(*safe))


def quote(text: str, indent: str = "  ") -> None:
    """Somebody else's lines, behind a bar."""
    for line in text.split("\n"):
        say((f"{indent}│ ", "dim"), line)


def heading(text: str, style: str = "bold") -> None:
    say("\n", (text, style))


def hint(text: str) -> None:
    say((f"  {text}", "dim"))


def complain(text: str) -> None:
    say((text, "red"), stderr=True)


def print_json(value: object) -> None:
    print(json.dumps(value))


def has_person() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def confirm(question: str, yes: bool) -> None:
    """Returns only on a yes."""
    if yes:
        return
    if not has_person():
        raise Refusal("Nothing was done: there is no terminal to ask on. Add --yes to go ahead.")
    if not typer.confirm(question, default=False):
        raise Refusal("Nothing was done.")


def local_time(at: str | float) -> str:
    moment = datetime.fromisoformat(at) if isinstance(at, str) else datetime.fromtimestamp(at)
    return moment.astimezone().strftime("%a %d %b %H:%M")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
