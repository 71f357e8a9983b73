"""One `serve`: the page and the API behind one port."""

import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from nightlatch.guard.gate import Gate
from nightlatch.model.errors import NightlatchError
from nightlatch.server.api.app import PATHS, Limits, build_api
from nightlatch.server.page.app import build_page
from nightlatch.server.page.keys import LOOPBACK, Keys


def serve(gate: Gate, port: int, limits: Limits, announce: Callable[[str], None]) -> None:
    """Until interrupted. `announce` gets the sign-in link, once the port is ours."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise NightlatchError(
            f"The page cannot listen on port {port}: {error.strerror}. `--port 0` picks a free one."
        ) from error
    with listener:
        keys = Keys(listener.getsockname()[1])
        server = make_server(gate, keys, limits)
        announce(keys.link)
        server.run([listener])


def make_server(gate: Gate, keys: Keys, limits: Limits | None = None) -> uvicorn.Server:
    app = _side_by_side(build_api(gate, limits or Limits()), build_page(gate, keys))
    # An access log would hold the sign-in link.
    quiet = uvicorn.Config(
        app,
        access_log=False,
        log_config=None,
        server_header=False,
        proxy_headers=False,
        ws="none",
        lifespan="off",
    )
    return uvicorn.Server(quiet)


def _side_by_side(api: ASGIApp, page: ASGIApp) -> ASGIApp:
    """Apart, so that no cookie opens the API and no verdict pays for the page's checks."""

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        await (api if scope["path"].startswith(PATHS) else page)(scope, receive, send)

    return route
