"""An agent case, as its file spells it: an agent, its input, and what is asked of the result."""

import shlex
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, PlainSerializer, model_validator

from nightlatch.evals.cases import Case
from nightlatch.policy.values import MINUTE, Seconds, Section
from nightlatch.scoring.scorers.rubric import Rubric, Words
from nightlatch.scoring.spec import Inside

MAX_TRIALS = 1000

Argv = Annotated[
    tuple[Words, ...], BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value)
]
Trials = Annotated[int, Field(ge=1, le=MAX_TRIALS, strict=True)]


class Agent(Section):
    command: Argv = Field(default_factory=tuple)
    """It gets the input on standard input, and its standard output is scored."""
    function: Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")] | None = None
    """As `module:name`. It is called with the input, and what it returns is scored."""
    preset: Literal["claude-code", "codex", "gemini"] | None = None
    args: Argv = Field(default_factory=tuple)
    """Added to the preset's own."""
    timeout: Annotated[Seconds, PlainSerializer(lambda seconds: f"{seconds:.0f}s")] = 10 * MINUTE

    @model_validator(mode="after")
    def _is_one_agent(self) -> Self:
        if sum(map(bool, (self.command, self.function, self.preset))) != 1 or (self.args and not self.preset):
            raise ValueError("Give one of `command`, `function`, or `preset` with its `args`.")
        return self


class AgentCase(Case, Rubric):
    remarks: ClassVar[set[str]] = Case.remarks | {"agent"}

    kind: Literal["agent"]
    agent: Agent
    input: JsonValue = ""
    files: dict[Inside, str | None] = Field(default_factory=dict)
    """Written into the scratch copy first. A null removes the file."""
    setup: str = ""
    """A shell command that is run there next."""
    trials: Trials = 1
    """Every one of them has to pass."""
