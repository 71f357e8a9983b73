"""An HTTP proxy for one connection out of a sandbox, which reaches one checked host and no other."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import urlsplit

import h11

from nightlatch.sandbox.destinations import CONNECT_SECONDS, Destinations, NotAllowed

_CHUNK = 1 << 16
_TLS_HANDSHAKE = b"\x16"
_HOP_BY_HOP = (b"connection", b"host", b"keep-alive", b"proxy-authorization", b"proxy-connection", b"upgrade")
_BODY = (b"content-length", b"transfer-encoding")


@dataclass(frozen=True, slots=True)
class _Target:
    host: str
    port: int
    path: str

    @classmethod
    def of(cls, request: h11.Request, origin: str) -> "_Target":
        is_tunnel = request.method == b"CONNECT"
        url = urlsplit(("//" if is_tunnel else origin) + request.target.decode("ascii"))
        if not url.hostname or not (is_tunnel or url.scheme == "http"):
            raise ValueError("expected CONNECT, or a whole http:// URL")
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        return cls(url.hostname.removesuffix("."), url.port or (443 if is_tunnel else 80), path)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def answer(
    link: socket.socket,
    destinations: Destinations,
    note_blocked: Callable[[str, str], None],
    origin: str = "",
) -> None:
    """With an `origin`, the client takes us for that server, and names only a path."""
    link.settimeout(CONNECT_SECONDS)
    client = h11.Connection(h11.SERVER)
    try:
        request = _next_event(client, link)
        if isinstance(request, h11.Request):
            target = _Target.of(request, origin)
            try:
                _pass_on(link, client, request, target, destinations)
            except NotAllowed as refusal:
                note_blocked(str(target), str(refusal))
                _refuse(link, HTTPStatus.FORBIDDEN, f"Nightlatch blocked {target}: {refusal}.")
    except (h11.ProtocolError, ValueError) as error:
        _refuse(link, HTTPStatus.BAD_REQUEST, f"Nightlatch's proxy cannot read this request: {error}")
    except OSError as error:
        _refuse(link, HTTPStatus.BAD_GATEWAY, f"Nightlatch's proxy could not connect: {error}")


def opens_tls(link: socket.socket, received: bytes = b"") -> bool:
    """Anything else that goes to a download host has to be readable, so that an upload can be refused."""
    link.settimeout(CONNECT_SECONDS)
    return (received or link.recv(1, socket.MSG_PEEK))[:1] in (_TLS_HANDSHAKE, b"")


def forward(link: socket.socket, port: int) -> None:
    with socket.create_connection(("localhost", port), CONNECT_SECONDS) as server:
        _splice(link, server, lambda: _copy(link, server))


def _pass_on(
    link: socket.socket,
    client: h11.Connection,
    request: h11.Request,
    target: _Target,
    destinations: Destinations,
) -> None:
    method = request.method.decode()
    downloads_only = destinations.check(method, target.host, target.port)
    if downloads_only and any(name in _BODY and value != b"0" for name, value in request.headers):
        raise NotAllowed.upload(target.host, target.port)
    upstream = destinations.upstream("https" if method == "CONNECT" else "http", target.host, target.port)
    with upstream.connect() if upstream else destinations.connect(target.host, target.port) as server:
        if method == "CONNECT":
            if upstream:
                server.sendall(
                    f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{upstream.login}\r\n".encode()
                )
                _expect_tunnel(server)
            link.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            if downloads_only and not opens_tls(link, client.trailing_data[0]):
                raise NotAllowed.upload(target.host, target.port)
            server.sendall(client.trailing_data[0])
            _splice(link, server, lambda: _copy(link, server))
            return
        authority = str(target).removesuffix(":80")
        headers = [
            (name, value) for name, value in request.headers.raw_items() if name.lower() not in _HOP_BY_HOP
        ]
        headers += [(b"Host", authority.encode()), (b"Connection", b"close")]
        path = f"http://{authority}{target.path}" if upstream else target.path
        outgoing = h11.Connection(h11.CLIENT)
        head = outgoing.send(h11.Request(method=method, target=path, headers=headers))
        server.sendall(head[:-2] + (upstream.login.encode() if upstream else b"") + b"\r\n")
        _splice(link, server, lambda: _send_body(client, link, outgoing, server))


def _send_body(
    client: h11.Connection, link: socket.socket, outgoing: h11.Connection, server: socket.socket
) -> None:
    """And nothing after it: a second request on the same connection would go unchecked."""
    with suppress(OSError, h11.ProtocolError):
        while isinstance(event := _next_event(client, link), h11.Data):
            server.sendall(outgoing.send(event))
        server.sendall(outgoing.send(h11.EndOfMessage()))


def _expect_tunnel(server: socket.socket) -> None:
    with server.makefile("rb", buffering=0) as reply:
        status = reply.readline(_CHUNK)
        while reply.readline(_CHUNK).strip():
            pass
    if status.split()[1:2] != [b"200"]:
        raise OSError(f"the upstream proxy answered {status.decode(errors='replace').strip()!r}")


def _next_event(connection: h11.Connection, link: socket.socket) -> object:
    while (event := connection.next_event()) is h11.NEED_DATA:
        connection.receive_data(link.recv(_CHUNK))
    return event


def _splice(link: socket.socket, server: socket.socket, send: Callable[[], None]) -> None:
    for end in (link, server):
        end.settimeout(None)
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sender = threading.Thread(target=send, daemon=True)
    sender.start()
    _copy(server, link)
    sender.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(_CHUNK):
            sink.sendall(data)
    with suppress(OSError):
        socket.socket.shutdown(sink, socket.SHUT_WR)  # a TLS socket's own would stop it decrypting the reply


def _refuse(link: socket.socket, status: HTTPStatus, text: str) -> None:
    body = f"{text}\n".encode()
    head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: text/plain\r\nConnection: close\r\n"
    link.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
    link.shutdown(socket.SHUT_WR)
    while link.recv(_CHUNK):  # closing on unread data would reset the connection before the reason is read
        pass
