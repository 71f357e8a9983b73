"""Passes messages between one client and its server.

Invariants:
- A `tools/call` reaches the server only from `_call`, after the gate has allowed it.
- Calls are judged and sent on in the order they came, and then run side by side.
- A reply to a call reaches the client only once its result is recorded.
"""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from nightlatch.hosts.host import JsonObject
from nightlatch.hosts.mcp import messages
from nightlatch.hosts.mcp.bridge import INITIALIZE, Bridge
from nightlatch.hosts.mcp.definitions import Definitions, list_tools, listed_in
from nightlatch.hosts.mcp.messages import CALL, CANCELLED, LIST, Id, is_id, params_of, part, stamp_of
from nightlatch.hosts.mcp.tools import Admitted, Tools
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.undo.actions import CUT_OFF


@dataclass
class _Open:
    """A client's request that has no reply yet."""

    request: JsonObject
    admitted: Admitted | None = None
    """Set once a call is on its way to the server."""


class Relay:
    def __init__(
        self, bridge: Bridge, tools: Tools, to_client: Callable[[JsonObject], None], group: asyncio.TaskGroup
    ) -> None:
        self._bridge, self._tools, self._to_client, self._group = bridge, tools, to_client, group
        self._open: dict[Id, _Open] = {}
        self._turn = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def is_idle(self) -> bool:
        return not self._open and not self._tasks

    async def from_client(self, line: bytes) -> None:
        try:
            message = messages.from_client(line)
        except messages.Malformed as malformed:
            return self._to_client(malformed.reply)
        if message.get("method") == CANCELLED:
            self._cancel(params_of(message).get("requestId"))
        if "method" not in message or "id" not in message:
            return await self._bridge.send(message)
        if message["id"] in self._open:
            return self._to_client(
                messages.error(None, messages.INVALID_REQUEST, "That id is already in use.")
            )
        entry = self._open[message["id"]] = _Open(message)
        if reply := await self._bridge.answer(message):
            del self._open[message["id"]]
            return self._to_client(await self._with_instructions(message, reply))
        if message["method"] == CALL:
            return self._start(self._call(entry))
        return await self._bridge.send(message)

    def from_server(self, message: JsonObject) -> None:
        if "method" in message or not is_id(message.get("id")):
            return self._to_client(message)
        if (entry := self._open.pop(message["id"], None)) is None:
            return None  # it was cancelled
        reply = self._bridge.inward(entry.request, message)
        if entry.admitted:
            return self._start(self._finish(entry, entry.admitted, reply))
        if entry.request["method"] == LIST:
            return self._start(self._show(entry.request, reply))
        return self._to_client(reply)

    async def close(self, why: str) -> None:
        """Fails whatever is still open."""
        entries, self._open = self._open, {}
        self._bridge.close()
        for request_id, entry in entries.items():
            if entry.admitted:
                await self._give_up(entry.admitted, f"{why} {CUT_OFF}")
            self._to_client(messages.error(request_id, messages.INTERNAL_ERROR, why))

    async def _call(self, entry: _Open) -> None:
        request, params = entry.request, params_of(entry.request)
        async with self._turn:
            admitted = self._tools.resume(params)
            listed = {} if admitted or not self._is_open(entry) else await self._list(request)
            if not self._is_open(entry):
                return
            try:
                admitted = admitted or await asyncio.to_thread(self._tools.admit, params, listed)
            except Refusal as refusal:
                if self._is_open(entry):
                    del self._open[request["id"]]
                    self._to_client(await self._with_news(messages.tool_error(request, str(refusal))))
                return
            if self._is_open(entry):
                entry.admitted = admitted
                await self._bridge.send(request)
            else:
                await self._give_up(admitted, "It was cancelled before it began.")

    async def _give_up(self, admitted: Admitted, why: str) -> None:
        await asyncio.to_thread(
            self._tools.finish, admitted, messages.error(None, messages.INTERNAL_ERROR, why)
        )

    async def _list(self, request: JsonObject) -> Definitions | NightlatchError:
        """Before every call, because a server need not announce a change."""
        try:
            return await list_tools(self._bridge.ask, stamp_of(request))
        except NightlatchError as failure:
            return failure

    async def _finish(self, entry: _Open, admitted: Admitted, reply: JsonObject) -> None:
        if not self._tools.awaits_input(params_of(entry.request), admitted, reply):
            await asyncio.to_thread(self._tools.finish, admitted, reply)
        self._to_client(await self._with_news(reply))

    async def _show(self, request: JsonObject, reply: JsonObject) -> None:
        self._tools.note_shown(listed := listed_in(reply))
        is_whole = not (params_of(request).get("cursor") or part(reply, "result").get("nextCursor"))
        if is_whole:
            await asyncio.to_thread(self._tools.pin, listed)
        self._to_client(reply)

    async def _with_news(self, reply: JsonObject) -> JsonObject:
        result = part(reply, "result")
        if isinstance(result.get("content"), list) and (news := await asyncio.to_thread(self._tools.news)):
            return {**reply, "result": {**result, "content": [*result["content"], messages.text_block(news)]}}
        return reply

    async def _with_instructions(self, request: JsonObject, reply: JsonObject) -> JsonObject:
        if request["method"] != INITIALIZE or not (greeting := part(reply, "result")):
            return reply
        news = await asyncio.to_thread(self._tools.news, keep=True)
        instructions = f"{news}\n\n{greeting.get('instructions') or ''}".strip()
        return {**reply, "result": {**greeting, "instructions": instructions}} if news else reply

    def _cancel(self, request_id: Any) -> None:
        entry = self._open.pop(request_id, None) if is_id(request_id) else None
        if entry and entry.admitted:
            self._start(self._give_up(entry.admitted, f"It was cancelled. {CUT_OFF}"))

    def _is_open(self, entry: _Open) -> bool:
        return self._open.get(entry.request["id"]) is entry

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._group.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
