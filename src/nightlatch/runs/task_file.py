"""The task file, and the copy of it and its workflow that a run is held to."""

import hashlib
import re
import shlex
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from nightlatch.hosts.presets import PRESETS
from nightlatch.model.errors import NightlatchError
from nightlatch.policy.values import HOUR, Seconds, Section, Text, listed
from nightlatch.policy.yaml_files import Mistake, parse_yaml, read_text, suggest
from nightlatch.runs.risk import Route
from nightlatch.runs.workflow import Workflow, parse_workflow, workflow_text
from nightlatch.scoring.spec import GateSpec, Globs, Inside

_FEWEST_WORDS = 3


def _argv(value: object) -> object:
    """YAML reads the 30 in `[sleep, 30]` as a number."""
    if isinstance(value, list):
        return [str(word) if type(word) is int else word for word in value]
    return shlex.split(value) if isinstance(value, str) else value


def _sentence(text: str) -> str:
    if len(text.split()) < _FEWEST_WORDS:
        raise ValueError(f"{text[:100]!r} says too little. Write a sentence that a reviewer can check.")
    return text


def _goal(text: str) -> str:
    if not text.strip():
        raise ValueError("Say what the agent is to achieve.")
    return text.strip()


def _plain_folder(path: str) -> str:
    if not re.fullmatch(r"[\w][\w./-]*", path):
        raise ValueError("Name a folder of its own, with only letters, digits, dots, dashes and slashes.")
    return path


Argv = Annotated[tuple[str, ...], BeforeValidator(_argv)]
Sentence = Annotated[str, AfterValidator(_sentence)]


class Agent(Section):
    command: Argv = Field(default_factory=tuple)
    preset: Text = ""
    args: Argv = Field(default_factory=tuple)
    """Added to the preset's own."""
    timeout: Seconds = 2 * HOUR
    """For each agent process."""

    @model_validator(mode="before")
    @classmethod
    def _preset_by_name(cls, data: Any) -> Any:
        if isinstance(data, str):
            return {"preset": data}
        command = data.get("command") if isinstance(data, dict) else None
        if isinstance(command, str) and command in PRESETS and "preset" not in data:
            return {"preset" if key == "command" else key: value for key, value in data.items()}
        return data

    @model_validator(mode="after")
    def _is_one_program(self) -> Self:
        if bool(self.command) == bool(self.preset):
            raise ValueError("Give either a `command` or a `preset`.")
        if self.preset and self.preset not in PRESETS:
            hint = suggest(self.preset, PRESETS) or f" Use {', '.join(PRESETS)}, or give a `command`."
            raise ValueError(f"There is no preset {self.preset!r}.{hint}")
        if any("\0" in word for word in (*self.command, *self.args)):
            raise ValueError("The command holds a NUL character.")
        return self


class Thin(Section):
    """What a person signs to take the thin route."""

    coupling: Annotated[tuple[Sentence, ...], BeforeValidator(listed), Field(min_length=1)]
    """What else touches the change, and what was found there."""
    risk_skipped: Sentence


class Task(GateSpec):
    version: Literal[1]
    goal: Annotated[str, AfterValidator(_goal)]
    workflow: Text = "fix"
    agent: Agent
    scope: Globs = Field(default_factory=tuple)
    """The paths that the task is about. Without any, all of them."""
    worktree: bool = False
    notes: Annotated[Inside, AfterValidator(_plain_folder)] | None = None
    rounds: Annotated[int, Field(ge=1, strict=True)] | None = None
    route: Route | None = None
    domain: str = ""
    thin: Thin | None = None

    @model_validator(mode="after")
    def _can_be_proved(self) -> Self:
        if not any(check.run for check in self.checks):
            raise Mistake("A task needs a check with `run`, since only a tool can prove it done.", "checks")
        if self.route is Route.THIN and not self.thin:
            raise Mistake("The thin route needs `thin`, with `coupling` and `risk_skipped`.", "route")
        return self


@lru_cache(maxsize=32)
def _parse_task(text: str, source: str) -> Task:
    return parse_yaml(text, source, Task)


def locate(path: Path) -> Path:
    """A link keeps its own name, so that pointing it elsewhere is a change to the same task."""
    return path.parent.resolve() / path.name


@dataclass(frozen=True)
class Orders:
    """A task file and its workflow, as they were read."""

    path: Path
    task_text: str
    workflow_text: str

    @classmethod
    def read(cls, path: Path) -> "Orders":
        path = locate(path)
        text = read_text(path)
        task = _parse_task(text, str(path))
        orders = cls(path, text, workflow_text(task.workflow, path.parent))
        if task.route and not orders.workflow.has_routes:
            raise NightlatchError(
                f"{path}: The workflow {orders.workflow.name} has no routes. Remove `route`."
            )
        if task.rounds and not orders.workflow.rounds:
            raise NightlatchError(
                f"{path}: The workflow {orders.workflow.name} has no rounds. Remove `rounds`."
            )
        _ = orders.workflow  # a mistake in it shows now, and not at night
        return orders

    @property
    def task(self) -> Task:
        return _parse_task(self.task_text, str(self.path))

    @property
    def workflow(self) -> Workflow:
        return parse_workflow(self.workflow_text, self.task.workflow, self.notes)

    @property
    def holdout(self) -> Path | None:
        holdout = self.task.holdout
        return (self.path.parent / Path(holdout.path).expanduser()).resolve() if holdout else None

    @property
    def edition(self) -> str:
        return hashlib.sha256(repr((self.task_text, self.workflow_text)).encode()).hexdigest()[:16]

    @property
    def name(self) -> str:
        """Safe in a run's name, a branch and a path."""
        return re.sub(r"[^A-Za-z0-9]+", "-", self.path.stem)[:40].strip("-") or "task"

    @property
    def notes(self) -> str:
        return self.task.notes or f"task-notes/{self.name}"
