"""JSON-RPC messages. What goes to the server is written afresh from what was read and judged here."""

import json
import unicodedata
from collections.abc import Iterable
from typing import Any, Protocol

from nightlatch.hosts.fields import parse_object
from nightlatch.hosts.host import JsonObject
from nightlatch.model.errors import NightlatchError

CALL = "tools/call"
LIST = "tools/list"
CANCELLED = "notifications/cancelled"

MODERN = "2026-07-28"
"""The first revision without a handshake, where each request says who is asking."""
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CLIENT_KEY = "io.modelcontextprotocol/clientInfo"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
SERVER_KEY = "io.modelcontextprotocol/serverInfo"

PARSE_ERROR, INVALID_REQUEST, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32602, -32603

Id = str | int


class Transport(Protocol):
    async def send(self, message: JsonObject) -> None: ...

    async def receive(self) -> JsonObject | None:
        """None once the server has gone."""


class Malformed(NightlatchError):
    def __init__(self, why: str, code: int, request_id: Id | None = None) -> None:
        super().__init__(why)
        self.reply = error(request_id, code, f"Nightlatch did not pass this message on: {why}.")


def from_client(line: bytes) -> JsonObject:
    """Keeps only what every parser reads in one way. Of a key that is given twice, the last stands."""
    if line.lstrip().startswith(b"["):
        raise Malformed("it is a batch, so send each message on its own", INVALID_REQUEST)
    try:
        fields = parse_object(line, "it")
        json.dumps(fields, allow_nan=False)  # 1e999
    except (NightlatchError, ValueError) as problem:
        raise Malformed(str(problem), PARSE_ERROR) from None
    request_id, method = fields.get("id"), fields.get("method")
    if "id" in fields and not is_id(request_id):
        raise Malformed("its id is neither text nor a whole number", INVALID_REQUEST)
    if "method" not in fields and "id" in fields and ("result" in fields or "error" in fields):
        return _only(fields, "id", "result" if "result" in fields else "error")
    if not isinstance(method, str) or (method != CALL and _letters(method) == _letters(CALL)):
        raise Malformed("its method is missing or misspelt", INVALID_REQUEST, request_id)
    if not isinstance(fields.get("params"), dict | None):
        raise Malformed("its params are not an object", INVALID_PARAMS, request_id)
    if method == CALL:
        _check_call(params_of(fields), request_id)
    return _only(fields, "id", "method", "params")


def _check_call(params: JsonObject, request_id: Id | None) -> None:
    if request_id is None:
        raise Malformed("a tools/call needs an id", INVALID_REQUEST)
    name, arguments = params.get("name"), params.get("arguments")
    if not (isinstance(name, str) and name and name.isprintable() and isinstance(arguments, dict | None)):
        raise Malformed("a tools/call needs a name, and an object of arguments", INVALID_PARAMS, request_id)
    if _collide({*params, "arguments"}) or _collide(arguments or ()):
        raise Malformed("it has keys that differ only in case", INVALID_PARAMS, request_id)


def _collide(keys: Iterable[str]) -> bool:
    """Go's JSON library, for one, takes `Amount` for `amount`."""
    folded = [key.casefold() for key in keys]
    return len(set(folded)) < len(folded)


def _letters(method: str) -> str:
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKC", method).casefold()))


def _only(fields: JsonObject, *keys: str) -> JsonObject:
    return {"jsonrpc": "2.0", **{key: fields[key] for key in keys if key in fields}}


def is_id(value: object) -> bool:
    return type(value) in (str, int)


def encode(message: JsonObject) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def part(fields: JsonObject, name: str) -> JsonObject:
    value = fields.get(name)
    return value if isinstance(value, dict) else {}


def params_of(message: JsonObject) -> JsonObject:
    return part(message, "params")


def stamp_of(message: JsonObject) -> JsonObject:
    """What a request of the modern era says of its client. Empty in the era of the handshake."""
    meta = part(params_of(message), "_meta")
    keys = (VERSION_KEY, CLIENT_KEY, CAPABILITIES_KEY) if VERSION_KEY in meta else ()
    return {key: meta[key] for key in keys if key in meta}


def with_meta(message: JsonObject, meta: JsonObject) -> JsonObject:
    params = {key: value for key, value in params_of(message).items() if key != "_meta"}
    return {**message, "params": {**params, "_meta": meta} if meta else params}


def result(request_id: Id, fields: JsonObject) -> JsonObject:
    return {"jsonrpc": "2.0", "id": request_id, "result": fields}


def error(request_id: Id | None, code: int, text: str) -> JsonObject:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": text}}


def tool_error(request: JsonObject, text: str) -> JsonObject:
    """A result rather than a protocol error, since clients show results to the model."""
    era = {"resultType": "complete"} if stamp_of(request) else {}
    return result(request["id"], {"content": [text_block(text)], "isError": True, **era})


def text_block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}
