"""One command, as seen from outside its sandbox."""

import json
import os
import select
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from nightlatch.model.errors import NightlatchError
from nightlatch.sandbox.keeper import GRACE_SECONDS

OUTPUT_KEPT_BYTES = 1 << 20
_TICK_SECONDS = 0.1
_START_SECONDS = 30
_KILLED = 128 + signal.SIGKILL


class CouldNotStart(NightlatchError):
    """The command or its sandbox never ran."""


@dataclass(frozen=True, slots=True)
class Command:
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str] | None = field(default=None, repr=False)
    """None for our own. A confined command gets it without the secrets."""
    stdin: bytes = b""
    on_output: Callable[[bytes], None] | None = None
    """Is given standard output and error as they come, on another thread."""
    streams: tuple[int, int, int] | None = None
    """Descriptors to use as its standard streams instead. (0, 1, 2) passes ours through."""


@dataclass(frozen=True, slots=True)
class Finished:
    exit_code: int
    """128 and the signal's number, if one ended it."""
    output: str
    """The last MiB of standard output and error."""
    seconds: float
    timed_out: bool = False
    stopped: bool = False

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not (self.timed_out or self.stopped)


class Process:
    """A running command, with all that it starts."""

    def __init__(self, lifeline: socket.socket, command: Command, env: Mapping[str, str]) -> None:
        self._started = time.monotonic()
        self._kept = bytearray()
        self._finished: Finished | None = None
        self._reader: threading.Thread | None = None
        self._line, theirs = socket.socketpair()
        order = {"argv": list(map(os.fspath, command.argv)), "cwd": str(command.cwd), "env": dict(env)}
        try:
            with theirs, ExitStack() as handed_over:
                streams = command.streams or self._streams(command, handed_over)
                socket.send_fds(lifeline, [b"."], [theirs.fileno(), *streams])
            self._line.sendall(json.dumps(order).encode() + b"\n")
            failure = json.loads(self._hear(_START_SECONDS) or '"its sandbox has gone"')
        except OSError as error:
            failure = str(error)
        if failure:
            self._line.close()
            raise CouldNotStart(f"{command.argv[0]} could not start: {failure}")

    @property
    def running(self) -> bool:
        return self._finished is None and not self._has_ended(0)

    @property
    def output(self) -> str:
        """So far."""
        return self._kept[-OUTPUT_KEPT_BYTES:].decode(errors="replace")

    def wait(self, timeout: float | None = None, should_stop: Callable[[], object] | None = None) -> Finished:
        """Ends it at the timeout, or once `should_stop`, which is asked ten times a second, says so."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while self._finished is None and not self._has_ended(_TICK_SECONDS):
            if should_stop and should_stop():
                return self._finish(stopped=True)
            if deadline is not None and time.monotonic() > deadline:
                return self._finish(timed_out=True)
        return self._finish()

    def end(self) -> Finished:
        """SIGTERM to every process, and SIGKILL to those that outlast a short grace."""
        return self._finish(stopped=self.running)

    def _finish(self, *, timed_out: bool = False, stopped: bool = False) -> Finished:
        if self._finished is None:
            with self._line:
                with suppress(OSError):
                    self._line.shutdown(socket.SHUT_WR)
                exit_code = int(self._hear(3 * GRACE_SECONDS) or _KILLED)
            if self._reader:
                self._reader.join(GRACE_SECONDS)
            seconds = time.monotonic() - self._started
            self._finished = Finished(exit_code, self.output, seconds, timed_out, stopped)
        return self._finished

    def _has_ended(self, patience: float) -> bool:
        poll = select.poll()
        poll.register(self._line, select.POLLIN)
        return bool(poll.poll(patience * 1000))

    def _hear(self, patience: float) -> bytes:
        """One line and no more, so that the next one still shows as unread. Empty if none comes."""
        self._line.settimeout(patience)
        with suppress(OSError), self._line.makefile("rb", buffering=0) as lines:
            return lines.readline()
        return b""

    def _streams(self, command: Command, handed_over: ExitStack) -> list[int]:
        stdin = handed_over.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        stdin.write(command.stdin)
        stdin.seek(0)
        ours, theirs = os.pipe()
        handed_over.callback(os.close, theirs)
        self._reader = threading.Thread(target=self._read, args=(ours, command.on_output), daemon=True)
        self._reader.start()
        return [stdin.fileno(), theirs, theirs]

    def _read(self, pipe: int, on_output: Callable[[bytes], None] | None) -> None:
        with open(pipe, "rb", buffering=0) as output:
            while data := output.read(65536):
                self._kept += data
                del self._kept[:-OUTPUT_KEPT_BYTES]
                if on_output:
                    on_output(data)
