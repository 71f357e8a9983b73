"""Exports calls as OpenTelemetry spans over OTLP/HTTP: a trace for each run, and a span for each call."""

from collections.abc import Sequence

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.trace import SpanContext, Status, StatusCode

from nightlatch.ledger.ledger import Ledger
from nightlatch.model.events import Event
from nightlatch.undo.actions import title

_SECONDS = 10


def export(ledger: Ledger, endings: Sequence[Event], url: str) -> bool:
    """`endings` are results, and verdicts that let nothing run."""
    resource = Resource({"service.name": "nightlatch", "nightlatch.workspace": ledger.workspace})
    calls = (
        end if end.kind == "call" else ledger.event(id=end.body["call"] or "", kind="call") for end in endings
    )
    spans = [_span(ledger, call, end, resource) for call, end in zip(calls, endings, strict=True) if call]
    return not spans or OTLPSpanExporter(url, timeout=_SECONDS).export(spans) is SpanExportResult.SUCCESS


def _span(ledger: Ledger, call: Event, end: Event, resource: Resource) -> ReadableSpan:
    body = call.body
    trace, span = ledger.fingerprint(ledger.workspace, call.run), ledger.fingerprint(end.id)[:16]
    return ReadableSpan(
        name=f"execute_tool {body['tool']}",
        context=SpanContext(int(trace, 16), int(span, 16), is_remote=False),
        resource=resource,
        attributes={
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": body["tool"],
            "nightlatch.id": call.id,
            "nightlatch.run": call.run,
            "nightlatch.call": title(body)[:1000].encode(errors="replace").decode(),
            **{f"nightlatch.{name}": body[name] for name in ("verdict", "level", "rule")},
        },
        status=Status(StatusCode.ERROR if end.body.get("ok") is False else StatusCode.UNSET),
        start_time=int(call.at * 1e9),
        end_time=int(end.at * 1e9),
    )
