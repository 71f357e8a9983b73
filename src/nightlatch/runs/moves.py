"""What can happen to a task. Each move is one ledger event, and these fields are its stored form."""

from dataclasses import dataclass
from enum import StrEnum


class Ending(StrEnum):
    """How an agent process ended, as far as the task is concerned."""

    FINISHED = "finished"  # by itself or by its timeout; the gate judges what it left
    GAVE_UP = "gave up"
    CRASHED = "crashed"  # an infrastructure error, which is no failed attempt
    USAGE_LIMIT = "usage limit"
    OVER_BUDGET = "over budget"
    UNGUARDED = "unguarded"  # its hooks were silent, or the guard's own files changed
    INTERRUPTED = "interrupted"  # by `stop`, a signal or a power cut


class Need(StrEnum):
    """The four things that a person is called for."""

    PAUSED = "paused"
    QUESTION = "question"
    SCOPE = "scope"
    RELEASE = "release"


@dataclass(frozen=True)
class AgentStarted:
    phase: str
    before: str


@dataclass(frozen=True)
class AgentEnded:
    after: str
    ending: Ending
    detail: str = ""
    not_before: float = 0
    """When a usage limit lifts."""
    theirs: tuple[str, ...] = ()
    """What changed meanwhile that is known not to be the agent's work."""


@dataclass(frozen=True)
class GatePassed:
    phase: str
    point: str


@dataclass(frozen=True)
class GateFailed:
    phase: str
    point: str
    signature: str
    """Equal for the same failure."""
    tampering: bool = False
    own: bool = False
    """The fault lies with this phase's agent, so the work does not fall back."""


@dataclass(frozen=True)
class GateBroke:
    """The gate could not be run, through no fault of the work."""

    detail: str


@dataclass(frozen=True)
class Stalled:
    """A worker cannot go on, for a reason that only a person can remove."""

    reason: str


@dataclass(frozen=True)
class Rerouted:
    route: str
    phases: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class Discarded:
    """Names the attempt before a rollback touches it, so that a crash halfway loses nothing."""

    kept: str


@dataclass(frozen=True)
class RolledBack:
    left: tuple[str, ...] = ()
    """What stayed as it was, because somebody has changed it since."""


@dataclass(frozen=True)
class Called:
    call: str
    need: Need
    text: str
    path: str = ""
    """For a change outside the task's paths."""


@dataclass(frozen=True)
class Answered:
    call: str
    by: str
    yes: bool
    text: str = ""
    back_to: str = ""
    """The phase that a person redirects the task to."""


@dataclass(frozen=True)
class Rechecked:
    """The last gate no longer counts: the runner was cut off after it, or the files have changed."""

    reason: str


@dataclass(frozen=True)
class Verified:
    point: str
    branch: str = ""


@dataclass(frozen=True)
class SentBack:
    by: str
    reason: str


@dataclass(frozen=True)
class Aborted:
    by: str
    reason: str


Move = (
    AgentStarted
    | AgentEnded
    | GatePassed
    | GateFailed
    | GateBroke
    | Stalled
    | Rerouted
    | Discarded
    | RolledBack
    | Called
    | Answered
    | Rechecked
    | Verified
    | SentBack
    | Aborted
)

KINDS: dict[type[Move], str] = {
    AgentStarted: "task.agent-started",
    AgentEnded: "task.agent-ended",
    GatePassed: "task.gate-passed",
    GateFailed: "task.gate-failed",
    GateBroke: "task.gate-broke",
    Stalled: "task.stalled",
    Rerouted: "task.rerouted",
    Discarded: "task.discarded",
    RolledBack: "task.rolled-back",
    Called: "task.called",
    Answered: "task.answered",
    Rechecked: "task.rechecked",
    Verified: "task.verified",
    SentBack: "task.sent-back",
    Aborted: "task.aborted",
}
