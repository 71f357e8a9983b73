"""`connect` and `disconnect`: a workspace that asks a team's server, and has no way to its database."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from nightlatch.cli.terminal import has_person, say
from nightlatch.cli.workspace import open_gate
from nightlatch.model.errors import NightlatchError, NotFound, Refusal
from nightlatch.model.people import TOKEN_VARIABLE
from nightlatch.model.places import POLICY_FILE, find_workspace


def connect(
    server: Annotated[str, typer.Argument(metavar="URL", help="The team's server.")],
    insecure: Annotated[bool, typer.Option("--insecure", help="Allow plain http beyond loopback.")] = False,
) -> None:
    """Have a team's server decide this workspace's calls. Reads an agent's token from standard input."""
    from nightlatch.guard.gate import Gate
    from nightlatch.guard.team_client import TeamClient, server_address
    from nightlatch.ledger import connection

    wanted = connection.Connection(server_address(server, insecure=insecure), _token())
    gate = Gate(find_workspace(Path.cwd()) or Path.cwd())
    if gate.ledger.chain.url:
        raise NightlatchError(
            "NIGHTLATCH_DATABASE_URL is set. A machine has the database or a token, not both."
        )
    client = TeamClient(wanted)
    try:
        member = client.get("me")
    except NotFound:
        raise NightlatchError(
            f"Nightlatch does not answer at {wanted.server}. Give the address that `serve --url` has."
        ) from None
    policy = client.get("policy")["text"]
    if not member["is_agent"]:
        raise Refusal("That token is a person's, and could approve. Make one with `team add NAME --agent`.")
    with gate.ledger.transaction():
        connection.connect(gate.ledger, wanted)
        gate.policies.follow(policy, wanted.server)
    if not gate.policies.file.exists():
        gate.policies.file.write_text(policy, encoding="utf-8")
        say(f"Wrote the team's policy to {POLICY_FILE}.")
    say(f"Connected to {wanted.server} as {member['name']}. `nightlatch init` installs the hooks.")


def disconnect() -> None:
    """Forget the token, and decide calls on this machine again."""
    from nightlatch.ledger import connection

    was_connected = connection.disconnect(open_gate().ledger)
    say(
        "Disconnected. The team's last policy stays in force here."
        if was_connected
        else "It was not connected."
    )


def _token() -> str:
    """Never an argument, which other users and the shell's history would see."""
    if has_person():
        token = os.environ.get(TOKEN_VARIABLE) or typer.prompt("The agent's token", hide_input=True)
    else:
        token = sys.stdin.buffer.readline(1000).decode("utf-8-sig", "replace").strip() or os.environ.get(
            TOKEN_VARIABLE, ""
        )
    if not re.fullmatch(r"nlt_\w+", token := token.strip(), re.ASCII):
        raise NightlatchError(f"Give an agent's token (nlt_…) on standard input, or in {TOKEN_VARIABLE}.")
    return token
