"""All that commands print goes through here, so that an agent's text stays text."""

import json
import sys
from functools import cache
from typing import TYPE_CHECKING, Annotated

import typer

from nightlatch.model.errors import Refusal
from nightlatch.model.text import counted as counted
from nightlatch.model.text import local_time as local_time
from nightlatch.model.text import one_line as one_line
from nightlatch.model.text import visible as visible

if TYPE_CHECKING:
    from rich.console import Console

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON alone.")]

Part = str | tuple[str, str]
"""Text, or text with a style."""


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


def confirm(question: str, yes: bool, otherwise: str = "Nothing was done") -> None:
    """Returns only on a yes."""
    if yes:
        return
    if not has_person():
        raise Refusal(f"{otherwise}: there is no terminal to ask on. Add --yes to go ahead.")
    if not typer.confirm(question, default=False):
        raise Refusal(f"{otherwise}.")
