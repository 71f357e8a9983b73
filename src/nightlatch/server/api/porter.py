"""Who gets in. A request is let through, and its body read, only with a token and within its rate."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from fastapi import Request
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from nightlatch.approvals.members import Member, Members
from nightlatch.guard.gate import Gate
from nightlatch.ledger.absences import Newcomer
from nightlatch.model.errors import NightlatchError, Unavailable
from nightlatch.model.people import acting_as
from nightlatch.server.api import errors
from nightlatch.server.api.clerk import Clerk

T = TypeVar("T")

PUBLIC = ("/healthz", "/openapi.json")
"""They say nothing of the project."""

_SEEN_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Caller:
    """The way to the ledger. It looks at the token again as it acts, so a revocation counts at once."""

    member: Member
    gate: Gate
    _secret: str
    _clerk: Clerk

    async def do(self, work: Callable[[], T], call: Newcomer | None = None) -> T:
        """Quick work, in one transaction. `call` is the one that it will judge."""
        return await self._clerk.do(lambda: self._as_member(work), call)

    async def do_apart(self, work: Callable[[], T]) -> T:
        """Work that may be slow, in a thread of its own."""
        return await run_in_threadpool(self._as_member, work)

    def _as_member(self, work: Callable[[], T]) -> T:
        if Members(self.gate.ledger).bearer_of(self._secret) is None:
            raise errors.unauthorised()
        with acting_as("" if self.member.is_agent else self.member.name):
            return work()


def caller_of(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


def person_of(request: Request) -> Caller:
    if (caller := caller_of(request)).member.is_agent:
        raise HTTPException(403, "An agent's token can only ask. This is for a person.")
    return caller


class Porter:
    def __init__(self, app: ASGIApp, gate: Gate, rate: int, body_bytes: int) -> None:
        self._app, self._gate, self._clerk = app, gate, Clerk(gate.ledger)
        self._limiter, self._rate = FixedWindowRateLimiter(MemoryStorage()), RateLimitItemPerMinute(rate)
        self._body_bytes = body_bytes
        self._seen: dict[str, tuple[float, Caller]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] not in PUBLIC:
            try:
                scope["caller"] = await self._admit(scope)
                self._weigh(scope)
            except (HTTPException, NightlatchError) as error:
                await errors.explain(None, error)(scope, receive, send)
                return
        await self._app(scope, receive, send)

    async def _admit(self, scope: Scope) -> Caller:
        scheme, _, secret = Headers(scope=scope).get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not (secret := secret.strip()):
            raise errors.unauthorised()
        until, caller = self._seen.get(secret, (0, None))
        if caller is None:
            self._count(f"address {(scope.get('client') or ('',))[0]}")
        if caller is None or time.monotonic() > until:
            self._seen.pop(secret, None)
            caller = Caller(await self._look_up(secret), self._gate, secret, self._clerk)
            self._seen[secret] = (time.monotonic() + _SEEN_SECONDS, caller)
        self._count(secret)
        return caller

    def _weigh(self, scope: Scope) -> None:
        """Starlette's limit would refuse this too, but not in JSON."""
        if int(Headers(scope=scope).get("content-length", "0")) > self._body_bytes:
            raise HTTPException(413, f"The body is over the limit of {self._body_bytes:,} bytes.")

    async def _look_up(self, secret: str) -> Member:
        try:
            member = await run_in_threadpool(Members(self._gate.ledger).bearer_of, secret)
        except Unavailable:
            raise Unavailable("The ledger cannot be reached.") from None  # a stranger is not told where it is
        if member is None:
            raise errors.unauthorised()
        return member

    def _count(self, key: str) -> None:
        if not self._limiter.hit(self._rate, key):
            wait = math.ceil(self._limiter.get_window_stats(self._rate, key).reset_time - time.time())
            text = f"Over the limit of {self._rate.amount} requests a minute."
            raise HTTPException(429, text, {"Retry-After": str(max(wait, 1))})
