"""A place where commands run together, and end together."""

import os
import socket
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Self

from nightlatch.sandbox import bubblewrap, keeper, toolchains
from nightlatch.sandbox.confinement import Blocked, Confinement
from nightlatch.sandbox.litter import Janitor, bare_python
from nightlatch.sandbox.network import Gateway
from nightlatch.sandbox.processes import Command, CouldNotStart, Finished, Process
from nightlatch.sandbox.secrets import without_secrets
from nightlatch.sandbox.view import View

_START_SECONDS = 30


class Sandbox:
    """With no confinement, it only sees to it that its processes end.

    A confined one shows the toolchains on our own PATH, and whatever the `expected` commands need to start.
    """

    def __init__(self, confinement: Confinement | None = None, expected: Sequence[Command] = ()) -> None:
        self._confinement, self._expected = confinement, expected
        self._gateway: Gateway | None = None
        self._processes: list[Process] = []
        self._exits = ExitStack()

    @property
    def blocked(self) -> tuple[Blocked, ...]:
        return self._gateway.blocked if self._gateway else ()

    def __enter__(self) -> Self:
        with ExitStack() as exits:
            if self._confinement:
                self._open_confined(self._confinement, exits)
            else:
                self._start_keeper([], [], exits)
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._exits:
            for process in reversed(self._processes):
                process.end()

    def start(self, command: Command) -> Process:
        if not command.argv:
            raise CouldNotStart("The command is empty.")
        self._processes.append(process := Process(self._lifeline, command, self.environment(command.env)))
        return process

    def run(
        self,
        command: Command,
        *,
        timeout: float | None = None,
        should_stop: Callable[[], object] | None = None,
    ) -> Finished:
        """The output of a command that fails ends with the connections that were refused meanwhile."""
        earlier = self.blocked
        finished = self.start(command).wait(timeout, should_stop)
        refused = () if finished.ok else (each for each in self.blocked if each not in earlier)
        notes = "".join(f"\nNightlatch blocked {each.address}: {each.reason}." for each in refused)
        return replace(finished, output=finished.output + notes)

    def environment(self, env: Mapping[str, str] | None) -> Mapping[str, str]:
        """What a command that is given `env` really gets."""
        env = os.environ if env is None else env
        if not (self._confinement and self._gateway):
            return env
        kept = without_secrets(env, self._confinement.passed_env)
        return {**kept, **self._gateway.environment, "TMPDIR": self._view.temp_for(env.get("TMPDIR", ""))}

    def _open_confined(self, confinement: Confinement, exits: ExitStack) -> None:
        janitor = exits.enter_context(Janitor(confinement))
        needs = toolchains.own(confinement.writable)
        for command in self._expected:
            needs += toolchains.needed_by(
                command.argv, command.cwd, command.env or os.environ, confinement.writable
            )
        self._view = View(confinement, needs, janitor.private)
        self._gateway = gateway = exits.enter_context(Gateway(confinement.network, os.environ))
        prefix = bubblewrap.command_line(self._view.arguments())
        gateway.serve(self._start_keeper(prefix, gateway.ports, exits, janitor.leash))

    def _start_keeper(
        self, prefix: list[str], ports: list[int], exits: ExitStack, leash: int = subprocess.DEVNULL
    ) -> list[socket.socket]:
        self._lifeline, theirs = socket.socketpair()
        with theirs, tempfile.TemporaryFile() as complaints:
            process = subprocess.Popen(
                [*prefix, *bare_python(keeper.__file__), str(theirs.fileno()), *map(str, ports)],
                cwd="/",
                env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
                stdin=subprocess.DEVNULL,
                stdout=leash,
                stderr=complaints,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
            theirs.close()
            exits.callback(_wait_for, process)
            exits.callback(self._lifeline.close)
            self._lifeline.settimeout(_START_SECONDS)
            with suppress(OSError):
                handed = [fd for _ in ports for fd in socket.recv_fds(self._lifeline, 1, 1)[1]]
                listeners = [exits.enter_context(socket.socket(fileno=fd)) for fd in handed]
                if self._lifeline.recv(1):
                    return listeners
            complaints.seek(0)
            cause = complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise CouldNotStart(f"The sandbox could not start: {cause or 'it gave no sign of life'}")


def run(
    command: Command,
    confinement: Confinement | None = None,
    *,
    timeout: float | None = None,
    should_stop: Callable[[], object] | None = None,
) -> Finished:
    """One command, in a sandbox of its own."""
    with Sandbox(confinement, [command]) as sandbox:
        return sandbox.run(command, timeout=timeout, should_stop=should_stop)


def _wait_for(process: subprocess.Popen[bytes]) -> None:
    try:
        process.wait(4 * keeper.GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
