"""Signs a member of the team in, for the length of one command."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from nightlatch.cli.inside import FOR_AGENTS
from nightlatch.model.errors import Refusal
from nightlatch.model.people import TOKEN_VARIABLE, acting_as, signed_in

if TYPE_CHECKING:
    from nightlatch.guard.gate import Gate
    from nightlatch.ledger.ledger import Ledger

_NEEDING_NOBODY = ("collect", "connect", "demo", "disconnect", "doctor")


def sign_in(context: typer.Context) -> None:
    if not _secret() or context.invoked_subcommand in (*FOR_AGENTS, *_NEEDING_NOBODY):
        return
    from nightlatch.cli.workspace import open_chain
    from nightlatch.ledger.ledger import Ledger
    from nightlatch.model.places import find_workspace

    if name := _bearer(Ledger(open_chain(), str(find_workspace(Path.cwd()) or Path.cwd()))):
        context.with_resource(acting_as(name))


def require_owner(gate: "Gate", deed: str) -> None:
    from nightlatch.approvals.members import Members

    if remote := gate.remote:
        remote.require_owner(_secret(), deed)
        return
    with acting_as(signed_in() or _bearer(gate.ledger)):
        Members(gate.ledger).require_owner(deed)


def _secret() -> str:
    return os.environ.get(TOKEN_VARIABLE, "").strip()


def _bearer(ledger: "Ledger") -> str:
    from nightlatch.approvals.members import Members

    members = Members(ledger)
    if not (_secret() and members.all()):
        return ""  # any token is meant for some other ledger
    member = members.bearer_of(_secret())
    if member is None:
        raise Refusal(f"{TOKEN_VARIABLE} is not a token of this project, or has been revoked or has expired.")
    if member.is_agent:
        raise Refusal(f"{TOKEN_VARIABLE} is an agent's token, which can only ask.")
    return member.name
