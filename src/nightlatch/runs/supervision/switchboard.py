"""The run's own socket. It takes hook events, the Python API, the MCP proxy and the agent's messages."""

import logging
import os
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError, validate_call

from nightlatch.guard import run_socket
from nightlatch.hosts.client import LONGEST_SOCKET_PATH
from nightlatch.hosts.fields import parse_object, section, text
from nightlatch.hosts.host import cause_of
from nightlatch.hosts.listener import Listener, Request
from nightlatch.hosts.responder import Responder
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.errors import NightlatchError
from nightlatch.runs.supervision.counter import VERBS, Counter
from nightlatch.runs.supervision.run_gate import RunGate

_ROOM_FOR_THE_NAME = 40


class Switchboard:
    def __init__(self, gate: RunGate, counter: Counter) -> None:
        self._hooks = Responder(lambda request, event: gate, run=gate.job.run)
        self._counter = counter
        self._checked: dict[str, Callable[..., object]] = {}
        self.has_reported = False

    @contextmanager
    def listening(self) -> Iterator[Path]:
        """Yields the socket, which is alone in its folder."""
        is_short = len(os.fsencode(tempfile.gettempdir())) + _ROOM_FOR_THE_NAME < LONGEST_SOCKET_PATH
        with tempfile.TemporaryDirectory(prefix="nightlatch-", dir=None if is_short else "/tmp") as folder:
            address, closing = Path(folder, "run.sock").resolve(), threading.Event()
            listener = Listener(address, self._respond)
            thread = threading.Thread(
                target=listener.serve, args=(lambda: not closing.is_set(),), daemon=True
            )
            thread.start()
            try:
                yield address
            finally:
                closing.set()
                with socket.socket(socket.AF_UNIX) as knock, suppress(OSError):
                    knock.connect(str(address))
                thread.join()

    def _respond(self, request: Request) -> str:
        if request.host != run_socket.API:
            self.has_reported = True
            return self._hooks(request)
        try:
            return run_socket.encode({"result": self._serve(request.payload)})
        except NightlatchError as error:
            return run_socket.encode_error(error)
        except ValidationError as error:
            return run_socket.encode_error(
                NightlatchError(f"The request is malformed: {error.errors()[0]['msg']}.")
            )
        except Exception as error:
            logging.exception("A request from the agent failed")
            return run_socket.encode_error(NightlatchError(redact_text(cause_of(error))))

    def _serve(self, payload: bytes) -> object:
        fields = parse_object(payload, "the request")
        verb = text(fields, "verb")
        if verb not in VERBS:
            raise NightlatchError(f"An agent cannot {verb[:40]!r}: the run's socket can only ask.")
        self.has_reported |= verb in ("ask", "mcp")
        if verb not in self._checked:
            self._checked[verb] = validate_call(getattr(self._counter, verb))
        return self._checked[verb](**section(fields, "arguments"))
