"""The shape of the morning report. `review --json` prints exactly these fields."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from nightlatch.runs.summaries import RejectedOption, TaskSummary


@dataclass(frozen=True)
class Waiting:
    id: str
    run: str
    tool: str
    args: Mapping[str, Any]
    title: str
    rule: str
    reason: str
    asked: int
    expires: str
    """Empty for a task's call for a person, which waits for ever."""
    differs_in: str = ""
    """The settings that tell it from others in the queue that read the same."""


@dataclass(frozen=True)
class Similar:
    id: str
    requests: tuple[str, ...]


@dataclass(frozen=True)
class Vetoable:
    id: str
    run: str
    title: str
    until: str
    undoable: bool = True
    """Without an undo, a veto tells the agent and restores files, and no more."""
    failed: bool = False


@dataclass(frozen=True)
class Refused:
    id: str
    run: str
    tool: str
    args: Mapping[str, Any]
    title: str
    rule: str
    reason: str
    times: int


@dataclass(frozen=True)
class Done:
    @dataclass(frozen=True)
    class Change:
        name: str
        what: str
        uncertain: bool

    id: str
    at: str
    title: str
    level: str
    status: str
    changes: tuple[Change, ...]
    why_uncertain: str
    rows: int
    would_have_been: str
    """In observe mode, "hold" or "deny"."""
    undoes: tuple[str, ...]
    """The actions that it took back, if it is an undo."""
    elsewhere: str = ""
    """The machine that ran it, and alone can undo it, if that is not this one."""
    vetoed: bool = False
    tool_undone: bool = False
    """Its tool's own undo has run, though the action is not wholly undone."""
    grant: str = ""
    """The one on which it ran."""


@dataclass(frozen=True)
class Run:
    id: str
    agent: str
    started: str
    protection: str
    calls: int
    money: str
    tokens: str
    tainted_by: str
    unsaved: tuple[str, ...]
    actions: tuple[Done, ...]
    without_hooks: bool = False
    """Its agent never called a hook, so no call of it was judged."""
    blocked: tuple[str, ...] = ()
    """The connections that the sandbox refused."""
    tampering: tuple[str, ...] = ()
    """With the guard's own files."""
    earlier_actions: int = 0
    """How many more there are than the report has looked at."""
    would_hold: int = 0
    would_deny: int = 0
    """The calls that ran only because of observe mode."""
    over_budget: tuple[str, ...] = ()
    """The budgets that its reported spending has passed. Only a further call would be refused."""


@dataclass(frozen=True)
class Answer:
    """To "can I use last night's work?"."""

    code: Literal["yes", "unverified", "not-yet", "no", "nothing"]
    text: str
    verified: int
    waiting: int
    red: int
    stopped: int
    refused: int
    files: int


@dataclass(frozen=True)
class Red:
    kind: Literal["case", "output", "gate", "stale", "fault", "tampering", "standing", "audit", "redteam"]
    id: str
    """A case's name, a graded output's id, a run, or an audit item."""
    title: str
    why: str
    confirmed: bool = False
    """A person has said that the agent got worse."""


@dataclass(frozen=True)
class Stopped:
    run: str
    where: str
    rule: str
    reason: str


@dataclass(frozen=True)
class SpotCheck:
    run: str
    found: Literal["", "sound", "faulty"]
    """Empty until a person has read it."""


@dataclass(frozen=True)
class Night:
    """From noon on `date` to the next noon, local time."""

    date: str
    runs: int
    seconds: float
    money: float | None
    """None when no host reported it."""
    odd_duration: bool = False
    odd_cost: bool = False


@dataclass(frozen=True)
class Habit:
    """Something amiss in the review itself."""

    code: Literal["long-queue", "hasty", "never-refused", "often-mistaken", "long-review", "empty"]
    facts: Mapping[str, int | str]
    text: str
    advice: str


@dataclass(frozen=True)
class Alert:
    """Something amiss with the guard. The report has its `text`, as a warning."""

    code: Literal[
        "loss",
        "observe",
        "stopped",
        "run-stopped",
        "frozen",
        "undelivered",
        "policy-differs",
        "recovered",
        "connected",
    ]
    facts: Mapping[str, str]
    text: str


@dataclass(frozen=True)
class DraftCase:
    id: str
    cause: str
    title: str
    why: str


@dataclass(frozen=True)
class Report:
    answer: Answer
    workspace: str
    policy: str
    warnings: tuple[str, ...]
    queue: tuple[Waiting, ...]
    groups: tuple[Similar, ...]
    outcome_unknown: tuple[Waiting, ...]
    expired: tuple[Waiting, ...]
    open_to_veto: tuple[Vetoable, ...]
    red: tuple[Red, ...]
    stopped: tuple[Stopped, ...]
    spot_check: SpotCheck | None
    nights: tuple[Night, ...]
    habits: tuple[Habit, ...]
    refused: tuple[Refused, ...]
    tasks: tuple[TaskSummary, ...]
    runs: tuple[Run, ...]
    earlier_runs: int
    """Unreviewed, and older than those that the report has looked at."""
    drafts: tuple[DraftCase, ...]
    often_rejected: tuple[RejectedOption, ...]
    due: tuple[str, ...]
    approved: tuple[Waiting, ...] = ()
    """With a yes that has not been used. `reason` says what it waits for, and `expires` is the approval's."""
