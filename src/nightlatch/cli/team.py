"""`team`: people, agents, roles and tokens."""

import os
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated

import typer

from nightlatch.cli.terminal import Json, Yes, confirm, hint, local_time, print_json, say
from nightlatch.cli.workspace import open_gate
from nightlatch.model.errors import NightlatchError
from nightlatch.model.events import timestamp

if TYPE_CHECKING:
    from nightlatch.approvals.members import Members
    from nightlatch.guard.gate import Gate

app = typer.Typer(no_args_is_help=True, help="People and agents, their roles, and their tokens.")

Name = Annotated[str, typer.Argument(help="Up to 40 of a-z, 0-9, - and _.")]
Roles = Annotated[list[str] | None, typer.Option("--role", help="`owner`, or any that your rules name.")]
Email = Annotated[str | None, typer.Option(help="The address by which the person signs in through OIDC.")]
Lifetime = Annotated[str, typer.Option("--expires", metavar="TIME", help="How long it lasts, such as 90d.")]


@app.command()
def add(
    name: Name,
    roles: Roles = None,
    email: Email = None,
    agent: Annotated[bool, typer.Option("--agent", help="It can ask, and never approve.")] = False,
    works_for: Annotated[str, typer.Option("--for", help="The person whom an agent asks for.")] = "",
    lifetime: Lifetime = "",
) -> None:
    """Add a person or an agent, and print their first token."""
    from nightlatch.approvals.members import Member

    member = Member(name, agent, tuple(sorted(set(roles or ()))), email or "", works_for)
    _hand_over(_members().enrol(member, _seconds(lifetime)))


@app.command("set")
def change(
    name: Name,
    roles: Roles = None,
    no_roles: Annotated[bool, typer.Option("--no-roles", help="Take every role away.")] = False,
    email: Email = None,
) -> None:
    """Replace a person's roles or email address."""
    if bool(roles) + no_roles != 1 and (roles or email is None):
        raise NightlatchError("Give --role or --no-roles, --email, or both.")
    members = _members()
    member = members.get(name)
    if roles or no_roles:
        member = replace(member, roles=tuple(sorted(set(roles or ()))))
    members.put(member if email is None else replace(member, email=email))
    say(f"{name} now has {', '.join(member.roles) or 'no role'}.")
    _reopen_approvals(open_gate())


@app.command()
def remove(name: Name) -> None:
    """Remove a member, and revoke their tokens."""
    from nightlatch.fleet.schedules import requesters

    members = _members()
    members.remove(name)
    say(f"Removed {name}. Their tokens and sessions no longer work.")
    if agents := [member.name for member in members.all().values() if member.works_for == name]:
        say((f"Their agents can still ask, until you remove them too: {', '.join(agents)}.", "yellow"))
    gate = open_gate()
    _reopen_approvals(gate)
    if theirs := [schedule for schedule, member in requesters(gate.ledger).items() if member == name]:
        say((f"Their schedules still run, until `schedule remove`: {', '.join(theirs)}.", "yellow"))


@app.command()
def token(name: Name, lifetime: Lifetime = "") -> None:
    """Print another token for a member."""
    _hand_over(_members().issue(name, _seconds(lifetime)))


@app.command()
def revoke(token_id: Annotated[str, typer.Argument(metavar="ID", help="As `team list` shows it.")]) -> None:
    """Revoke one token, on every server at once."""
    members = _members()
    whole = members.token(token_id)
    members.revoke(whole.id if whole else token_id)
    say("Revoked.")


@app.command()
def recover(name: Name, yes: Yes = False) -> None:
    """Make a person an owner when every owner's token is lost. The morning report says so for a week."""
    confirm(f"Make {name} an owner, on the record?", yes)
    _hand_over(_members().recover(name))


@app.command("list")
def list_members(as_json: Json = False) -> None:
    """List the members and their tokens."""
    from nightlatch.ledger.stores import URL_VARIABLE

    members = _members()
    tokens = members.tokens().values()
    if as_json:
        own = {name: [asdict(token) for token in tokens if token.member == name] for name in members.all()}
        print_json([asdict(member) | {"tokens": own[name]} for name, member in members.all().items()])
        return
    if not members.all():
        say("There are no members. The first is an owner: nightlatch team add NAME --role owner")
        if not os.environ.get(URL_VARIABLE, "").strip():
            hint(f"This is the machine's own ledger. For a team's, set {URL_VARIABLE}.")
    for member in members.all().values():
        kind = "agent" if member.is_agent else "person"
        about = (kind, *member.roles, member.email, member.works_for and f"for {member.works_for}")
        say((member.name, "bold"), f"  {', '.join(filter(None, about))}")
        for token in (token for token in tokens if token.member == member.name):
            until = f", until {local_time(timestamp(token.expires))}" if token.expires else ""
            hint(f"  token {token.id}, issued {local_time(timestamp(token.issued))}{until}")


def _members() -> "Members":
    from nightlatch.approvals.members import Members
    from nightlatch.ledger.connection import connection_of
    from nightlatch.ledger.stores import URL_VARIABLE

    ledger = open_gate().ledger
    if connection := connection_of(ledger):  # members of this machine's own ledger would be of no team
        raise NightlatchError(
            f"This workspace's team is at {connection.server}. "
            f"`team` works on a machine that has {URL_VARIABLE}."
        )
    return Members(ledger)


def _reopen_approvals(gate: "Gate") -> None:
    from nightlatch.guard.reopening import reopen_lapsed

    if ids := ", ".join(request.id for request in reopen_lapsed(gate)):
        say((f"These unused approvals have lost an approver, and are back in the queue: {ids}", "yellow"))


def _seconds(lifetime: str) -> float | None:
    from nightlatch.policy.values import seconds

    try:
        return seconds(lifetime) if lifetime else None
    except ValueError as error:
        raise NightlatchError(f"--expires: {error}") from None


def _hand_over(secret: str) -> None:
    print(secret)
    say(("This token is shown once. Only its digest is kept.", "dim"), stderr=True)
