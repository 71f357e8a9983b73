"""Lets a client and a server meet that share no era of the protocol.

Where they share one they negotiate it themselves, and nothing is translated. Across the bridge the server is
told that the client has no capabilities, since the eras ask a client for things in different ways.
"""

import asyncio
from contextlib import suppress
from enum import Enum, auto
from importlib.metadata import version

from nightlatch.hosts.host import JsonObject
from nightlatch.hosts.mcp import messages
from nightlatch.hosts.mcp.link import Link
from nightlatch.hosts.mcp.messages import (
    CAPABILITIES_KEY,
    CLIENT_KEY,
    MODERN,
    SERVER_KEY,
    VERSION_KEY,
    params_of,
    part,
    stamp_of,
    with_meta,
)

INITIALIZE, INITIALIZED, DISCOVER = "initialize", "notifications/initialized", "server/discover"
LAST_HANDSHAKE = "2025-11-25"

_PROBE_SECONDS = 10
"""Some older servers say nothing at all to a method that they do not know."""
_CACHEABLE = ("/list", "resources/read")


class _Gap(Enum):
    UNKNOWN = auto()
    NONE = auto()
    SERVER_IS_OLDER = auto()
    SERVER_IS_NEWER = auto()


class Bridge:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._gap = _Gap.UNKNOWN
        self._stamp: JsonObject = {}
        self._greeting: JsonObject = {}
        self._client_is_modern = False

    async def answer(self, message: JsonObject) -> JsonObject | None:
        """The reply, if the message is part of a negotiation or has no meaning on the other side."""
        method = message.get("method")
        if "id" not in message or method is None:
            return None
        self._client_is_modern |= method == DISCOVER
        if method == INITIALIZE:
            return await self._initialize(message)
        if self._gap is _Gap.UNKNOWN and method != DISCOVER and stamp_of(message):
            await self._find_out(stamp_of(message))
        if self._gap is _Gap.SERVER_IS_OLDER and method == DISCOVER:
            discovered = {"supportedVersions": [MODERN], **_portable(self._greeting)}
            return self.inward(message, messages.result(message["id"], discovered))
        if self._gap is _Gap.SERVER_IS_NEWER and method == "ping":
            return messages.result(message["id"], {})
        return None

    async def send(self, message: JsonObject) -> None:
        if not (self._gap is _Gap.SERVER_IS_NEWER and message.get("method") == INITIALIZED):
            await self._link.send(self._outward(message))

    async def ask(self, method: str, params: JsonObject) -> JsonObject:
        return await self._link.ask(
            method, params_of(self._outward({"id": 0, "method": method, "params": params}))
        )

    def close(self) -> None:
        self._link.close()

    def inward(self, request: JsonObject, reply: JsonObject) -> JsonObject:
        """The server's reply, as the client's era has it."""
        if self._gap is _Gap.SERVER_IS_OLDER and isinstance(reply.get("result"), dict):
            is_cacheable = request["method"].endswith((*_CACHEABLE, DISCOVER))
            caching = {"ttlMs": 0, "cacheScope": "private"} if is_cacheable else {}
            return {**reply, "result": {"resultType": "complete", **caching, **reply["result"]}}
        if self._gap is _Gap.SERVER_IS_NEWER and part(reply, "result").get("resultType") == "input_required":
            text = f"The server asks for input in a way that needs a client of revision {MODERN}."
            return messages.error(request["id"], messages.INTERNAL_ERROR, text)
        return reply

    def _outward(self, message: JsonObject) -> JsonObject:
        if "id" not in message or "method" not in message:
            return message
        meta = part(params_of(message), "_meta")
        if self._gap is _Gap.SERVER_IS_NEWER:
            return with_meta(message, meta | self._stamp)
        if self._gap is _Gap.SERVER_IS_OLDER:
            return with_meta(message, {key: meta[key] for key in meta.keys() - stamp_of(message).keys()})
        return message

    async def _initialize(self, request: JsonObject) -> JsonObject:
        params = params_of(request)
        reply = {**await self._link.ask(INITIALIZE, params), "id": request["id"]}
        if "result" in reply:
            self._gap = _Gap.NONE
            return reply
        stamp = make_stamp(part(params, "clientInfo"))
        # A client that gave up on a slow `server/discover` tries that again when it sees the error.
        if self._client_is_modern or (discovered := await self._discover(stamp)) is None:
            return reply
        self._gap, self._stamp = _Gap.SERVER_IS_NEWER, stamp
        greeting = {
            "protocolVersion": min(str(params.get("protocolVersion") or LAST_HANDSHAKE), LAST_HANDSHAKE),
            "serverInfo": part(part(discovered, "_meta"), SERVER_KEY) or identity(),
            **_portable(discovered),
        }
        return messages.result(request["id"], greeting)

    async def _find_out(self, stamp: JsonObject) -> None:
        self._gap = _Gap.NONE
        if await self._discover(stamp | {VERSION_KEY: MODERN}) is not None:
            return
        client = part(stamp, CLIENT_KEY) or identity()
        params = {"protocolVersion": LAST_HANDSHAKE, "capabilities": {}, "clientInfo": client}
        if greeting := part(await self._link.ask(INITIALIZE, params), "result"):
            await self._link.send({"jsonrpc": "2.0", "method": INITIALIZED})
            self._gap, self._greeting = _Gap.SERVER_IS_OLDER, greeting

    async def _discover(self, stamp: JsonObject) -> JsonObject | None:
        with suppress(TimeoutError):
            reply = await asyncio.wait_for(self._link.ask(DISCOVER, {"_meta": stamp}), _PROBE_SECONDS)
            versions = part(reply, "result").get("supportedVersions")
            if isinstance(versions, list) and MODERN in versions:
                return part(reply, "result")
        return None


def make_stamp(client: JsonObject) -> JsonObject:
    return {VERSION_KEY: MODERN, CLIENT_KEY: client or identity(), CAPABILITIES_KEY: {}}


def identity() -> JsonObject:
    return {"name": "nightlatch", "version": version("nightlatch")}


def _portable(greeting: JsonObject) -> JsonObject:
    """Without subscriptions and logging, which the eras also set up in different ways."""
    offered = part(greeting, "capabilities")
    capabilities: JsonObject = {
        name: {} for name in ("tools", "resources", "prompts", "completions") if name in offered
    }
    instructions = {"instructions": greeting["instructions"]} if "instructions" in greeting else {}
    return {"capabilities": capabilities, **instructions}
