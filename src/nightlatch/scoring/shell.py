"""Runs one command in a copy, beside its services, and leaves nothing running."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nightlatch.ledger.redaction import redact_text
from nightlatch.model.errors import NightlatchError
from nightlatch.model.places import state_folder
from nightlatch.policy.confinement import ConfinementTerms
from nightlatch.policy.values import spell_seconds
from nightlatch.sandbox import Command, Confinement, Process, Sandbox, confine_to
from nightlatch.scoring.belongings import redirected
from nightlatch.scoring.spec import Service

TAIL_LINES = 60
TAIL_CHARACTERS = 4000
_POLL_SECONDS = 0.05
_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


@dataclass(frozen=True)
class Ran:
    exit_code: int
    output: str
    timed_out: bool
    ending: str
    """Completes "The command ..."."""


@dataclass(frozen=True)
class Bounds:
    """What every command of a gate is held to."""

    terms: ConfinementTerms | None = None
    """None leaves them unconfined."""
    hidden: tuple[Path, ...] = ()
    should_stop: Callable[[], object] | None = None


@dataclass(frozen=True)
class Shell:
    folder: Path
    originals: Sequence[Path]
    """A command that names one of these by its full path gets the copy instead."""
    env: Mapping[str, str]
    bounds: Bounds
    carried: Sequence[Path]

    def run(self, script: str, timeout: float, services: Sequence[Service] = ()) -> Ran:
        command = self._command(script)
        with Sandbox(self._confinement(), [command, self._expected(script, services)]) as sandbox:
            for service in services:
                self._await(service, sandbox.start(self._command(service.run)), sandbox)
            finished = sandbox.run(command, timeout=timeout, should_stop=self.bounds.should_stop)
        if finished.stopped:
            raise NightlatchError("The gate was stopped.")
        late = f"did not finish in {spell_seconds(timeout)}"
        ending = late if finished.timed_out else f"exited with {finished.exit_code}"
        output = _COLOURS.sub("", finished.output).replace(f"{self.folder}/", "")
        return Ran(finished.exit_code or int(finished.timed_out), output, finished.timed_out, ending)

    def _command(self, script: str) -> Command:
        for original in self.originals:
            copy = bytes(self.folder).replace(b" ", b"\\ ")
            script = (
                script
                if self.folder.is_relative_to(original)
                else redirected(script.encode(), original, copy).decode()
            )
        # Without pipefail, `pytest | tee log` could never fail. `| grep -q` and `| head` end pipes early.
        options = () if re.search(r"\|\s*(grep|head)\b", script) else ("-o", "pipefail")
        return Command(["bash", "--norc", *options, "-c", script], self.folder, self.env)

    def _expected(self, script: str, services: Sequence[Service]) -> Command:
        """The first word, and the files that the others name, have to show in a confined sandbox."""
        words = " ".join([script, *(service.run for service in services)]).split()
        return Command([word.strip("'\"") for word in words if len(word) < 250], self.folder, self.env)

    def _confinement(self) -> Confinement | None:
        if self.bounds.terms is None:
            return None
        usual = confine_to(
            self.folder, self.bounds.terms, state_folder(), hidden=self.bounds.hidden, read_only=self.carried
        )
        related = (self.folder, *self.folder.parents)
        readable = tuple(p for p in usual.read_only if p not in related and not p.is_relative_to(self.folder))
        # Nothing that is written may outlast the copy, or one run could show the hidden tests to the next.
        return replace(usual, writable=(self.folder.parent,), read_only=readable, reserved={})

    def _await(self, service: Service, process: Process, sandbox: Sandbox) -> None:
        port = service.port and f": </dev/tcp/127.0.0.1/{service.port}"
        probe = " && ".join(f"({test})" for test in (port, service.ready) if test)
        deadline, stopped = time.monotonic() + service.timeout, self.bounds.should_stop
        while (
            probe and not sandbox.run(self._command(probe), timeout=service.timeout, should_stop=stopped).ok
        ):
            if not process.running or time.monotonic() > deadline or (stopped and stopped()):
                what = "did not become ready" if process.running else "ended before it was ready"
                raise NightlatchError(f"services: {service.name} {what}.\n{tail(process.output)}")
            time.sleep(_POLL_SECONDS)


def tail(output: str) -> str:
    return redact_text("\n".join(output.strip().splitlines()[-TAIL_LINES:])[-TAIL_CHARACTERS:])
