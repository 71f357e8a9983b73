"""Reaching the guard from inside a run, through the socket that `nightlatch run` gives its agent.

A request has the thin client's framing, with API for its host and a JSON object for its event.
"""

import json
import os
import socket
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from nightlatch.model.errors import Denied, NightlatchError, Refusal

SOCKET_VARIABLE = "NIGHTLATCH_SOCKET"
CONFINED_VARIABLE = "NIGHTLATCH_CONFINED"
TEAM_VARIABLE = "NIGHTLATCH_IN_TEAM"
API = "api/1"

_HEADER = b"nightlatch/1\0\0" + API.encode() + b"\0\0\0"
_SILENCE_SECONDS = 30


def inside_run() -> bool:
    return bool(os.environ.get(SOCKET_VARIABLE))


def send_message(kind: str, **texts: str) -> str:
    """Hands one of the agent's messages to whatever supervises it, and returns the reply."""
    return str(request("message", kind=kind, texts=texts))


def request(verb: str, /, **arguments: object) -> Any:
    """What went wrong at the other end is raised here."""
    if not inside_run():
        raise NightlatchError("This is for an agent that `nightlatch run` started.")
    reply = _exchange(_HEADER + encode({"verb": verb, "arguments": arguments}).encode()).lstrip(b".")
    if not (reply.startswith(b"=") and reply.endswith(b"\0")):
        raise NightlatchError("The run's guard gave no answer: it has ended, or the request is too large.")
    match json.loads(reply[1:-1]):
        case {"error": message, "rule": rule}:
            raise Denied(message, rule)
        case {"error": message, "refused": refused}:
            raise Refusal(message) if refused else NightlatchError(message)
        case answer:
            return answer["result"]


def encode(value: object) -> str:
    return json.dumps(value, default=_as_object)


def encode_error(error: NightlatchError) -> str:
    kind = {"rule": error.rule} if isinstance(error, Denied) else {"refused": isinstance(error, Refusal)}
    return encode({"error": str(error), **kind})


def _as_object(value: object) -> dict[str, Any]:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{type(value).__name__} cannot be sent to the run's guard")


def _exchange(data: bytes) -> bytes:
    try:
        with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as reply:
            link.settimeout(_SILENCE_SECONDS)
            link.connect(os.environ[SOCKET_VARIABLE])
            link.sendall(data)
            link.shutdown(socket.SHUT_WR)
            return reply.read()
    except OSError as error:
        raise NightlatchError(f"The run's guard does not answer: {error}") from error
