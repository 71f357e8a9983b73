"""Puts the API together."""

from dataclasses import dataclass

from fastapi import FastAPI
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from nightlatch.guard.gate import Gate
from nightlatch.server.api import asking, deciding, errands, errors, monitoring
from nightlatch.server.api.porter import Porter

PATHS = ("/v1/", "/healthz", "/metrics", "/openapi.json")
"""How the paths that it answers begin."""


@dataclass(frozen=True)
class Limits:
    rate: int = 6000
    """Requests a minute, for each token on each server."""
    body_bytes: int = 8 * 2**20


def build_api(gate: Gate, limits: Limits) -> FastAPI:
    chain = gate.ledger.chain
    own = Gate(gate.workspace, chain.state, chain.url)  # with a connection that the page cannot hold up
    app = FastAPI(
        title="Nightlatch",
        summary="Verdicts on agents' tool calls, and people's decisions on those that are held.",
        version="1",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses=errors.RESPONSES,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "logs": False},
    )
    app.state.gate, app.state.metrics = own, monitoring.Metrics()
    for routes in (asking, deciding, errands, monitoring):
        app.include_router(routes.router)
    for kind in errors.KINDS:
        app.add_exception_handler(kind, errors.explain)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=limits.body_bytes)
    app.add_middleware(Porter, gate=own, rate=limits.rate, body_bytes=limits.body_bytes)
    app.add_middleware(monitoring.Timer, metrics=app.state.metrics)
    document = app.openapi()
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]
    return app
