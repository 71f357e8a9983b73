"""The socket that thin clients talk to. `hosts.client` describes the protocol."""

import os
import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import chdir, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from nightlatch.hosts import client

BEAT_SECONDS = 1.0
MAX_REQUEST_BYTES = client.MAX_EVENT_BYTES + (8 << 20)  # with room for the largest environment


@dataclass(frozen=True, slots=True)
class Request:
    host: str
    workspace: str
    env: Mapping[str, str]
    payload: bytes


class Listener:
    """Answers each request on a thread of its own, with the text that `respond` returns.

    `keep_going` is asked before each request and once a second. When it says no, the requests in hand are
    finished and the rest are left unheard, which sends their clients to the next listener.
    """

    def __init__(self, path: Path, respond: Callable[[Request], str]) -> None:
        self.last_request = time.monotonic()
        self._path, self._respond = path, respond
        self._working: set[socket.socket] = set()
        self._lock = threading.Lock()
        self._threads: list[threading.Thread] = []
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(BEAT_SECONDS)
        self._inode = self._bind()

    def serve(self, keep_going: Callable[[], bool]) -> None:
        done = threading.Event()
        threading.Thread(target=self._beat, args=(done,), daemon=True).start()
        with self._socket:
            while self._take_request(keep_going):
                pass
            if self._is_reachable():
                self._path.unlink(missing_ok=True)
        for thread in self._threads:
            thread.join(client.DEADLINE_SECONDS)
        done.set()

    def _bind(self) -> int:
        """Renames the socket into place once it listens, over any that a dead process left."""
        draft = self._path.with_name(f".{os.getpid()}")
        draft.unlink(missing_ok=True)
        too_long = len(os.fsencode(draft)) > client.LONGEST_SOCKET_PATH
        with chdir(draft.parent) if too_long else nullcontext():
            self._socket.bind(draft.name if too_long else str(draft))
        draft.chmod(0o600)
        self._socket.listen(socket.SOMAXCONN)
        inode = draft.stat().st_ino
        draft.replace(self._path)
        return inode

    def _is_reachable(self) -> bool:
        try:
            return self._path.stat().st_ino == self._inode
        except OSError:
            return False

    def _take_request(self, keep_going: Callable[[], bool]) -> bool:
        try:
            link, _ = self._socket.accept()
        except TimeoutError:
            return self._is_reachable() and keep_going()
        self.last_request = time.monotonic()
        if not keep_going():
            link.close()
            return False
        thread = threading.Thread(target=self._answer, args=(link,), daemon=True)
        self._threads = [thread, *(other for other in self._threads if other.is_alive())]
        thread.start()
        return True

    def _answer(self, link: socket.socket) -> None:
        with link, suppress(OSError):  # a client that has gone needs no answer
            link.settimeout(client.SILENCE_SECONDS)
            request = _receive(link)
            if request is None:
                return
            link.sendall(client.BEAT)  # fails if the client gave up, so that no approval is spent on it
            with self._lock:
                self._working.add(link)
            try:
                output = self._respond(request)
            finally:
                with self._lock:
                    self._working.remove(link)
            link.sendall(client.ANSWER + output.encode() + b"\0")

    def _beat(self, done: threading.Event) -> None:
        while not done.wait(BEAT_SECONDS):
            with self._lock:
                for link in self._working:
                    with suppress(OSError):
                        link.send(client.BEAT)


def _receive(link: socket.socket) -> Request | None:
    data = bytearray()
    while more := link.recv(65536):
        data += more
        if len(data) > MAX_REQUEST_BYTES:
            return None
    header, _, payload = bytes(data).partition(client.END_OF_HEADER)
    match os.fsdecode(header).split("\0"):
        case [version, workspace, host, *entries] if version == client.VERSION.decode():
            return Request(host, workspace, dict(entry.partition("=")[::2] for entry in entries), payload)
    return None
