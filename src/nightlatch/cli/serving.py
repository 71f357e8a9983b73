"""`serve`: the review page."""

from contextlib import suppress
from typing import Annotated

import typer

from nightlatch.cli.terminal import say
from nightlatch.cli.workspace import open_gate

DEFAULT_PORT = 7411


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = DEFAULT_PORT,
) -> None:
    """Open the morning review in a browser. Prints the link that signs you in."""
    from nightlatch.server import serving
    from nightlatch.server.api.app import Limits

    with suppress(KeyboardInterrupt):
        serving.serve(open_gate(), port, Limits(), _announce)


def _announce(link: str) -> None:
    print(link, flush=True)
    say(("That link signs you in, so keep it from agents. Ctrl-C closes the page.", "dim"), stderr=True)
