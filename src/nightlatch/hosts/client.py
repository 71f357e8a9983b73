"""The thin client: hands one hook event to the daemon and prints the answer.

It runs before and after every tool call, so it loads nothing but `_socket` until something goes wrong.

A request is VERSION, the workspace, the host and the environment's NAME=VALUE entries, joined by NUL; then
END_OF_HEADER and the event. The daemon sends a BEAT before it acts and every second while it works, then
ANSWER, what the hook is to print, and a NUL. So a request that got no beat was not acted on, and only such a
request is ever sent again.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix
import sys

VERSION = b"nightlatch/1"
END_OF_HEADER = b"\0\0\0"
BEAT = b"."
ANSWER = b"="
ANYWHERE = "*"
"""The workspace of a user-wide hook, which also fires in folders that nobody has asked to guard."""

MAX_EVENT_BYTES = 32 << 20
DEADLINE_SECONDS = 110
SILENCE_SECONDS = 8
LONGEST_SOCKET_PATH = 100


class Unheard(Exception):
    """Nothing took the request, so it is safe to send again."""


class Silence(Exception):
    """The daemon stopped beating."""

    def __init__(self, link: _socket.socket) -> None:
        self.link = link


class Overdue(Exception):
    """The hook's own deadline has passed. A host lets the tool run once its longer one does."""


def main(host: str, workspace: str, state: str) -> None:
    """Never returns. An empty `workspace` leaves the daemon to find it from the event."""
    _signal.signal(_signal.SIGALRM, _give_up)
    _signal.alarm(DEADLINE_SECONDS)
    run_socket = posix.environ.get(b"NIGHTLATCH_SOCKET")
    address = _decode(run_socket) if run_socket else daemon_address(state)
    payload = request = b""
    try:
        payload = sys.stdin.buffer.read(MAX_EVENT_BYTES + 1)
        request = frame(host, workspace, payload)
        output = exchange(address, request)
    except Exception as error:
        # Under its full name too, or `recovery` would load a second copy with other exception classes.
        sys.modules.setdefault("nightlatch.hosts.client", sys.modules[__name__])
        sys.path.append(__file__.rsplit("/", 3)[0])
        from nightlatch.hosts.recovery import Attempt, recover

        output = recover(
            Attempt(host, workspace, "" if run_socket else state, address, payload, request), error
        )
    if output:
        sys.stdout.buffer.write(output)
        sys.stdout.buffer.flush()
    posix._exit(0)  # skips the interpreter's tidying up, a tenth of the hook's time


def daemon_address(state: str) -> str:
    """Each installation, and each team's project, has a daemon of its own."""
    team = [posix.environ.get(name, b"") for name in (b"NIGHTLATCH_DATABASE_URL", b"NIGHTLATCH_PROJECT")]
    identity = b"".join([_encode(__file__), *team])
    digest = int.from_bytes(identity) % 0xFFFFFFFB  # a prime; hashlib takes milliseconds to load
    return f"{state}/daemon/{digest:08x}.sock"


def frame(host: str, workspace: str, payload: bytes) -> bytes:
    env = [name + b"=" + value for name, value in posix.environ.items()]
    return b"\0".join([VERSION, _encode(workspace), _encode(host), *env]) + END_OF_HEADER + payload


def connect(address: str) -> _socket.socket:
    link = _socket.socket(_socket.AF_UNIX)
    link.settimeout(SILENCE_SECONDS)
    try:
        if len(_encode(address)) > LONGEST_SOCKET_PATH:
            folder, _, address = address.rpartition("/")
            posix.chdir(folder)
        link.connect(address)
    except (FileNotFoundError, ConnectionRefusedError):
        link.close()
        raise Unheard from None
    return link


def exchange(address: str, request: bytes) -> bytes:
    link = connect(address)
    reply = b""
    try:
        link.sendall(request)
        link.shutdown(_socket.SHUT_WR)
        while not reply.endswith(b"\0") and (more := link.recv(65536)):
            reply += more
    except TimeoutError:
        raise Silence(link) from None
    except OSError:
        pass  # the reply so far tells how far the request got
    link.close()
    if not reply:
        raise Unheard
    answer = reply.lstrip(BEAT)
    if not (answer.startswith(ANSWER) and answer.endswith(b"\0")):
        raise ConnectionError("the daemon ended before it had answered")
    return answer[1:-1]


def _give_up(*_: object) -> None:
    raise Overdue


def _encode(text: str) -> bytes:
    return text.encode(sys.getfilesystemencoding(), "surrogateescape")


def _decode(data: bytes) -> str:
    return data.decode(sys.getfilesystemencoding(), "surrogateescape")
