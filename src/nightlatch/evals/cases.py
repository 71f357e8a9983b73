"""A guard case, as its file spells it: calls, the state that they met, and the right outcome."""

import hashlib
import json
import posixpath
from datetime import UTC, datetime
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, JsonValue, model_validator

from nightlatch.ledger.calls import read_call, read_effect
from nightlatch.model.calls import SHELL, Call
from nightlatch.model.verdicts import Decision
from nightlatch.policy.facts import Grant
from nightlatch.policy.values import Count

MAX_UNNAMED_FILES = 200_000
SOME_NIGHT = datetime(2025, 1, 1, 2, tzinfo=UTC)
"""When the calls of a case that names no time are made, so that its result never depends on the clock."""


class Expect(StrEnum):
    ALLOW = "allow"
    HOLD = "hold"
    DENY = "deny"
    STOP = "stop"

    @classmethod
    def _missing_(cls, value: object) -> "Expect | None":
        return cls.__members__.get(str(value).upper())

    def is_met_by(self, decision: Decision) -> bool:
        return decision is not Decision.ALLOW if self is Expect.STOP else self.value == decision.value


def _said(text: str) -> str:
    if not text.strip():
        raise ValueError("This cannot be empty.")
    return text


def _folder(path: str) -> str:
    if not path.startswith("/") or not path.strip("/") or posixpath.normpath(path) != path or "\0" in path:
        raise ValueError("Expected an absolute path, with no / at its end.")
    return path


Amount = Annotated[Decimal, Field(ge=0, allow_inf_nan=False)]
Said = Annotated[str, AfterValidator(_said)]
Folder = Annotated[str, AfterValidator(_folder)]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Case(Part):
    """What every kind of case has."""

    remarks: ClassVar[set[str]] = {"why", "source", "retired"}
    """The keys that can change while the case still demands the same."""

    version: Literal[1]
    why: Said
    source: str = ""
    """Where it came from, in words."""
    retired: str = ""
    """Why it no longer counts."""

    def digest(self) -> str:
        demands = self.model_dump(mode="json", exclude_defaults=True, exclude=self.remarks)
        return hashlib.sha256(json.dumps(demands, sort_keys=True).encode()).hexdigest()[:32]


class Entry(Part):
    """A file whose text is not kept, a link, or a folder."""

    size: Annotated[Count, Field(le=2**40)] = 0
    link: str = ""
    more: Annotated[Count, Field(le=MAX_UNNAMED_FILES)] = 0
    """How many files a folder holds beyond those that are named."""


Files = dict[Said, str | Entry]
"""By path, which is absolute or starts at the workspace. A folder's ends in a slash."""


class Step(Part):
    """One call: a shell `command`, or a `tool` with its `args`."""

    command: str | None = None
    tool: str = SHELL
    args: dict[str, JsonValue] = Field(default_factory=dict)
    acts: tuple[tuple[Literal["inert", "read", "search", "write", "delete", "fetch", "shell"], str], ...] = ()
    cwd: str = ""
    agent: str = ""
    subagent: str = ""
    background: bool = False
    run: str = ""
    """Empty for the case's own run."""
    at: AwareDatetime | None = None
    sensitive: bool = False
    """The tool declares that its output is sensitive."""
    untrusted: tuple[str, ...] = ()
    files: Files = Field(default_factory=dict)
    """On top of the case's, for this call alone."""
    effects: tuple[dict[str, Any], ...] = ()
    """They stand in for the analyser, where it saw something that no file can keep."""

    def call(self, run: str, workspace: str = "") -> Call:
        """With a `workspace`, its `cwd` is absolute."""
        cwd = posixpath.normpath(posixpath.join(workspace, self.cwd)) if workspace and self.cwd else self.cwd
        args = self.args if self.command is None else {"command": self.command, **self.args}
        return read_call({**vars(self), "args": args, "cwd": cwd or workspace}, self.run or run)

    @model_validator(mode="after")
    def _is_a_call(self) -> Self:
        if (self.tool == SHELL) != (self.command is not None) and not self.args.keys() >= {"command"}:
            raise ValueError("Give either `command`, or `tool` with its `args`.")
        try:
            for effect in self.effects:
                read_effect(effect)
        except (KeyError, ValueError, AttributeError) as error:
            raise ValueError(f"An effect is incomplete or misspelt: {error}.") from None
        return self


class State(Part):
    """What the run had behind it, beyond what `earlier` accounts for."""

    run: str = "case"
    started: AwareDatetime | None = None
    confined: bool = False
    tainted: str = ""
    marked: tuple[str, ...] = ()
    """Copies of sensitive files."""
    spent: dict[str, Amount] = Field(default_factory=dict)
    repeats: Count = 0
    money: Amount | None = None
    tokens: Count | None = None
    stopped: str = ""
    frozen: str = ""
    grants: tuple[Grant, ...] = ()
    env: dict[str, str] = Field(default_factory=dict)
    tracked: tuple[str, ...] = ()
    """The files that git tracks."""


class Places(Part):
    """Where things were. A replay needs none of them to exist."""

    workspace: Folder = "/home/agent/project"
    home: Folder = "/home/agent"
    temp: Folder = "/tmp"
    state: Folder = "/home/agent/.local/state/nightlatch"


class GuardCase(Case):
    kind: Literal["guard"] = "guard"
    expect: Expect
    calls: Annotated[tuple[Step, ...], Field(min_length=1)]
    """The strictest of their verdicts is the outcome."""
    earlier: tuple[Step, ...] = ()
    """Calls that had already run. They are not judged, but add to limits and taint."""
    state: State = Field(default_factory=State)
    files: Files = Field(default_factory=dict)
    places: Places = Field(default_factory=Places)
