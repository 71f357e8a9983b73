"""The guard's eyes inside a sandbox, whose temp folder, home, ports and processes are not the machine's."""

import json
import os
import pickle
import socket
import sys
import threading
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

import nightlatch
from nightlatch.effects.scene import Scene
from nightlatch.model.calls import Call
from nightlatch.model.effects import Effect
from nightlatch.model.errors import NightlatchError
from nightlatch.runs.supervision import analyst
from nightlatch.sandbox import Command, Sandbox
from nightlatch.sandbox.litter import bare_python

_PATIENCE_SECONDS = 60
_LONGEST_ANSWER = 64 << 20


class InsideView:
    """Starts its analyst on the first call, and again if the agent has ended it."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._link: socket.socket | None = None
        self._lock = threading.Lock()

    def analyse(self, call: Call, scene: Scene) -> tuple[Effect, ...]:
        question = pickle.dumps((replace(call, env=dict(call.env)), scene))
        with self._lock:
            answer = self._ask(question) or self._ask(question)
        if not answer:
            raise NightlatchError("the analyser in the sandbox gave no answer")
        return self._effects.validate_python(json.loads(answer))

    def close(self) -> None:
        if self._link:
            self._link.close()
        self._link = None

    def _ask(self, question: bytes) -> bytes:
        link = self._link = self._link or self._start()
        try:
            link.sendall(question)
            with link.makefile("rb") as answers:
                if (answer := answers.readline(_LONGEST_ANSWER)).endswith(b"\n"):
                    return answer
        except OSError:
            pass
        self.close()
        return b""

    def _start(self) -> socket.socket:
        self._effects = TypeAdapter(tuple[Effect, ...])
        installed = (
            path for path in sys.path if path.startswith(sys.base_prefix) or path.endswith("-packages")
        )
        argv = [*bare_python(analyst.__file__), *installed, str(Path(nightlatch.__file__).parents[1])]
        ours, theirs = socket.socketpair()
        with theirs, open(os.devnull, "wb") as nowhere:
            streams = (theirs.fileno(), theirs.fileno(), nowhere.fileno())
            self._sandbox.start(Command(argv, Path("/"), streams=streams))
        ours.settimeout(_PATIENCE_SECONDS)
        return ours
