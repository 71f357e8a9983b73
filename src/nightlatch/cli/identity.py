"""Signs a member of the team in, for the length of one command."""

import os
from pathlib import Path

import typer

from nightlatch.cli.inside import FOR_AGENTS
from nightlatch.model.errors import Refusal
from nightlatch.model.people import TOKEN_VARIABLE, acting_as

_NEEDING_NOBODY = ("connect", "demo", "disconnect", "doctor")


def sign_in(context: typer.Context) -> None:
    secret, command = os.environ.get(TOKEN_VARIABLE, "").strip(), context.invoked_subcommand
    if not secret or command in (*FOR_AGENTS, *_NEEDING_NOBODY):
        return
    from nightlatch.approvals.members import Members
    from nightlatch.cli.workspace import open_chain
    from nightlatch.ledger.ledger import Ledger
    from nightlatch.model.places import find_workspace

    members = Members(Ledger(open_chain(), str(find_workspace(Path.cwd()) or Path.cwd())))
    if not members.all():
        return  # it is meant for some other ledger
    member = members.bearer_of(secret)
    if member is None:
        raise Refusal(f"{TOKEN_VARIABLE} is not a token of this project, or has been revoked or has expired.")
    if member.is_agent:
        raise Refusal(f"{TOKEN_VARIABLE} is an agent's token, which can only ask.")
    context.with_resource(acting_as(member.name))
