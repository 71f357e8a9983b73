"""Where a task stands, and what is due next. No I/O: `machine.advance` makes one state from another."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from nightlatch.runs.moves import Called, Need


class Stage(NamedTuple):
    """All that the machine knows of a phase."""

    name: str
    has_agent: bool
    retries: int
    returns_to: str


@dataclass(frozen=True)
class Course:
    """All that the machine knows of a workflow."""

    stages: tuple[Stage, ...]
    release: bool = False
    rounds: int = 0
    """If set, a failure at the last gate starts another round, up to this many."""

    def stage(self, name: str) -> Stage:
        return next(stage for stage in self.stages if stage.name == name)


class Shift(NamedTuple):
    """One agent process, as the restore points on either side of it."""

    phase: str
    before: str
    after: str
    theirs: tuple[str, ...] = ()


class Checkpoint(NamedTuple):
    phase: str
    point: str
    shifts: int
    """How many shifts lie before it."""


class Due(StrEnum):
    AGENT = "agent"
    END_OF_AGENT = "end of agent"
    GATE = "gate"
    DISCARD = "discard"
    ROLLBACK = "rollback"
    PAUSE = "pause"
    RELEASE = "release"
    PERSON = "person"
    FINISH = "finish"
    NOTHING = "nothing"


UNSETTLED = (Due.END_OF_AGENT, Due.DISCARD, Due.ROLLBACK)
"""The files have to be put in order before anything else can happen."""
HEAVY = (Due.AGENT, Due.GATE)


class Status(StrEnum):
    RUNNING = "running"
    WAITING = "waiting"
    VERIFIED = "verified"
    ABORTED = "aborted"


@dataclass(frozen=True)
class State:
    course: Course
    route: str
    phases: tuple[str, ...]
    """Those that the route requires, in order."""
    passed: tuple[Checkpoint, ...] = ()
    """One for each of the first so many `phases`, in this round."""
    shifts: tuple[Shift, ...] = ()
    """The agent's work that still stands."""
    working_from: str = ""
    """While an agent runs, the point before it."""
    worked: bool = False
    """The phase's agent has had its turn, so the gate is next."""
    again: Checkpoint | None = None
    """The gate is run again on this checkpoint, without the unfinished work that lies after it."""
    keep_shifts: int | None = None
    """A rollback is due, to this many shifts."""
    discarded: bool = False
    pause: str = ""
    """Why a person has to be called."""
    calls: tuple[Called, ...] = ()
    """Those that are open."""
    retried: tuple[str, ...] = ()
    """A phase's name, for each retry that it has spent."""
    failures: tuple[str, ...] = ()
    """The signature of each failure since a person last stepped in."""
    errors: int = 0
    """Infrastructure errors in a row."""
    not_before: float = 0
    round: int = 1
    round_shifts: int = 0
    """How many shifts lie before this round."""
    accepted_paths: frozenset[str] = frozenset()
    rejected_paths: frozenset[str] = frozenset()
    released: bool = False
    outcome: Status | None = None

    @property
    def phase(self) -> str:
        """The first phase whose gate is still to pass. Empty when there is none."""
        return self.phases[len(self.passed)] if len(self.passed) < len(self.phases) else ""

    @property
    def checkpoint_shifts(self) -> int:
        return self.passed[-1].shifts if self.passed else self.round_shifts

    @property
    def judged_shifts(self) -> tuple[Shift, ...]:
        return self.shifts[: self.again.shifts] if self.again else self.shifts

    @property
    def due(self) -> Due:
        if self.working_from:
            return Due.END_OF_AGENT
        if self.keep_shifts is not None:
            return Due.ROLLBACK if self.discarded else Due.DISCARD
        if self.outcome:
            return Due.NOTHING
        if self.pause:
            return Due.PAUSE
        if self.calls:
            return Due.PERSON
        if not self.phase:
            return Due.RELEASE if self.course.release and not self.released else Due.FINISH
        return Due.AGENT if self.course.stage(self.phase).has_agent and not self.worked else Due.GATE

    @property
    def status(self) -> Status:
        if self.due is Due.NOTHING and self.outcome:
            return self.outcome
        return Status.WAITING if self.due is Due.PERSON else Status.RUNNING

    def needs(self, need: Need) -> bool:
        return any(call.need is need for call in self.calls)
