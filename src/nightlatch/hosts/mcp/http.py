"""A server at a URL. The `mcp` package does the Streamable HTTP; this gives each message its headers."""

import json
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import inbound
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp.types import jsonrpc_message_adapter
from pydantic import ValidationError

from nightlatch.hosts.host import JsonObject
from nightlatch.hosts.mcp.definitions import listed_in
from nightlatch.hosts.mcp.messages import (
    CALL,
    INVALID_REQUEST,
    PARSE_ERROR,
    VERSION_KEY,
    Transport,
    params_of,
    part,
    stamp_of,
)
from nightlatch.undo.actions import CUT_OFF

_CONNECT_SECONDS = 30
_LARGEST_EVENT = 256 << 20


@asynccontextmanager
async def connected(url: str, headers: Mapping[str, str]) -> AsyncIterator[Transport]:
    timeout = httpx2.Timeout(_CONNECT_SECONDS, read=None)  # how long a call may take is the client's affair
    failures = _Failures()
    hooks = {"response": [failures.note_status]}
    async with (
        httpx2.AsyncClient(headers=dict(headers), timeout=timeout, event_hooks=hooks) as client,
        streamable_http_client(
            url, http_client=client, max_sse_event_size=_LARGEST_EVENT, keep_open_on_network_error=True
        ) as (incoming, outgoing),
    ):
        yield _Streams(incoming, outgoing, failures)


class _Failures:
    """The SDK makes up an error for a request that got no reply, and leaves out the HTTP status."""

    def __init__(self) -> None:
        self.calls: set[object] = set()
        """The ids of those that await a reply."""
        self._statuses: dict[object, int] = {}

    async def note_status(self, response: httpx2.Response) -> None:
        if response.is_error and response.request.method == "POST":
            self._statuses[json.loads(response.request.content).get("id")] = response.status_code

    def explained(self, reply: JsonObject, cause: object) -> JsonObject:
        status, is_call = self._statuses.pop(reply.get("id"), 0), reply.get("id") in self.calls
        self.calls.discard(reply.get("id"))
        if not (error := part(reply, "error")):
            return reply
        text = f"{error['message']} (HTTP {status})" if status else error["message"]
        is_broken = cause is ConnectionClosedError or text.startswith("SSE stream failed")
        is_unread = not status and error["code"] in (PARSE_ERROR, INVALID_REQUEST)
        if is_call and (is_broken or is_unread or httpx2.codes.is_server_error(status)):
            text = f"{text.rstrip('.')}. {CUT_OFF}"
        return {**reply, "error": {**error, "message": text}}


class _Streams:
    def __init__(self, incoming: Any, outgoing: Any, failures: _Failures) -> None:
        self._incoming, self._outgoing, self._failures = incoming, outgoing, failures
        self._handshake: object = None
        self._agreed_version = ""
        self._schemas: dict[str, object] = {}

    async def send(self, message: JsonObject) -> None:
        if message.get("method") == "initialize":
            self._handshake, self._agreed_version = message.get("id"), ""
        try:
            typed = jsonrpc_message_adapter.validate_python(message)
        except ValidationError:
            logging.warning("The client's reply to request %r is malformed.", message.get("id"))
            return
        if message.get("method") == CALL:
            self._failures.calls.add(message["id"])
        metadata = ClientMessageMetadata(headers=self._headers(message))
        await self._outgoing.send(SessionMessage(typed, metadata))

    async def receive(self) -> JsonObject | None:
        with suppress(anyio.EndOfStream, anyio.ClosedResourceError):
            while isinstance(received := await self._incoming.receive(), Exception):
                logging.warning("The server sent something unreadable: %s", received)
            cause = getattr(received.metadata, "error_type", None)
            if cause is SessionNotFoundError:
                # A new session would silently lack what the agent had set up in this one.
                logging.warning("The server no longer knows this session. It may have restarted.")
                return None
            message: JsonObject = received.message.model_dump(by_alias=True, mode="json", exclude_unset=True)
            if message.get("id") == self._handshake:
                self._agreed_version = str(
                    part(message, "result").get("protocolVersion", self._agreed_version)
                )
            self._schemas |= {name: tool.get("inputSchema") for name, tool in listed_in(message).items()}
            return message if "method" in message else self._failures.explained(message, cause)
        return None

    def _headers(self, message: JsonObject) -> dict[str, str]:
        if not (stamp := stamp_of(message)):
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: self._agreed_version} if self._agreed_version else {}
        method, params = message["method"], params_of(message)
        headers = {
            inbound.MCP_PROTOCOL_VERSION_HEADER: inbound.encode_header_value(str(stamp[VERSION_KEY])),
            inbound.MCP_METHOD_HEADER: inbound.encode_header_value(method),
        }
        if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(method, "")), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
        if method == CALL:
            mirrored = inbound.x_mcp_header_map(self._schemas.get(params["name"]))
            headers |= inbound.mcp_param_headers(mirrored, part(params, "arguments"))
        return headers
