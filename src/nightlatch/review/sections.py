"""The shape of the morning report. `review --json` prints exactly these fields."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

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


@dataclass(frozen=True)
class Report:
    workspace: str
    policy: str
    warnings: tuple[str, ...]
    queue: tuple[Waiting, ...]
    groups: tuple[Similar, ...]
    outcome_unknown: tuple[Waiting, ...]
    expired: tuple[Waiting, ...]
    open_to_veto: tuple[Vetoable, ...]
    refused: tuple[Refused, ...]
    runs: tuple[Run, ...]
    tasks: tuple[TaskSummary, ...] = ()
    often_rejected: tuple[RejectedOption, ...] = ()
