"""The shapes in which tasks are read. `--json` prints exactly these fields."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class PersonCall:
    """Stands in the queue beside held calls, so it has a `tool` and `args` too."""

    id: str
    run: str
    need: str
    tool: str
    args: Mapping[str, str]
    title: str
    text: str
    at: str
    open: bool
    choices: Mapping[str, str]
    """Each command that closes it, and what that does."""


@dataclass(frozen=True)
class Proof:
    phase: str
    check: str
    status: str
    rung: int
    summary: str
    findings: tuple[str, ...]
    tree: str


@dataclass(frozen=True)
class Decision:
    phase: str
    chosen: str
    rejected: tuple[str, ...]
    why: str
    by: str


@dataclass(frozen=True)
class RejectedOption:
    option: str
    times: int
    why: str
    """The latest time."""


@dataclass(frozen=True)
class TaskSummary:
    run: str
    file: str
    goal: str
    workflow: str
    route: str
    status: str
    """queued, running, ready or interrupted (`run` picks these up), waiting, verified, stale or aborted."""
    verified: bool
    stale: bool
    """Files have changed since the last gate, so the evidence no longer speaks for them."""
    phase: str
    round: int
    attempts: int
    """Agent processes started."""
    failures: int
    errors: int
    """Of the infrastructure."""
    branch: str
    changed: tuple[str, ...]
    sign_off: tuple[str, ...]
    evidence: tuple[Proof, ...]
    """From each gate that stands, and from the failure since, if any."""
    agent_said: str
    """The end of the last agent's output: rung 1, which proves nothing."""
    tampering: tuple[str, ...]
    discarded: tuple[str, ...]
    """Ids for `show` and `salvage`."""
    not_rolled_back: tuple[str, ...]
    """What a rollback left as it was, and why."""
    calls: tuple[PersonCall, ...]
    suggestions: tuple[str, ...]
    decisions: tuple[Decision, ...]
    warnings: tuple[str, ...]
    on_workers: bool
    worker: str
    """The one that has it now."""
    elsewhere: str
    """MACHINE:FOLDER, if `run` began it in another workspace. Only there can it go on, or be found stale."""
    stopped: str = ""
    """Why `run` does no work on it for now: a stop or a freeze."""
    held: tuple[str, ...] = ()
    """Its agents' requests that wait for a person."""
    unmade: tuple[str, ...] = ()
    """Approved requests that no agent of this task will make again, since it has ended."""
