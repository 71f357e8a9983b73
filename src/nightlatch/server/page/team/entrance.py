"""Members sign in with their token or through the team's identity provider, and sign out."""

import re
from secrets import token_urlsafe
from typing import TYPE_CHECKING, NamedTuple

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from nightlatch.approvals.members import Member, Members
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError, Refusal, Unavailable
from nightlatch.server.page.entrance import Entrance, Pass, destination, matches
from nightlatch.server.page.team.address import Address
from nightlatch.server.page.team.sessions import SESSION_SECONDS, Sessions
from nightlatch.server.page.visits import Person, Stranger, Visit

if TYPE_CHECKING:
    from nightlatch.server.page.team.oidc import Provider

CALLBACK = "/sign-in/oidc/callback"

_ATTEMPT_SECONDS = 600
_ERROR_CODE = re.compile(r"[a-z_]{1,40}")


class _Attempt(NamedTuple):
    """The secrets of one trip to the provider. Any server derives them from the browser's cookie."""

    state: str
    nonce: str
    verifier: str

    @classmethod
    def of(cls, ledger: Ledger, cookie: str) -> "_Attempt":
        return cls(*(ledger.chain.key.mac(name.encode(), cookie.encode()) for name in cls._fields))


class TeamEntrance(Entrance):
    is_shared = True

    def __init__(self, address: Address, provider: "Provider | None" = None) -> None:
        self.address, self._provider = address, provider
        self.is_secure = address.scheme == "https"
        prefix = "__Host-" if self.is_secure else ""  # which no sibling domain can set
        self._session, self._attempt = f"{prefix}nightlatch-session", f"{prefix}nightlatch-oidc"

    @property
    def hosts(self) -> tuple[str, ...]:
        return self.address.hosts

    def origin(self, host: str) -> str:
        return self.address.origin

    def router(self) -> APIRouter:
        router = APIRouter()
        router.get("/sign-in")(self._show_form)
        router.post("/sign-in")(self._paste_token)
        router.get("/sign-in/oidc")(self._go_to_provider)  # a link: the CSP lets no form lead elsewhere
        router.get(CALLBACK)(self._come_back)
        router.post("/sign-out")(self._sign_out)
        return router

    def knows(self, request: Request) -> bool:
        return Sessions(Visit(request).ledger).has_issued(request.cookies.get(self._session, ""))

    def admit(self, request: Request, ledger: Ledger) -> Pass | None:
        sessions, cookie = Sessions(ledger), request.cookies[self._session]
        member = sessions.member(cookie)
        return Pass(member.name, sessions.csrf(cookie)) if member else None

    def ask_to_sign_in(self, request: Request) -> Response:
        visit = Visit(request)
        problem = visit.say("Your session has ended.") if self.knows(request) else ""
        if request.method != "GET":
            problem = visit.say("You are not signed in, so nothing was done.")
        return self._ask(visit, request.scope["path"], problem)

    def _show_form(self, visit: Stranger) -> Response:
        return self._ask(visit, "/", "", 200)

    def _paste_token(self, visit: Stranger, to: str = "/") -> Response:
        members = Members(visit.ledger)
        token, member = members.token(visit.field("token")), members.bearer_of(visit.field("token"))
        if token is None or member is None:
            return self._ask(visit, to, visit.say("That token is unknown here, revoked or expired."))
        if member.is_agent:
            return self._ask(visit, to, visit.say("That is an agent's token, which can only ask."))
        return self._let_in(Sessions(visit.ledger).open(member, token_id=token.id), to)

    def _go_to_provider(self, visit: Stranger, to: str = "/") -> Response:
        if self._provider is None:
            raise HTTPException(404)
        cookie = f"{token_urlsafe()}.{destination(to)}"
        try:
            url = self._provider.authorization_url(*_Attempt.of(visit.ledger, cookie))
        except NightlatchError as error:
            return self._ask(visit, to, str(error), 502)
        return self._with_cookie(RedirectResponse(url, 303), self._attempt, cookie, _ATTEMPT_SECONDS)

    def _come_back(self, visit: Stranger, state: str = "", code: str = "", error: str = "") -> Response:
        if self._provider is None:
            raise HTTPException(404)
        cookie = visit.request.cookies.get(self._attempt, "")
        attempt, to = _Attempt.of(visit.ledger, cookie), cookie.partition(".")[2]
        if not code:  # anyone can write such a link, so it gets no words of its own
            why = error if _ERROR_CODE.fullmatch(error) else "?"
            return self._ask(visit, to, visit.say("The provider did not sign you in ({why}).", why=why))
        if not (cookie and matches(state, attempt.state)):
            return self._ask(visit, to, visit.say("That sign-in began elsewhere or too long ago. Try again."))
        try:
            member = _member_with(visit, *self._provider.email(code, attempt.nonce, attempt.verifier))
            response = self._let_in(Sessions(visit.ledger).open(member, issuer=self._provider.issuer), to)
        except Unavailable:
            raise
        except NightlatchError as problem:
            response = self._ask(visit, to, str(problem), 403 if isinstance(problem, Refusal) else 502)
        return self._with_cookie(response, self._attempt, "", 0)

    def _sign_out(self, visit: Person) -> Response:
        Sessions(visit.ledger).close(visit.request.cookies[self._session], visit.admitted.member)
        return self._with_cookie(RedirectResponse("/sign-in", 303), self._session, "", 0)

    def _let_in(self, session: str, to: str) -> Response:
        response = RedirectResponse(destination(to), 303)
        return self._with_cookie(response, self._session, session, SESSION_SECONDS)

    def _with_cookie(self, response: Response, name: str, value: str, seconds: int) -> Response:
        """Lax, since a strict one would not come along from the provider, or from a notification."""
        response.set_cookie(name, value, seconds, secure=self.is_secure, httponly=True, samesite="lax")
        return response

    def _ask(self, visit: Visit, to: str, problem: str, status: int = 403) -> Response:
        provider = self._provider.name if self._provider else ""
        return visit.render_unsigned(
            "team_sign_in.html", status, to=destination(to), problem=problem, provider=provider
        )


def _member_with(visit: Visit, email: str, is_verified: bool) -> Member:
    if not (email and is_verified):
        raise Refusal(visit.say("The provider gave no verified email address for you."))
    for member in Members(visit.ledger).all().values():
        # As bytes, since in Unicode another letter can have the same lower case.
        if member.email.encode().lower() == email.encode(errors="replace").lower():
            return member
    raise Refusal(
        visit.say(
            "No member has the address {email}. An owner adds it with `nightlatch team set NAME --email`.",
            email=email,
        )
    )
