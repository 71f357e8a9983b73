"""What an adapter provides, and the events that it translates its host's into."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from nightlatch.model.calls import Call, Outcome
from nightlatch.model.errors import NightlatchError

JsonObject = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Handover:
    """What this session could do with a held call, other than refuse it."""

    way: Literal["prompt", "defer"]
    output: Callable[[str], str]
    """What the hook prints for that, given the reason."""


@dataclass(frozen=True, slots=True)
class Asked:
    """The host is about to run a tool."""

    call: Call
    again: bool = False
    """The host has asked about this call already, by the same id, and has yet to run it."""
    handover: Handover | None = None


@dataclass(frozen=True, slots=True)
class Ran:
    call: Call
    outcome: Outcome
    was_denied: bool = False
    """The host did not run it, which may be because the guard refused."""
    takes_news: bool = False
    """The hook's answer reaches the agent."""


@dataclass(frozen=True, slots=True)
class Started:
    """A session starts or resumes."""


@dataclass(frozen=True, slots=True)
class Prompted:
    text: str


@dataclass(frozen=True, slots=True)
class Paused:
    """The agent's turn or session is over."""

    can_go_on: bool = False
    """The hook's answer can send it back to work."""


What = Asked | Ran | Started | Prompted | Paused


@dataclass(frozen=True, slots=True)
class Event:
    run: str
    project: str
    """The folder from which to look for the workspace, for a hook that does not name one."""
    what: What


@dataclass(frozen=True, slots=True)
class Finding:
    """Something that `doctor` tells. A fault means that calls go unguarded, or that none can run."""

    text: str
    fault: bool = False


@dataclass(frozen=True, slots=True)
class Layout:
    """How a host's settings file departs from the usual one."""

    comments: bool = False
    flat: bool = False
    """Handlers stand directly under their event, in a file that states its version."""


@dataclass(frozen=True, slots=True)
class Amendment:
    """A change to the text of another of the host's files in the workspace, which goes with the hooks."""

    file: str
    apply: Callable[[str], str]
    revert: Callable[[str], str]


@dataclass(frozen=True, slots=True)
class Trust:
    """What a host wants from its user before it runs a workspace's hooks."""

    lack: Finding
    question: str
    grant: Callable[[], None]


class Host(Protocol):
    name: str
    title: str
    settings_file: str
    """Where its hooks go, relative to the workspace."""
    guard_event: str
    """The event whose hook can stop a tool."""
    layout: Layout
    amendments: tuple[Amendment, ...]

    def user_settings(self, env: Mapping[str, str]) -> Path | None:
        """Where hooks for every folder go, if its events say reliably which folder they are from."""

    def read_event(self, payload: bytes, env: Mapping[str, str]) -> Event | None:
        """None for an event that does not concern the guard. Bad input raises NightlatchError."""

    def assent(self, payload: bytes) -> str:
        """What the hook prints when it has no objection, and nothing to tell."""

    def refusal(self, message: str) -> str:
        """What the hook prints to stop a tool."""

    def news(self, text: str) -> str:
        """What the hook prints to tell a starting agent something."""

    def back_to_work(self, text: str) -> str:
        """What the hook prints to keep an agent from stopping."""

    def notice(self, text: str) -> str:
        """What the hook prints to tell the person something."""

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

    def missing_trust(self, workspace: Path, env: Mapping[str, str]) -> Trust | None:
        """Raises NightlatchError if the host cannot be asked."""


def could_not_judge(cause: str) -> str:
    return (
        f"Nightlatch could not judge this call, so it did not run: {cause.rstrip('.')}. "
        "Try it once more; if that fails too, stop and tell the user to run `nightlatch doctor`."
    )


def cause_of(error: BaseException) -> str:
    return str(error) if isinstance(error, NightlatchError) else f"{type(error).__name__}: {error}"
