"""A project's people and agents, their roles, and their tokens.

Only a token's digest is kept. A token is 256 random bits, so a slow hash would add nothing.
"""

import hashlib
import re
import secrets
import time
from collections.abc import Collection
from dataclasses import dataclass

from nightlatch.ledger.ledger import Ledger, new_id
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.model.events import Event
from nightlatch.model.people import TOKEN_VARIABLE, person, signed_in

OWNER = "owner"

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
_TOKEN = re.compile(r"nlt_([a-z0-9]{10})_[0-9a-f]{64}")
_EMAIL = re.compile(r"[^\s@]{1,64}@[^\s@]{1,255}")
_ACTIVE = "active"


@dataclass(frozen=True)
class Member:
    name: str
    is_agent: bool = False
    roles: tuple[str, ...] = ()
    email: str = ""
    """By which a person is known to the identity provider."""
    works_for: str = ""
    """The person who counts as having asked for an agent's calls."""


@dataclass(frozen=True)
class Token:
    id: str
    member: str
    issued: float
    expires: float | None


class Members:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def all(self) -> dict[str, Member]:
        return {member.name: member for member in map(_member, self._all_active("member"))}

    def tokens(self) -> dict[str, Token]:
        """Those that are not revoked, by digest."""
        return {issued.body["digest"]: _token(issued) for issued in self._all_active("key")}

    def token(self, secret: str) -> Token | None:
        """None unless it is good now."""
        spelt = _TOKEN.fullmatch(secret.strip())
        issued = self._active(f"key:{spelt[1]}") if spelt else None
        if issued is None or not secrets.compare_digest(issued.body["digest"], _digest(secret)):
            return None
        found = _token(issued)
        return found if found.expires is None or time.time() < found.expires else None

    def bearer_of(self, secret: str) -> Member | None:
        """Every request asks this, so its cost does not grow with the team."""
        token = self.token(secret)
        latest = self._active(f"member:{token.member}") if token else None
        return _member(latest) if latest else None

    def acting(self) -> Member | None:
        """The person who is signed in."""
        return self.all().get(signed_in())

    def has_left(self, name: str, after: int) -> bool:
        """Since that event. Whoever has the name now is someone else."""
        removal = self._ledger.event(subject=f"member:{name}", kind="member.removed")
        return removal is not None and removal.seq > after

    def owners(self) -> list[str]:
        return [member.name for member in self.all().values() if OWNER in member.roles]

    def require_owner(self, deed: str) -> None:
        """Until an owner is named, whoever can open the ledger is the owner."""
        if (owners := self.owners()) and signed_in() not in owners:
            how = "" if signed_in() else f" An owner signs in by setting {TOKEN_VARIABLE}."
            raise Refusal(f"Only an owner ({', '.join(owners)}) may {deed}.{how}")

    def put(self, member: Member) -> None:
        """Adds a member, or changes one."""
        with self._ledger.transaction():
            self.require_owner("change the team")
            self._check(member)
            self._write("member.set", member)

    def recover(self, name: str) -> str:
        """Makes a person an owner, with a new token, on the word of whoever can open the ledger."""
        with self._ledger.transaction():
            known = self.all().get(name, Member(name))
            member = Member(name, known.is_agent, tuple(sorted({*known.roles, OWNER})), known.email)
            self._check(member)
            self._write("member.recovered", member)
            self._ledger.append("team.recovered", {"by": person(), "name": name}, subject="team:recovered")
            return self._issue(name, None)

    def remove(self, name: str) -> None:
        with self._ledger.transaction():
            self.require_owner("change the team")
            self.get(name)
            self._keep_an_owner(name, ())
            for token in self.tokens().values():
                if token.member == name:
                    self.revoke(token.id)
            self._ledger.append(
                "member.removed", {"by": person()}, subject=f"member:{name}", status="removed"
            )

    def issue(self, name: str, seconds: float | None = None) -> str:
        """The token's text, which is never available again."""
        with self._ledger.transaction():
            if name != signed_in():
                self.require_owner("issue tokens to others")
            return self._issue(self.get(name).name, seconds)

    def enrol(self, member: Member, seconds: float | None = None) -> str:
        """Adds a new member with a first token, which the first owner could not be given afterwards."""
        with self._ledger.transaction():
            if member.name in self.all():
                raise NightlatchError(f"There is a member {member.name} already.")
            if not (self.owners() or OWNER in member.roles):
                raise NightlatchError("Add an owner first: `nightlatch team add NAME --role owner`.")
            self.put(member)
            return self._issue(member.name, seconds)

    def revoke(self, token_id: str) -> None:
        with self._ledger.transaction():
            token = next((token for token in self.tokens().values() if token.id == token_id), None)
            if token is None:
                raise NightlatchError(f"There is no token {token_id}. `nightlatch team list` shows them.")
            if token.member != signed_in():
                self.require_owner("revoke the tokens of others")
            self._ledger.append(
                "token.revoked", {"by": person()}, subject=f"key:{token_id}", status="revoked"
            )

    def get(self, name: str) -> Member:
        if name not in self.all():
            raise NightlatchError(f"There is no member {name}. `nightlatch team list` shows them.")
        return self.all()[name]

    def _check(self, member: Member) -> None:
        for name in (member.name, *member.roles):
            if not _NAME.fullmatch(name):
                raise NightlatchError(f"{name!r} cannot be a name. Use up to 40 of a-z, 0-9, - and _.")
        if member.is_agent and (member.roles or member.email):
            raise NightlatchError("An agent has no roles and no email address: it can only ask.")
        if member.works_for and (not member.is_agent or self.get(member.works_for).is_agent):
            raise NightlatchError("Only an agent works for someone, and only for a person.")
        if member.email and not _EMAIL.fullmatch(member.email):
            raise NightlatchError(f"{member.email!r} is not an email address.")
        for other in self.all().values():
            if member.email and other.name != member.name and other.email.lower() == member.email.lower():
                raise NightlatchError(f"{other.name} has that email address already.")
        self._keep_an_owner(member.name, member.roles)

    def _keep_an_owner(self, name: str, roles: Collection[str]) -> None:
        if self.owners() == [name] and OWNER not in roles:
            raise Refusal(f"{name} is the only owner. Name another first.")

    def _write(self, kind: str, member: Member) -> None:
        body = {
            "by": person(),
            "is_agent": member.is_agent,
            "roles": member.roles,
            "email": member.email,
            "for": member.works_for,
        }
        self._ledger.append(kind, body, subject=f"member:{member.name}", status=_ACTIVE)

    def _issue(self, name: str, seconds: float | None) -> str:
        token_id = new_id()
        secret = f"nlt_{token_id}_{secrets.token_hex(32)}"
        expires = None if seconds is None else time.time() + seconds
        body = {"by": person(), "member": name, "digest": _digest(secret), "expires": expires}
        self._ledger.append(
            "token.issued", body, subject=f"key:{token_id}", status=_ACTIVE, event_id=token_id
        )
        return secret

    def _active(self, subject: str) -> Event | None:
        latest = self._ledger.remember(subject, lambda: self._ledger.event(subject=subject))
        return latest if latest and latest.status == _ACTIVE else None

    def _all_active(self, topic: str) -> list[Event]:
        def look_up() -> list[Event]:
            subjects = self._ledger.subjects(topic, status=_ACTIVE)
            return [event for found in subjects if (event := self._ledger.event(seq=found.latest))]

        return self._ledger.remember(("active", topic), look_up)


def _member(event: Event) -> Member:
    body, name = event.body, event.subject.partition(":")[2]
    return Member(name, body["is_agent"], tuple(body["roles"]), body["email"], body["for"])


def _token(issued: Event) -> Token:
    return Token(issued.id, issued.body["member"], issued.at, issued.body["expires"])


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()
