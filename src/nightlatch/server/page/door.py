"""Who gets in. Every request passes here before any route sees it."""

import re
from collections.abc import Awaitable, Callable

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from nightlatch.server.page.keys import Keys, matches
from nightlatch.server.page.visits import Stranger, Visit

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # under "no-referrer", our own forms would carry no Origin
    "Cache-Control": "no-store",
}
_PUBLIC = re.compile(r"/sign-in|/static/[\w.]+")
_DESTINATION = re.compile(r"(?:/s/[\w-]+)?(/requests/[\w-]+)", re.ASCII)

router = APIRouter()


async def keep_door(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
    keys: Keys = request.app.state.site.keys
    path: str = request.scope["path"]
    response: Response
    if request.headers.get("host") not in keys.hosts:
        response = PlainTextResponse(f"This page answers only as {keys.hosts[0]}.", 421)
    elif request.method != "GET" and _is_cross_site(request):
        response = PlainTextResponse("That came from another site, so nothing was done.", 403)
    elif _PUBLIC.fullmatch(path) or _is_signed(request, keys):
        response = await proceed(request)
    else:
        response = _ask_to_sign_in(Visit(request), path, may_know_the_way=not path.startswith("/s/"))
    response.headers.update(_HEADERS)
    return response


def _is_cross_site(request: Request) -> bool:
    """Another port of this host is "same-site", which is not enough. Only browsers send either header."""
    own = f"http://{request.headers['host']}"
    return (
        request.headers.get("origin", own) != own
        or request.headers.get("sec-fetch-site", "same-origin") != "same-origin"
    )


def _is_signed(request: Request, keys: Keys) -> bool:
    start = request.scope["path"][: len(keys.home) + 1]
    return matches(start, f"{keys.home}/") and matches(request.cookies.get(keys.cookie, ""), keys.session)


@router.get("/sign-in")
def follow_link(visit: Stranger, key: str = "") -> Response:
    return _sign_in(visit, key, "/")


@router.post("/sign-in")
def paste_link(visit: Stranger, to: str = "/") -> Response:
    return _sign_in(visit, visit.field("link").rpartition("key=")[2], to)


def _sign_in(visit: Visit, key: str, to: str) -> Response:
    keys = visit.site.keys
    if not matches(key, keys.sign_in):
        return _ask_to_sign_in(visit, to, wrong_key=bool(key))
    response = RedirectResponse(keys.home + _destination(to), 303)
    response.set_cookie(keys.cookie, keys.session, path=f"{keys.home}/", httponly=True, samesite="strict")
    return response


def _ask_to_sign_in(
    visit: Visit, path: str, *, wrong_key: bool = False, may_know_the_way: bool = False
) -> Response:
    """A browser that has signed in remembers the way, in storage that only this port can read."""
    return visit.render_unsigned(
        "sign_in.html", 403, to=_destination(path), wrong_key=wrong_key, may_know_the_way=may_know_the_way
    )


def _destination(path: str) -> str:
    card = _DESTINATION.fullmatch(path)
    return card[1] if card else "/"
