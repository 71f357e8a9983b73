"""Health, and figures for Prometheus."""

import time

from fastapi import APIRouter, Request, Response
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nightlatch.approvals.requests import queue
from nightlatch.guard import switches
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError
from nightlatch.runs.state import Status
from nightlatch.server.api.errors import as_json
from nightlatch.server.api.porter import caller_of

router = APIRouter()


class Metrics:
    """The counters are this process's. The gauges come from the ledger, and are every server's."""

    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.verdicts = Counter("nightlatch_verdicts", "Verdicts given.", ["verdict"], registry=registry)
        self.seconds = Histogram(
            "nightlatch_api_seconds", "Time to answer.", ["route", "status"], registry=registry
        )
        self._events = Gauge("nightlatch_ledger_events", "Events in the ledger.", registry=registry)
        self._waiting = Gauge(
            "nightlatch_requests_waiting", "Held calls that wait for a person.", registry=registry
        )
        self._oldest = Gauge(
            "nightlatch_longest_wait_seconds", "How long the oldest has waited.", registry=registry
        )
        self._stopped = Gauge("nightlatch_stopped", "1 while the stop button is on.", registry=registry)
        self._tasks = Gauge("nightlatch_tasks", "Tasks that have not ended.", ["status"], registry=registry)

    def render(self, ledger: Ledger) -> bytes:
        waiting = queue(ledger)
        self._events.set(ledger.chain.end().seq)
        self._waiting.set(len(waiting))
        self._oldest.set(time.time() - waiting[0].subject.opened_at if waiting else 0)
        self._stopped.set(bool(switches.stop_button(ledger.chain).reason()))
        for status in set(Status) - {Status.VERIFIED, Status.ABORTED}:
            self._tasks.labels(status).set(len(ledger.subjects("task", status=status)))
        return generate_latest(self._registry)


class Timer:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._seconds = app, metrics.seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(
                    scope.get("route"), "path", "none"
                )  # never the path as asked, which is anybody's
                self._seconds.labels(route, message["status"]).observe(time.perf_counter() - start)
            await send(message)

        await self._app(scope, receive, timed)


@router.get("/healthz", include_in_schema=False)
def health(request: Request) -> Response:
    """Whether a verdict could be recorded now."""
    try:
        with request.app.state.gate.ledger.transaction():
            return as_json({"ok": True})
    except NightlatchError:
        return as_json({"ok": False}, 503)


@router.get(
    "/metrics", tags=["Operations"], response_class=Response, responses={200: {"content": {"text/plain": {}}}}
)
async def metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    caller = caller_of(request)
    text = await caller.do_apart(lambda: request.app.state.metrics.render(caller.gate.ledger))
    return Response(text, media_type=CONTENT_TYPE_LATEST)
