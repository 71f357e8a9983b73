"""Follows a tool into the named tasks of its project file."""

import json
import re
import shlex
import tomllib
from collections.abc import Iterator
from typing import NamedTuple

from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs.actions import perform
from nightlatch.effects.programs.arguments import parse
from nightlatch.effects.programs.catalogue import Entry
from nightlatch.effects.programs.matching import asks_for_help, judge


class Runner(NamedTuple):
    verbs: tuple[str, ...]
    """What comes before a task's name. An empty one means that nothing need."""
    files: tuple[str, ...]
    table: str
    """The dotted path to the tasks, where `*` is an environment's name."""


RUNNERS = {
    "composer": Runner(("run", "run-script", ""), ("composer.json",), "scripts"),
    "deno": Runner(("task",), ("deno.json",), "tasks"),
    "hatch": Runner(("run",), ("pyproject.toml",), "tool.hatch.envs.*.scripts"),
    "pdm": Runner(("run", ""), ("pyproject.toml",), "tool.pdm.scripts"),
    "pipenv": Runner(("run",), ("Pipfile",), "scripts"),
    "pixi": Runner(("run",), ("pixi.toml",), "tasks"),
    "poe": Runner(("",), ("pyproject.toml",), "tool.poe.tasks"),
    "rye": Runner(("run",), ("pyproject.toml",), "tool.rye.scripts"),
    "task": Runner(("",), ("Taskfile.yml", "Taskfile.yaml", "taskfile.yml", "taskfile.yaml"), "tasks"),
}
_STEP_KEYS = ("deps", "depends-on", "dependencies", "task", "ref", "composite", "chain", "sequence")
_TEXT_KEYS = ("cmd", "cmds", "command", "shell", "defer")
_ARGUMENTS = re.compile(r"\{args(?::[^{}]*)?\}|\{\{\s*\.CLI_ARGS\s*\}\}")
_TEMPLATE = re.compile(r"\{\{[^{}]*\}\}")
_MAX_STEPS = 1000


def inspect_tasks(command: Command, entry: Entry, inspector: Inspector) -> None:
    runner, given = RUNNERS[command.program], parse(command.args, entry.syntax)
    index = int(bool(given.operands) and given.operands[0] in runner.verbs)
    names = given.operands[index:] if command.program == "task" else given.operands[index : index + 1]
    elsewhere = given.has("-d", "--dir", "-t", "--taskfile", "-C", "--directory", "--working-dir")
    if (
        not names
        or (not index and "" not in runner.verbs)
        or elsewhere
        or asks_for_help(command, entry, given)
    ):
        judge(command, entry, inspector)
        return
    tasks = _tasks(runner, inspector)
    names = [name for name in names if "=" not in name]
    if not names or not all(name in tasks for name in names):
        judge(command, entry, inspector)
        return
    if not index and command.program in ("composer", "pdm"):  # their own verbs come before a task's name
        judge(command, entry, inspector)
    args = "" if command.program == "task" else shlex.join(command.args[given.positions[index] + 1 :])
    for text in _commands(names, tasks):
        if text is None:
            perform("unknown", command, inspector)
        else:
            filled, uses = _ARGUMENTS.subn(lambda _: args, text.strip())
            inspector.script(_TEMPLATE.sub(UNKNOWN, filled if uses else f"{filled} {args}"))


def _commands(names: list[str], tasks: dict[str, object]) -> Iterator[str | None]:
    """The shell text of these tasks and of those that they call. None means that there is too much."""
    pending: list[object] = list(names)
    seen: set[str] = set()
    for _ in range(_MAX_STEPS):
        if not pending:
            return
        step = pending.pop(0)
        if isinstance(step, list):
            pending += step
        elif isinstance(step, dict):
            pending += [step[key] for key in _STEP_KEYS if key in step]
            pending += [_joined(key, step[key]) for key in _TEXT_KEYS if key in step]
        elif isinstance(step, str) and (words := step.lstrip("@- ").split()):
            is_new = words[0] in tasks and words[0] not in seen
            if is_new:
                seen.add(words[0])
                pending += [tasks.get(f"{when}{words[0]}") for when in ("pre_", "", "post_")]
            # A task may be named after the program that it runs, as in `pytest = "pytest -q"`.
            if words[0] not in tasks or (len(words) > 1 and not is_new):
                yield step.lstrip("@- ")
    yield None


def _joined(key: str, value: object) -> object:
    """Under `cmd`, a list is the words of one command."""
    return shlex.join(map(str, value)) if key == "cmd" and isinstance(value, list) else value


def _tasks(runner: Runner, inspector: Inspector) -> dict[str, object]:
    for name in runner.files:
        text = inspector.source(name)
        if text is not None:
            return dict(_below(load(name, text.removeprefix("\ufeff")), runner.table.split(".")))
    return {}


def _below(table: object, path: list[str], prefix: str = "") -> Iterator[tuple[str, object]]:
    if not isinstance(table, dict):
        return
    if not path:
        yield from ((f"{prefix}{name}", task) for name, task in table.items())
    elif path[0] == "*":
        for name, environment in table.items():
            yield from _below(environment, path[1:], "" if name == "default" else f"{name}:")
    else:
        yield from _below(table.get(path[0]), path[1:], prefix)


def load(name: str, text: str) -> object:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        if name.endswith((".yml", ".yaml")):
            return YAML(typ="safe").load(text)
        return json.loads(text) if name.endswith(".json") else tomllib.loads(text)
    except (ValueError, YAMLError):
        return None
