"""One `serve`: the page and the API behind one port."""

import os
import signal
import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from nightlatch.guard.gate import Gate
from nightlatch.model.errors import NightlatchError
from nightlatch.model.people import acting_as
from nightlatch.server.api.app import PATHS, Limits, build_api
from nightlatch.server.page.app import build_page
from nightlatch.server.page.entrance import Entrance

_IDLE_SECONDS = 130
"""Longer than proxies keep a connection, or one would now and then send a request down a closing one."""


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except (OSError, TypeError) as error:  # the second is for a name that cannot be encoded
        code = getattr(error, "errno", None) or 0
        why = os.strerror(code) if code > 0 else "There is no such address"
        raise NightlatchError(
            f"The page cannot listen on port {port} of {host}: {why}. `--port 0` picks a free port."
        ) from error
    # asyncio sets this only on sockets of its own making. Without it, a reply's body waits for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(
    gate: Gate, entrance: Entrance, limits: Limits, listener: socket.socket, announce: Callable[[], None]
) -> None:
    """Until SIGINT or SIGTERM, after which it finishes the requests that it has begun."""
    server = make_server(gate, entrance, limits)
    for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn hands each on to the handler that it found
        signal.signal(stop, server.handle_exit)
    announce()
    with acting_as(""):  # no request inherits the name of whoever started the server
        server.run([listener])


def make_server(gate: Gate, entrance: Entrance, limits: Limits | None = None) -> uvicorn.Server:
    app = _side_by_side(build_api(gate, limits or Limits()), build_page(gate, entrance))
    # An access log would hold the sign-in link.
    quiet = uvicorn.Config(
        app,
        access_log=False,
        log_config=None,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=_IDLE_SECONDS,
        ws="none",
        lifespan="off",
    )
    return uvicorn.Server(quiet)


def _side_by_side(api: ASGIApp, page: ASGIApp) -> ASGIApp:
    """Apart, so that no cookie opens the API and no verdict pays for the page's checks."""

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        await (api if scope["path"].startswith(PATHS) else page)(scope, receive, send)

    return route
