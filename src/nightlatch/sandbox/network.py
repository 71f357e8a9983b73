"""The outside end of a sandbox's network: it answers on sockets that listen on the sandbox's own loopback."""

import selectors
import socket
import threading
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Self

from nightlatch.sandbox.confinement import Blocked, Network
from nightlatch.sandbox.destinations import Destinations

_FIRST_PROXY_PORT = 31280
_MOST_CONNECTIONS = 256
_MOST_BLOCKED_LISTED = 200


class Gateway:
    def __init__(self, network: Network, env: Mapping[str, str]) -> None:
        self._destinations = Destinations(network, env)
        local = (*self._destinations.forwarded, *self._destinations.fronted)
        self._proxy_port = next(port for port in range(_FIRST_PROXY_PORT, 65536) if port not in local)
        self.ports = [self._proxy_port, *local]
        self._blocked: Counter[tuple[str, str]] = Counter()
        self._lock = threading.Lock()
        self._room = threading.BoundedSemaphore(_MOST_CONNECTIONS)

    def __enter__(self) -> Self:
        self._open, self._closing = socket.socketpair()
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()
        self._closing.close()

    @property
    def environment(self) -> dict[str, str]:
        proxy = f"http://127.0.0.1:{self._proxy_port}"
        names = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "localhost,127.0.0.1,::1,0.0.0.0"}
        return {**names, **{name.upper(): value for name, value in names.items()}, "NODE_USE_ENV_PROXY": "1"}

    @property
    def blocked(self) -> tuple[Blocked, ...]:
        with self._lock:
            return tuple(Blocked(*key, count) for key, count in self._blocked.items())

    def serve(self, listeners: list[socket.socket]) -> None:
        """One for each of `ports`. They are ours to close from here on."""
        own = {
            socket.socket(fileno=each.detach()): port
            for each, port in zip(listeners, self.ports, strict=True)
        }
        threading.Thread(target=self._accept, args=(own, self._closing.dup()), daemon=True).start()

    def _accept(self, listeners: dict[socket.socket, int], closing: socket.socket) -> None:
        with selectors.DefaultSelector() as selector:
            for each in (*listeners, closing):
                selector.register(each, selectors.EVENT_READ, each)
            while closing not in (ready := [key.data for key, _ in selector.select()]):
                for listener in ready:
                    with suppress(OSError):
                        link, _ = listener.accept()
                        self._room.acquire()
                        threading.Thread(
                            target=self._answer, args=(link, listeners[listener]), daemon=True
                        ).start()
        for each in (*listeners, closing):
            each.close()

    def _answer(self, link: socket.socket, port: int) -> None:
        from nightlatch.sandbox import proxy  # most runs never connect, and need not wait for its imports

        try:
            with link, suppress(OSError):
                if port == self._proxy_port:
                    proxy.answer(link, self._destinations, self._note_blocked)
                elif port in self._destinations.fronted and not proxy.opens_tls(link):
                    proxy.answer(link, self._destinations, self._note_blocked, f"http://localhost:{port}")
                else:
                    proxy.forward(link, port)
        finally:
            self._room.release()

    def _note_blocked(self, address: str, reason: str) -> None:
        with self._lock:
            has_room = (address, reason) in self._blocked or len(self._blocked) < _MOST_BLOCKED_LISTED
            self._blocked[(address[:300], reason) if has_room else ("other hosts", "too many to list")] += 1
