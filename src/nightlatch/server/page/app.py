"""Puts the page together."""

from fastapi import Depends, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from nightlatch.guard.gate import Gate
from nightlatch.model.errors import NightlatchError
from nightlatch.server.page.door import keep_door
from nightlatch.server.page.entrance import Entrance
from nightlatch.server.page.problems import explain
from nightlatch.server.page.routes import cards, cases, frame, morning, records, tasks, undoing
from nightlatch.server.page.visits import Site, require_token


def build_page(gate: Gate, entrance: Entrance) -> FastAPI:
    # Traces would hold the sign-in link.
    app = FastAPI(openapi_url=None, redirect_slashes=False, telemetry={"tracing": False, "logs": False})
    app.state.site = Site(gate, entrance)
    app.middleware("http")(keep_door)
    app.include_router(entrance.router())
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    for routes in (morning, cards, tasks, undoing, cases, records, frame):
        app.include_router(routes.router, prefix=entrance.home, dependencies=[Depends(require_token)])
    for kind in (NightlatchError, OSError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, explain)
    return app
