"""What an agent can say to its task: `ask`, `suggest`, `scope`, `decide` and `give-up`."""

from typing import Annotated

import typer

from nightlatch.cli.terminal import say
from nightlatch.model.errors import NightlatchError


def ask(
    question: Annotated[str, typer.Argument(help="What you must not guess at.")] = "",
    none: Annotated[bool, typer.Option("--none", help="Record that you have no such question.")] = False,
) -> None:
    """Put a question to a person. The task waits for the answer."""
    if bool(question) == none:
        raise NightlatchError("Give either a question or --none.")
    _send("no-question" if none else "ask", text=question or "none")


def suggest(text: Annotated[str, typer.Argument(help="What is worth a look.")]) -> None:
    """Leave a suggestion for the morning. It blocks nothing."""
    _send("suggest", text=text)


def scope(text: Annotated[str, typer.Argument(help="The work that you found.")]) -> None:
    """Raise work that the goal does not cover. The gate stays shut until a person resolves it."""
    _send("scope", text=text)


def decide(
    choice: Annotated[str, typer.Argument(help="What was chosen.")],
    why: Annotated[str, typer.Option(help="The reason.")],
    rejected: Annotated[
        list[str] | None, typer.Option(help="An option turned down. Repeat for each.")
    ] = None,
    by: Annotated[str, typer.Option(help="Who decided.")] = "agent",
) -> None:
    """Record a decision."""
    lines = "\n".join(" ".join(option.split()) for option in rejected or ())
    _send("decide", text=choice, why=why, rejected=lines, by=by)


def give_up(reason: Annotated[str, typer.Argument(help="Why the goal cannot be met.")]) -> None:
    """Say that the goal cannot be met honestly. The task pauses for a person."""
    _send("give-up", text=reason)


def _send(kind: str, **texts: str) -> None:
    from nightlatch.guard.run_socket import send_message

    say(send_message(kind, **texts))
