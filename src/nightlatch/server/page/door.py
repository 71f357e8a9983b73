"""Who gets in. Every request passes here before any route sees it."""

import re
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse

from nightlatch.model.errors import NightlatchError
from nightlatch.model.people import acting_as
from nightlatch.server.page.problems import explain
from nightlatch.server.page.visits import Site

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
_PUBLIC = re.compile(r"/sign-in(?:/oidc(?:/callback)?)?|/static/[\w.]+")

Proceed = Callable[[Request], Awaitable[Response]]


async def keep_door(request: Request, proceed: Proceed) -> Response:
    response = await _answer(request, proceed)
    response.headers.update(_HEADERS)
    return response


async def _answer(request: Request, proceed: Proceed) -> Response:
    site: Site = request.app.state.site
    entrance, host = site.entrance, request.headers.get("host", "").lower()
    if host not in entrance.hosts:
        return PlainTextResponse(f"This page answers only as {entrance.hosts[0]}.", 421)
    if request.method != "GET" and _is_cross_site(request, entrance.origin(host)):
        return PlainTextResponse("That came from another site, so nothing was done.", 403)
    if _PUBLIC.fullmatch(request.scope["path"]):
        return await proceed(request)
    if not entrance.knows(request):
        return entrance.ask_to_sign_in(request)
    try:
        admitted = await run_in_threadpool(entrance.admit, request, site.gate.ledger)
    except NightlatchError as error:
        return explain(request, error)
    if admitted is None:
        return entrance.ask_to_sign_in(request)
    request.state.admitted = admitted
    with acting_as(admitted.member):
        return await proceed(request)


def _is_cross_site(request: Request, own: str) -> bool:
    """Another port of this host is "same-site", which is not enough. Only browsers send either header."""
    return (
        request.headers.get("origin", own) != own
        or request.headers.get("sec-fetch-site", "same-origin") != "same-origin"
    )
