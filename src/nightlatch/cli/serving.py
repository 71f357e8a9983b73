"""`serve`: the review page and the API, for one person or for a team."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nightlatch.cli.terminal import say
from nightlatch.cli.workspace import open_gate
from nightlatch.model.errors import NightlatchError
from nightlatch.model.people import TOKEN_VARIABLE, signed_in

if TYPE_CHECKING:
    from nightlatch.server.api.app import Limits
    from nightlatch.server.page.team.entrance import TeamEntrance

DEFAULT_PORT = 7411

_SECRET_VARIABLE = "NIGHTLATCH_OIDC_CLIENT_SECRET"


def _for_teams(variable: str, text: str, **settings: Any) -> Any:
    return typer.Option(envvar=variable, help=text, rich_help_panel="For a team", **settings)


Port = Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")]
Url = Annotated[str, _for_teams("NIGHTLATCH_SERVE_URL", "The public address. Members sign in there.")]
Host = Annotated[str, _for_teams("NIGHTLATCH_SERVE_HOST", "Where to listen, if not on 127.0.0.1.")]
Issuer = Annotated[str, _for_teams("NIGHTLATCH_OIDC_ISSUER", "The identity provider's URL.")]
ClientId = Annotated[str, _for_teams("NIGHTLATCH_OIDC_CLIENT_ID", f"Its secret goes in {_SECRET_VARIABLE}.")]
Rate = Annotated[
    int | None, _for_teams("NIGHTLATCH_RATE_LIMIT", "API requests a minute, for a token.", min=1)
]
Body = Annotated[
    str, _for_teams("NIGHTLATCH_MAX_BODY", "The largest API request, as in 8MiB.", metavar="SIZE")
]


def serve(
    port: Port = DEFAULT_PORT,
    url: Url = "",
    host: Host = "",
    oidc_issuer: Issuer = "",
    oidc_client_id: ClientId = "",
    rate_limit: Rate = None,
    max_body: Body = "",
) -> None:
    """Open the morning review in a browser. Prints the link that signs you in."""
    from nightlatch.server.page.keys import LOOPBACK

    limits = _limits(rate_limit, max_body)
    if url:
        _serve_team(_team_entrance(url, oidc_issuer, oidc_client_id), host or LOOPBACK, port, limits)
    elif host not in ("", LOOPBACK, "localhost"):
        raise NightlatchError(
            f"To listen on {host}, give the public address with --url. Members then sign in."
        )
    elif oidc_issuer or oidc_client_id:
        raise NightlatchError("OIDC needs the public address that the provider leads back to. Give --url.")
    else:
        _serve_one_person(port, limits)


def _serve_one_person(port: int, limits: "Limits") -> None:
    from nightlatch.server import serving
    from nightlatch.server.page.keys import LOOPBACK, Keys

    def announce() -> None:
        print(keys.link, flush=True)
        say(("That link signs you in, so keep it from agents. Ctrl-C closes the page.", "dim"), stderr=True)

    gate, token = open_gate(), os.environ.get(TOKEN_VARIABLE, "") if signed_in() else ""
    with serving.listen(LOOPBACK, port) as listener:
        keys = Keys(listener.getsockname()[1], signed_in(), token)
        serving.serve(gate, keys, limits, listener, announce)


def _serve_team(entrance: "TeamEntrance", host: str, port: int, limits: "Limits") -> None:
    from nightlatch.approvals.members import Members
    from nightlatch.ledger.stores import URL_VARIABLE
    from nightlatch.model.places import find_workspace
    from nightlatch.server import serving

    def announce() -> None:
        print(f"Serving {entrance.address.origin} on port {listener.getsockname()[1]} of {host}.", flush=True)
        if not gate.ledger.chain.url:
            say(
                (f"{URL_VARIABLE} is not set, so this serves the machine's own ledger.", "yellow"),
                stderr=True,
            )
        if not entrance.is_secure:
            say(("Without https, tokens and cookies travel in the clear.", "yellow"), stderr=True)
        if not Members(gate.ledger).all():
            say(("Nobody can sign in before `nightlatch team add NAME --role owner`.", "yellow"), stderr=True)

    os.environ.pop(TOKEN_VARIABLE, None)  # what a member starts here is not to act as someone else
    try:
        gate = open_gate()
    except NightlatchError as error:
        if os.environ.get(URL_VARIABLE, "").strip() or find_workspace(Path.cwd()):
            raise
        raise NightlatchError(f"A team's server needs its database. Set {URL_VARIABLE}.") from error
    with serving.listen(host, port) as listener:
        serving.serve(gate, entrance, limits, listener, announce)


def _team_entrance(url: str, issuer: str, client_id: str) -> "TeamEntrance":
    from nightlatch.server.page.team.address import Address
    from nightlatch.server.page.team.entrance import CALLBACK, TeamEntrance

    address, secret = Address.parse(url), os.environ.pop(_SECRET_VARIABLE, "")  # so that nothing inherits it
    if not (issuer or client_id):
        return TeamEntrance(address)
    if not (issuer and client_id):
        raise NightlatchError("OIDC needs both --oidc-issuer and --oidc-client-id.")
    from nightlatch.server.page.team.oidc import Client, Provider

    return TeamEntrance(address, Provider(Client(issuer, client_id, secret, address.origin + CALLBACK)))


def _limits(rate: int | None, body: str) -> "Limits":
    from pydantic import ByteSize, TypeAdapter

    from nightlatch.server.api.app import Limits

    limits = Limits(rate=rate) if rate else Limits()
    try:
        size = TypeAdapter(ByteSize).validate_python(body or limits.body_bytes)
    except (ValueError, OverflowError):
        size = ByteSize(0)
    if size < 1 or (body and not body.strip()[-1:].isalpha()):
        raise NightlatchError("--max-body has to be a size above zero, with its unit, such as 500KB or 8MiB.")
    return replace(limits, body_bytes=int(size))
