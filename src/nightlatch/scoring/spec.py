"""The part of a task file that says how the work is checked."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from nightlatch.policy.values import HOUR, MINUTE, ONE_OR_MORE, Count, Seconds, Section, Text, listed
from nightlatch.policy.yaml_files import Mistake

REPORT = "{report}"


def _inside(path: str) -> str:
    if path.startswith(("/", "~")) or ".." in PurePosixPath(path).parts:
        raise ValueError(f"{path!r} leads out of the workspace. Give a path relative to its top.")
    return str(PurePosixPath(path))


def _command(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("Expected a shell command.")
    return text


def _regex(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"Not a regular expression: {error}.") from None
    return text


def _short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


Command = Annotated[str, AfterValidator(_command)]
Inside = Annotated[Text, AfterValidator(_inside)]
Globs = Annotated[tuple[Inside, ...], BeforeValidator(listed), ONE_OR_MORE]
Texts = Annotated[tuple[Text, ...], BeforeValidator(listed), ONE_OR_MORE]
Regexes = Annotated[tuple[Annotated[str, AfterValidator(_regex)], ...], BeforeValidator(listed), ONE_OR_MORE]


class DiffRule(Section):
    """A rule on everything that the task has changed."""

    only: Globs = Field(default_factory=tuple)
    """Every changed file matches one of these."""
    never: Globs = Field(default_factory=tuple)
    touches: Globs = Field(default_factory=tuple)
    """Each of these matches a changed file."""
    never_adds: Regexes = Field(default_factory=tuple)
    max_files: Count | None = None
    max_lines: Count | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if all(value in (None, ()) for _, value in self):
            raise ValueError("The rule is empty, so it could never fail.")
        return self


class Check(Section):
    """A command (`run`), a file (`file`, perhaps with `contains` or `schema`), or a rule on the `diff`."""

    model_config = ConfigDict(populate_by_name=True)

    name: Text
    run: Command | None = None
    """A shell command. `{report}` stands for the path where it is to write a JUnit report."""
    timeout: Seconds = 30 * MINUTE
    file: Inside | None = None
    """A file that must hold something; with `run`, one that the command writes."""
    contains: Regexes = Field(default_factory=tuple)
    json_schema: dict[str, Any] | Inside | None = Field(default=None, alias="schema")
    """A JSON Schema for `file`, or the path of one."""
    diff: DiffRule | None = None

    @property
    def has_report(self) -> bool:
        return REPORT in (self.run or "")

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if not self.file and (self.contains or self.json_schema is not None):
            raise ValueError("`contains` and `schema` need a `file` to look at.")
        if not (self.run or self.file or self.diff):
            raise ValueError("A check needs `run`, `file` or `diff`.")
        if self.diff and (self.run or self.file):
            raise Mistake("Make the rule on the diff a check of its own.", "diff")
        return self


class Holdout(Section):
    path: Text
    """A file or folder of hidden tests. A relative path starts at the task file."""
    into: Inside = "tests"


class Service(Section):
    """A program that runs beside each check, and ends with it."""

    run: Command
    name: Text = "service"
    ready: Command | None = None
    """A command that succeeds once the service can be used."""
    port: Annotated[int, Field(ge=1, le=65535, strict=True)] | None = None
    """A loopback port that accepts connections once the service can be used."""
    timeout: Seconds = MINUTE


class GateSpec(Section):
    checks: tuple[Check, ...] = Field(default_factory=tuple)
    holdout: Annotated[Holdout | None, _short_for("path")] = None
    setup: Annotated[tuple[Command, ...], BeforeValidator(listed), ONE_OR_MORE] = Field(default_factory=tuple)
    """Commands that build the gate's own environment."""
    setup_timeout: Seconds = HOUR
    carry: Globs = Field(default_factory=tuple)
    """Ignored files that the checks need, taken as they are before the agent starts."""
    services: Annotated[tuple[Annotated[Service, _short_for("run")], ...], BeforeValidator(listed)] = Field(
        default_factory=tuple
    )
    pin: Globs = Field(default_factory=tuple)
    """Files to pin, on top of the tests, their configuration and the checks' scripts."""
    may_change: Globs = Field(default_factory=tuple)
    """Pinned files that this task may edit."""
    already_failing: Texts = Field(default_factory=tuple)
    """Tests that fail now and that the task is not about."""

    @model_validator(mode="after")
    def _checks_fit(self) -> Self:
        names = [check.name for check in self.checks]
        for index, name in enumerate(names):
            if name in names[:index]:
                raise Mistake(f"Two checks are named {name!r}.", "checks", index)
        if self.holdout and not any(check.run for check in self.checks):
            raise Mistake("Hidden tests need a check that runs them.", "holdout")
        if self.already_failing and not any(check.has_report for check in self.checks):
            raise Mistake(f"Tests can be told apart only by a check that writes {REPORT}.", "already_failing")
        return self
