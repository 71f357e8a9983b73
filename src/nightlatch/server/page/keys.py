"""One person's way in: a printed link. Its secrets live in the memory of one `serve`, and die with it."""

from dataclasses import dataclass, field
from secrets import token_urlsafe

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from nightlatch.approvals.members import Members
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import Refusal
from nightlatch.server.page.entrance import Entrance, Pass, destination, matches
from nightlatch.server.page.visits import Stranger, Visit

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True, repr=False)
class Keys(Entrance):
    port: int
    member: str = ""
    """Who started `serve`, if they signed in to do so."""
    token: str = ""
    """With which they did."""
    sign_in: str = field(default_factory=token_urlsafe)
    session: str = field(default_factory=token_urlsafe)
    csrf: str = field(default_factory=token_urlsafe)
    home: str = field(default_factory=lambda: f"/s/{token_urlsafe(16)}")
    """The path of every signed page, and of the cookie.

    A browser sends a host's cookies to all of its ports, an agent's dev server among them. It does not
    send them outside their path, and nothing that is served unsigned gives this one away.
    """
    cookie: str = field(default_factory=lambda: f"nightlatch-{token_urlsafe(6)}")
    """Its name, which a server on another port would need in order to shadow it."""

    @property
    def link(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/sign-in?key={self.sign_in}"

    @property
    def hosts(self) -> tuple[str, ...]:
        port = "" if self.port == 80 else f":{self.port}"
        return (f"{LOOPBACK}{port}", f"localhost{port}")

    def origin(self, host: str) -> str:
        return f"http://{host}"

    def router(self) -> APIRouter:
        router = APIRouter()
        router.get("/sign-in")(self._follow_link)
        router.post("/sign-in")(self._paste_link)
        return router

    def knows(self, request: Request) -> bool:
        start, cookie = request.scope["path"][: len(self.home) + 1], request.cookies.get(self.cookie, "")
        return matches(start, f"{self.home}/") and matches(cookie, self.session)

    def admit(self, request: Request, ledger: Ledger) -> Pass:
        if not self.token or Members(ledger).bearer_of(self.token):
            return Pass(self.member, self.csrf)
        raise Refusal(
            Visit(request).say("The token that `nightlatch serve` was started with is revoked or expired.")
        )

    def ask_to_sign_in(self, request: Request) -> Response:
        path = request.scope["path"]
        return _ask(Visit(request), path, may_know_the_way=not path.startswith("/s/"))

    def _follow_link(self, visit: Stranger, key: str = "") -> Response:
        return self._let_in(visit, key, "/")

    def _paste_link(self, visit: Stranger, to: str = "/") -> Response:
        return self._let_in(visit, visit.field("link").rpartition("key=")[2], to)

    def _let_in(self, visit: Visit, key: str, to: str) -> Response:
        if not matches(key, self.sign_in):
            return _ask(visit, to, wrong_key=bool(key))
        response = RedirectResponse(self.home + destination(to), 303)
        response.set_cookie(self.cookie, self.session, path=f"{self.home}/", httponly=True, samesite="strict")
        return response


def _ask(visit: Visit, path: str, *, wrong_key: bool = False, may_know_the_way: bool = False) -> Response:
    """A browser that has signed in remembers the way, in storage that only this port can read."""
    return visit.render_unsigned(
        "sign_in.html", 403, to=destination(path), wrong_key=wrong_key, may_know_the_way=may_know_the_way
    )
