"""Who is signed in. The ledger has a session's digest, and only the browser has its secret.

A session lasts only as long as what opened it: the token, or the member's email address.
"""

import hashlib
import time
from secrets import token_urlsafe

from nightlatch.approvals.members import Member, Members
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.events import Event
from nightlatch.server.page.entrance import matches

SESSION_SECONDS = 12 * 3600

_OPEN = "open"


class Sessions:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._members = Members(ledger)

    def open(self, member: Member, *, token_id: str = "", issuer: str = "") -> str:
        """For the bearer of a token, or on the word of an identity provider. Returns the cookie."""
        secret = token_urlsafe()
        cookie = f"{secret}.{self._stamp(secret)}"
        body = {
            "by": member.name,
            "source": issuer or f"token {token_id}",
            "key": token_id,
            "email": member.email if issuer else "",
            "expires": time.time() + SESSION_SECONDS,
        }
        self._ledger.append("session.opened", body, subject=_subject(cookie), status=_OPEN)
        return cookie

    def close(self, cookie: str, member: str) -> None:
        self._ledger.append("session.closed", {"by": member}, subject=_subject(cookie), status="closed")

    def has_issued(self, cookie: str) -> bool:
        secret, _, stamp = cookie.partition(".")
        return matches(stamp, self._stamp(secret))

    def member(self, cookie: str) -> Member | None:
        opened = self._ledger.event(subject=_subject(cookie))
        if opened is None or opened.status != _OPEN or time.time() >= opened.body["expires"]:
            return None
        member = self._members.all().get(opened.body["by"])
        return member if member and not member.is_agent and self._still_stands(opened, member) else None

    def csrf(self, cookie: str) -> str:
        return self._ledger.chain.key.mac(b"csrf", cookie.encode())

    def _still_stands(self, opened: Event, member: Member) -> bool:
        if token_id := opened.body["key"]:
            token = next((token for token in self._members.tokens().values() if token.id == token_id), None)
            return token is not None and (token.expires is None or time.time() < token.expires)
        # Every change since counts, so that adding a removed member again revives no session.
        changes = self._ledger.events(subject=f"member:{member.name}", after=opened.seq)
        emails = {member.email, *(change.body.get("email") for change in changes)}
        return emails == {opened.body["email"]}

    def _stamp(self, secret: str) -> str:
        return self._ledger.chain.key.mac(b"session", secret.encode(errors="replace"))[:32]


def _subject(cookie: str) -> str:
    return f"session:{hashlib.sha256(cookie.encode()).hexdigest()[:32]}"
