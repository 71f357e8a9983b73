"""What an agent process is asked to do, and how it ended."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from pathlib import Path

from nightlatch.sandbox import Blocked


@dataclass(frozen=True, slots=True)
class Role:
    """Refuses the calls that it can see. What a program changes unseen is for the gate to find."""

    name: str = ""
    may_change: Callable[[str], bool] = lambda path: True
    """Takes a path relative to the job's folder."""
    may_read: Callable[[str], bool] = lambda path: True
    never_uses: tuple[str, ...] = ()
    """Tools, by name or glob."""


@dataclass(frozen=True, slots=True)
class Job:
    run: str
    folder: Path
    """The workspace, or a git worktree of it."""
    confined: bool
    command: Sequence[str] = ()
    """With a preset, arguments to add to its own."""
    preset: str = ""
    brief: str | None = None
    """None passes our own three streams through."""
    role: Role = Role()
    timeout: float | None = None
    hidden: tuple[Path, ...] = ()
    """Such as hidden tests. Calls that name them are refused, and a confined agent cannot see them."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Added to our own."""
    cwd: Path | None = None
    """Where in the folder it starts."""


@dataclass(frozen=True, slots=True)
class Message:
    """From the agent, so none of it is to be trusted."""

    kind: str
    texts: Mapping[str, str]


class How(StrEnum):
    EXITED = "exited"
    STOPPED = "stopped"
    TIMED_OUT = "timed-out"
    BUDGET_SPENT = "budget-spent"
    USAGE_LIMIT = "usage-limit"
    NO_HOOKS = "no-hooks"
    COULD_NOT_START = "could-not-start"


@dataclass(frozen=True, slots=True)
class Ending:
    how: How
    exit_code: int | None = None
    reason: str = ""
    """A sentence, unless it simply exited."""
    summary: str = ""
    """The agent's last words, or the end of its output."""
    resets_at: float | None = None
    """When a usage limit lifts, if the provider said."""
    money: Decimal | None = None
    tokens: int | None = None
    """What a preset's program reported. Both are in the run's budget already."""
    hooked: bool = False
    """Whether a hook or the Python API ever reported in."""
    withheld: tuple[str, ...] = ()
    """The secret variables that a confined agent did not get."""
    blocked: tuple[Blocked, ...] = ()
    tampering: tuple[str, ...] = ()
