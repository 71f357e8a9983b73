"""Puts the page together."""

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from nightlatch.guard.gate import Gate
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.server.page import door
from nightlatch.server.page.keys import Keys
from nightlatch.server.page.routes import cards, cases, frame, morning, records, tasks, undoing
from nightlatch.server.page.visits import Site, Visit, require_token


def build_page(gate: Gate, keys: Keys) -> FastAPI:
    # Traces would hold the sign-in link.
    app = FastAPI(openapi_url=None, redirect_slashes=False, telemetry={"tracing": False, "logs": False})
    app.state.site = Site(gate, keys)
    app.middleware("http")(door.keep_door)
    app.include_router(door.router)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    for routes in (morning, cards, tasks, undoing, cases, records, frame):
        app.include_router(routes.router, prefix=keys.home, dependencies=[Depends(require_token)])
    for kind in (NightlatchError, OSError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    return app


def _explain(request: Request, error: Exception) -> Response:
    visit = Visit(request)
    status, text = 409 if isinstance(error, Refusal) else 400, str(error)
    if isinstance(error, RequestValidationError):
        text = visit.say("That address is incomplete.")
    elif isinstance(error, HTTPException):
        status = error.status_code
        text = {
            403: visit.say("That form did not come from this page, so nothing was done."),
            413: visit.say("A form may hold 1 MB at most, so nothing was done."),
        }.get(status, visit.say("There is no such page."))
    is_signed = request.scope["path"].startswith(f"{visit.site.keys.home}/")
    # Without the frame, which reads a ledger that may be the very problem.
    return visit.render_unsigned(
        "problem.html", status, text=text, back=visit.link("/") if is_signed else "/"
    )
