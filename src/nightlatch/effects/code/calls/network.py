"""Calls that reach another machine: HTTP, sockets, mail, and the SDKs of well-known services."""

import json
import re

from nightlatch.effects.code.calls.files import FILE
from nightlatch.effects.code.calls.processes import OUTPUT
from nightlatch.effects.code.reading.library import Call
from nightlatch.effects.code.reading.values import Items, Ref, Scope, Value, flattened, text_of
from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.text import SECRET

VERBS = "(?:get|head|options|post|put|patch|delete)"
_BODY = ("json", "data", "body", "content", "files")
_CHANGES = re.compile(
    r"(?:batch_?)?(?:create|delete|del|destroy|remove|put|update|modify|patch|replace|send|post|publish|upload"
    r"|terminate|stop|start|reboot|restart|run|invoke|attach|detach|add|set|write|insert|copy|purge|cancel|refund"
    r"|capture|pay|confirm|merge|edit|push|prune|kill|revoke|authorize|deregister|register|disable|enable|exec"
    r"|sudo|stor|rmd|rename|chat_post|files_upload|scale|drop|trigger|change)(?![a-z]).*|stor(?:binary|lines)"
)
_GIVES_DATA = re.compile(r"list_|describe_|head_|get_|scan|query")
_ONLY_LOCAL = re.compile(
    r"(?i).*(?:client|transport|session|context|config|policy|_keys|presigned\w*|logger)"
)


def client(call: Call) -> Value:
    """A session or connection, which may know the start of its URLs."""
    return Ref(call.callee.name, call.text(None, "base_url", "baseURL", "prefixUrl", "url"))


def connection(call: Call) -> Value:
    scheme = "https" if "HTTPS" in call.callee.name else "http"
    port = call.value(1, "port")
    return Ref(
        call.callee.name, f"{scheme}://{call.text(0, 'host')}" + (f":{port}" if isinstance(port, int) else "")
    )


def by_name(call: Call) -> Value:
    """`post(url, body)`."""
    return send(call, call.method.partition("_")[0], call.text(0, "url"), call.value(1, *_BODY))


def by_argument(call: Call) -> Value:
    """`request(method, url, body)`."""
    return send(call, call.text(0, "method"), call.text(1, "url"), call.value(2, *_BODY))


def by_option(call: Call) -> Value:
    """`fetch(url, {method, body})`, or `request({host, path, method})`."""
    url = call.text(0)
    if isinstance(call.value(0), Scope):
        port = call.text(None, "port", default="80")
        address = (
            f"{call.text(None, 'hostname', 'host', default='localhost')}:{port}{call.text(None, 'path')}"
        )
        url = call.text(None, "url", default=address)
    is_hidden = isinstance(call.value(1), Ref)
    method = call.text(None, "method", default=UNKNOWN if is_hidden else "GET")
    return send(call, method, url, call.value(None, *_BODY))


def send(call: Call, method: str, url: str, body: Value = None) -> Value:
    base = call.callee.subject
    if "://" not in url and base != UNKNOWN:
        url = f"{base.rstrip('/')}/{url.lstrip('/')}" if base else url
    for part in _parts(body):
        call.actions.inspector.pass_on(text_of(part))
        if isinstance(part, Ref) and part.name.startswith(FILE) and UNKNOWN not in part.subject:
            call.actions.inspector.upload(call.actions.placed(part.subject))
    call.actions.request(method, url, None if body is None else serialised(body))
    return OUTPUT


def serialised(value: Value) -> str:
    if isinstance(value, Scope):
        return json.dumps({key: text_of(part) for key, part in value.names.items()}, ensure_ascii=False)
    return text_of(value)


def to_json(call: Call) -> Value:
    is_secret = any(SECRET in text_of(part) for part in _parts(call.value(0)))
    return SECRET if is_secret else serialised(call.value(0))


def _pass_on(call: Call) -> None:
    for part in (part for value in (*call.args, *call.keywords.values()) for part in _parts(value)):
        call.actions.inspector.pass_on(text_of(part))


def _parts(value: Value) -> list[Value]:
    return flattened(value.names.values() if isinstance(value, Scope) else [value])


def serve(call: Call) -> None:
    call.actions.serves = True


def connect(call: Call) -> None:
    address = call.value(0)
    parts = address.values[:2] if isinstance(address, Items) else list(call.args[:2])
    if isinstance(address, Scope):
        parts = [call.value(None, "host"), call.value(None, "port")]
    elif isinstance(address, int):
        parts = [call.value(1) if isinstance(call.value(1), str) else "localhost", address]
    call.actions.peer = ":".join(map(text_of, parts))


def send_bytes(call: Call) -> None:
    address = call.value(1)
    is_datagram = call.method == "sendto" and isinstance(address, Items)
    parts = address.values[:2] if is_datagram and isinstance(address, Items) else [call.actions.peer]
    _pass_on(call)
    call.actions.send(":".join(map(text_of, parts)))


def mail(call: Call) -> None:
    if not call.actions.is_incidental():
        _pass_on(call)
        call.actions.note("code.mail", "sends mail")


def service(call: Call) -> Value:
    """An SDK names its methods after what they do, and AWS's names its commands so."""
    method = call.method
    if method.endswith("Command"):
        method = method[0].lower() + method[1:]
    elif method == "send" and call.callee.name.startswith("@aws-sdk"):
        return OUTPUT
    if call.callee.name.startswith("boto3") and _GIVES_DATA.match(method):
        return OUTPUT
    if _CHANGES.fullmatch(method) and not _ONLY_LOCAL.fullmatch(method):
        name = call.callee.name.partition(".")[0]
        _pass_on(call)
        call.actions.note(
            "code.service", f"calls {call.method} of {name}, which changes something elsewhere", name
        )
    return None
