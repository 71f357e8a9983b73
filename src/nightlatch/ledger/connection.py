"""Whether a workspace asks a team's server for its verdicts. Its token lies sealed in the ledger."""

from dataclasses import dataclass, field

from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError
from nightlatch.model.people import person

_SUBJECT = "team:connection"


@dataclass(frozen=True)
class Connection:
    server: str
    token: str = field(repr=False)


def connection_of(ledger: Ledger) -> Connection | None:
    def look_up() -> Connection | None:
        latest = ledger.event(subject=_SUBJECT)
        if latest is None or latest.status != "on":
            return None
        if (token := ledger.fetch(latest.body["sealed"])) is None:
            raise NightlatchError("This workspace has lost its token. Run `nightlatch connect` again.")
        return Connection(latest.body["server"], token.decode())

    return None if ledger.chain.url else ledger.remember(_SUBJECT, look_up)


def connect(ledger: Ledger, connection: Connection) -> None:
    with ledger.transaction():
        disconnect(ledger)
        body = {"by": person(), "server": connection.server, "sealed": ledger.keep(connection.token.encode())}
        ledger.append("team.connected", body, subject=_SUBJECT, status="on")


def disconnect(ledger: Ledger) -> bool:
    """Returns whether it was connected."""
    with ledger.transaction():
        latest = ledger.event(subject=_SUBJECT)
        if latest is None or latest.status != "on":
            return False
        ledger.chain.payloads.discard(latest.body["sealed"])
        ledger.append("team.disconnected", {"by": person()}, subject=_SUBJECT, status="off")
    return True
