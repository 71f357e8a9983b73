"""The sections of a policy that hold plain settings."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from nightlatch.policy.values import (
    DAY,
    ONE_OR_MORE,
    Amount,
    Bytes,
    Count,
    Name,
    Seconds,
    Section,
    Text,
    Tool,
    listed,
)
from nightlatch.policy.yaml_files import Mistake

_PASSWORD = re.compile(r"(://[^:/]*):[^/]*(?=@)|(?<=[?&;])(?:password|passwd|pwd)=[^&;]*", re.IGNORECASE)

Repeats = Annotated[int, Field(ge=1, strict=True)]


def without_password(url: str) -> str:
    return _PASSWORD.sub(r"\1", url)


class Thresholds(Section):
    """Destroying more than this is held, even when it could be undone."""

    files_per_call: Count = 50
    files_per_run: Count = 200
    items_per_call: Count = 100
    """Rows, or the items in a tool's preview."""


class Budget(Section):
    """What one run may use, with its subagents. Past it, calls are refused."""

    calls: Count | None = None
    seconds: Seconds | None = Field(default=None, alias="time")
    money: Amount | None = None
    tokens: Count | None = None


class Breaker(Section):
    """How often in a row a call may give the same result with nothing changing."""

    repeats: Repeats = 10
    reads: Repeats = 40
    """For a call that changes nothing."""
    waits: Repeats = 400
    """For a command that sleeps between looks."""


class Agent(Section):
    tools: Annotated[tuple[Tool, ...], BeforeValidator(listed), ONE_OR_MORE] = ("*",)
    """Names or globs of the tools that it may use at all."""
    advise_only: bool = False
    """Every change that it makes is a proposal, held for a person."""


class Database(Section):
    url: Text = ""
    """Without a password."""
    url_env: Name = ""
    """The environment variable that holds the URL."""
    kind: Literal["production", "development", "disposable"]

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.url) == bool(self.url_env):
            raise Mistake("Give either url or url_env.")
        if self.url and "://" not in self.url:
            raise Mistake("Expected a URL, such as sqlite:///app.db or postgresql://localhost/app.", "url")
        if without_password(self.url) != self.url:
            raise Mistake("Agents can read this file. Leave the password out, or use url_env.", "url")
        return self


class RestorePoints(Section):
    max_file_bytes: Bytes = Field(default=100 * 2**20, alias="max_file")
    max_total_bytes: Bytes = Field(default=5 * 2**30, alias="max_total")
    keep_seconds: Seconds = Field(default=30 * DAY, alias="keep")


class Approvals(Section):
    expire_seconds: Seconds = Field(default=DAY, alias="expire")
    """How long a request waits for an answer."""
    veto_seconds: Seconds = Field(default=DAY, alias="veto")
    """How long the owner has to veto an L2 action."""

    @property
    def no_seconds(self) -> float:
        """How long a person's no or skip binds. A short `expire` is to make a yes lapse sooner, not a no."""
        return max(self.expire_seconds, DAY)
