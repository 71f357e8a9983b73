"""The connection to the server, on which the proxy can also ask questions of its own."""

import asyncio
from collections.abc import Callable

from nightlatch.hosts.host import JsonObject
from nightlatch.hosts.mcp.messages import Transport, is_id
from nightlatch.ledger.ledger import new_id


class Link:
    def __init__(self, transport: Transport) -> None:
        self.send = transport.send
        self._transport = transport
        self._prefix = f"nightlatch-{new_id()}-"
        self._waiting: dict[str, asyncio.Future[JsonObject]] = {}

    async def ask(self, method: str, params: JsonObject) -> JsonObject:
        """Returns the server's reply, which the client never sees."""
        request_id = self._prefix + new_id()
        reply = self._waiting[request_id] = asyncio.Future[JsonObject]()
        try:
            await self.send({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})
            return await reply
        finally:
            del self._waiting[request_id]

    def close(self) -> None:
        for reply in self._waiting.values():
            reply.cancel()

    async def listen(self, on_message: Callable[[JsonObject], None]) -> None:
        """Hands on all else that the server says, in order, until it has gone."""
        while (message := await self._transport.receive()) is not None:
            reply_to = message.get("id") if "method" not in message and is_id(message.get("id")) else None
            if not (isinstance(reply_to, str) and reply_to.startswith(self._prefix)):
                on_message(message)
            elif (reply := self._waiting.get(reply_to)) and not reply.done():
                reply.set_result(message)
