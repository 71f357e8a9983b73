"""The policy's say on what else happens to a hook's held call, besides joining the queue."""

from typing import Self

from pydantic import Field, model_validator

from nightlatch.policy.values import Seconds, Section
from nightlatch.policy.yaml_files import Mistake

LONGEST_WAIT_SECONDS = 90


class Holds(Section):
    prompt: bool = False
    """An interactive Claude Code asks the person who is there."""
    wait_seconds: Seconds | None = Field(default=None, alias="wait")
    """How long the agent waits for an answer from the page or the command line."""
    defer: bool = False
    """`claude -p` ends at the call, and takes it up again when it is resumed."""

    @model_validator(mode="after")
    def _ends_before_the_hook(self) -> Self:
        if (self.wait_seconds or 0) > LONGEST_WAIT_SECONDS:
            raise Mistake(f"A hook can wait {LONGEST_WAIT_SECONDS}s at most.", "wait")
        return self
