"""What an adapter provides, and the events that it translates its host's into."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from nightlatch.model.calls import Call, Outcome
from nightlatch.model.errors import NightlatchError

JsonObject = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Asked:
    """The host is about to run a tool."""

    call: Call


@dataclass(frozen=True, slots=True)
class Ran:
    call: Call
    outcome: Outcome


@dataclass(frozen=True, slots=True)
class Started:
    """A session starts or resumes."""


@dataclass(frozen=True, slots=True)
class Prompted:
    text: str


@dataclass(frozen=True, slots=True)
class Paused:
    """The agent's turn or session is over."""


@dataclass(frozen=True, slots=True)
class Event:
    run: str
    project: str
    """The folder from which to look for the workspace, for a hook that does not name one."""
    what: Asked | Ran | Started | Prompted | Paused


@dataclass(frozen=True, slots=True)
class Finding:
    """Something that `doctor` tells. A fault means that calls go unguarded, or that none can run."""

    text: str
    fault: bool = False


class Host(Protocol):
    name: str
    title: str
    settings_file: str
    """Where its hooks go, relative to the workspace."""
    guard_event: str
    """The event whose hook can stop a tool."""

    def read_event(self, payload: bytes, env: Mapping[str, str]) -> Event | None:
        """None for an event that does not concern the guard. Bad input raises NightlatchError."""

    def refusal(self, message: str) -> str:
        """What the hook prints to stop a tool. To let it run, the hook prints nothing."""

    def news(self, text: str) -> str:
        """What the hook prints to tell a starting agent something."""

    def failure(self, payload: bytes, cause: str) -> str:
        """What the hook prints when the guard failed: a refusal, unless the event has no tool to stop."""

    def hooks(self, command: str) -> dict[str, JsonObject]:
        """For each event, the handler that runs this hook command."""

    def shell_event(self, command: str, run: str, cwd: Path) -> bytes:
        """The event that the host would send before running a shell command."""

    def refusal_in(self, output: str) -> str | None:
        """The message that the host would find in a hook's output, if that stops the tool."""

    def obstacles(self, workspace: Path, env: Mapping[str, str]) -> list[Finding]:
        """The host's settings that switch hooks off, or would leave the agent waiting at a prompt."""


def could_not_judge(cause: str) -> str:
    return (
        f"Nightlatch could not judge this call, so it did not run: {cause.rstrip('.')}. "
        "Try it once more; if that fails too, stop and tell the user to run `nightlatch doctor`."
    )


def cause_of(error: BaseException) -> str:
    return str(error) if isinstance(error, NightlatchError) else f"{type(error).__name__}: {error}"
