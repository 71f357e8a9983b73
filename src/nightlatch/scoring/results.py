"""What a gate gives back. Each is stored with `model_dump(mode="json")` and read with `model_validate`."""

from enum import IntEnum, StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict, computed_field


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Status(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"  # the check could not be made, which says nothing about the work


class Rung(IntEnum):
    WORD = 1
    FILE = 2
    TOOL = 3
    HISTORY = 4
    JUDGEMENT = 5


class Producer(StrEnum):
    AGENT = "agent"
    AGENT_FILE = "agent-file"
    TOOL = "tool"
    HISTORY = "history"
    JUDGE = "judge"


Canary = Literal["failed", "passed", "none"]

_RUNGS = dict(zip(Producer, Rung, strict=True))


class Evidence(Record):
    check: str
    status: Status
    producer: Producer
    summary: str
    findings: tuple[str, ...] = ()
    """Safe to hand to the agent."""
    causes: tuple[str, ...] = ()
    """What went wrong, in words that are the same each time that it does."""
    tampering: bool = False
    canary: Canary | None = None
    """What became of the tests that must fail: "none" if this runner gets none, None if it was not tried."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def rung(self) -> Rung:
        return _RUNGS[self.producer]


class GateResult(Record):
    version: Literal[1] = 1
    status: Status
    point: str
    tree: str
    """The hash of the files that were checked."""
    evidence: tuple[Evidence, ...]
    signature: str
    """Equal for equal failures, and empty for a pass."""
    changed: tuple[str, ...] = ()
    """Every file that the task has changed."""
    sign_off: tuple[str, ...] = ()
    """The `may_change` files among them."""

    @property
    def passed(self) -> bool:
        return self.status is Status.PASS

    @property
    def tampering(self) -> bool:
        return any(item.tampering for item in self.evidence)

    @property
    def findings(self) -> tuple[str, ...]:
        """Safe to hand to the agent: nothing here comes from a run that held hidden tests."""
        return tuple(f"{item.check}: {finding}" for item in self.evidence for finding in item.findings)


class Expectation(Record):
    """How one command behaved before the agent's work."""

    runner: str = ""
    """The test runner that its output showed, if any."""
    passed: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    unloaded: tuple[str, ...] = ()
    """Test files that could not be imported yet."""
    total: int = 0
    """The least number of tests, by the runner's own summary."""
    most_skipped: int | None = None


class History(Record):
    """What a copy's repository takes from the project's."""

    tag: str = ""


class Pins(Record):
    """What the gates hold the work to. It names hidden tests, so it is not for the agent."""

    version: Literal[1] = 1
    origin: str
    """The restore point where the task began."""
    point: str
    """The restore point that holds the pinned files."""
    scripts: tuple[str, ...] = ()
    """The files that the checks, services and set-up run."""
    borrowed: str = ""
    """The stored copy of what was carried over from the workspace."""
    hidden: str = ""
    """The stored copy of the hidden tests."""
    history: History | None = None
    """None if the copies get no repository."""
    activate: bool = False
    """Whether the project's virtual environment goes ahead of the caller's PATH."""
    expected: dict[str, Expectation] = {}
    expected_hidden: dict[str, Expectation] = {}


class Baseline(Record):
    pins: Pins
    problems: tuple[str, ...] = ()
    """Why no agent could pass. For the person: it may quote hidden tests."""
    warnings: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()

    @property
    def broken(self) -> bool:
        return bool(self.problems)
