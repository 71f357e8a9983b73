"""mise: tasks from its TOML files and its task folders, and `mise exec`."""

import os
import re
import tomllib
from functools import lru_cache
from typing import Any

from nightlatch.effects import fallback
from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.options import Options
from nightlatch.effects.tasks.files import nearest, run_without_file
from nightlatch.effects.text import Stream
from nightlatch.effects.utilities.regexes import fits_glob
from nightlatch.effects.utilities.wrappers import interpreter_of

_FILES = ("mise.toml", ".mise.toml", "mise.local.toml", ".mise.local.toml")
_FOLDERS = ("mise-tasks", ".mise-tasks", ".mise/tasks", "mise/tasks", ".config/mise/tasks")
_LOOKS_ONLY = "current doctor env help latest list ls ls-remote outdated registry tasks version where which"
_SETS_UP = ("i", "install", "reshim", "trust", "use")
_TEMPLATE = re.compile(r"\{\{([^{}]*+)\}\}")


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


@lru_cache(maxsize=8)
def _tasks_in(text: str) -> dict[str, dict[str, Any]]:
    tasks = tomllib.loads(text).get("tasks", {})
    return {name: task if isinstance(task, dict) else {"run": task} for name, task in tasks.items()}


class _Project:
    def __init__(self, run: Invocation, found: list[str]) -> None:
        self.run = run
        self.root = next(
            found[0].removesuffix("/" + it) for it in _FILES + _FOLDERS[::-1] if found[0].endswith("/" + it)
        )
        self.tasks: dict[str, dict[str, Any]] = {}
        self._done: set[str] = set()
        for path in found:
            if path.endswith(".toml"):
                self.tasks |= _tasks_in(run.code(path) or "")

    def follow(self, pattern: str, arguments: list[str]) -> bool:
        """Whether there is such a task."""
        if UNKNOWN in pattern:
            self.run.note("shell.unresolved", "runs a task that is not known until it runs")
            return True
        self.run.survey.spend(len(self.tasks) // 8)
        names = [
            name
            for name, it in self.tasks.items()
            if fits_glob(name, pattern) or pattern in _listed(it.get("alias"))
        ]
        for name in names:
            if name not in self._done:
                self._done.add(name)
                with self.run.survey:
                    self._task(self.tasks[name], arguments)
        return bool(names) or self._file_task(pattern, arguments)

    def _file_task(self, name: str, arguments: list[str]) -> bool:
        for folder in _FOLDERS:
            stem = os.path.join(self.root, folder, *name.split(":"))
            for path in (stem, f"{stem}.sh", f"{stem}/_default"):
                if self.run.disk.exists(path) and not self.run.disk.is_folder(path):
                    self.run.command([path, *arguments], cwd=self.root)
                    return True
        return False

    def _task(self, task: dict[str, Any], arguments: list[str]) -> None:
        folder = os.path.join(self.root, self._fill(str(task.get("dir", ""))))
        steps = _listed(task.get("run"))
        needs = [*_listed(task.get("depends")), *_listed(task.get("depends_post"))]
        for need in needs + [step for step in steps if isinstance(step, dict)]:
            for line in _listed(need.get("tasks", need.get("task")) if isinstance(need, dict) else need):
                name, *given = str(line).split() or [""]
                self.follow(name, given)
        if "file" in task:
            self.run.command([os.path.join(self.root, str(task["file"])), *arguments], cwd=folder)
        scripts = [self._fill(step).strip() for step in steps if isinstance(step, str)]
        for at, script in enumerate(scripts, 1):
            if script.startswith("#!"):
                self.run.command(
                    [*interpreter_of(script), self.run.disk.pipe(Stream(script)), *arguments], cwd=folder
                )
            else:
                passed = ' "$@"' if arguments and at == len(scripts) else ""
                self.run.script(script + passed, cwd=folder, arguments=["sh", *arguments])

    def _fill(self, text: str) -> str:
        return _TEMPLATE.sub(lambda it: self.root if it[1].strip() == "config_root" else UNKNOWN, text)


def mise(run: Invocation) -> None:
    options = Options(run.args, "C= E= j= cd= env= jobs=", in_order=True)
    verb, *rest = options.operands or ["help"]
    if verb == "tasks" and rest[:1] == ["run"]:
        verb, *rest = rest
    if verb in ("exec", "x"):
        cut = rest.index("--") if "--" in rest else len(rest)
        run.script(Options(rest[:cut], "c= command=").value("c", "command"), cwd=options.value("C", "cd"))
        run.command(rest[cut + 1 :], cwd=options.value("C", "cd"))
        return
    is_run = verb in ("run", "r", "watch", "w")
    own = Options(rest if is_run else [verb, *rest], "C= j= o= t= cd= jobs= output=", in_order=True)
    inside = run.child(run.argv, cwd=own.value("C", "cd") or options.value("C", "cd"))
    if own.has("n", "dry-run", "h", "help") or _run_tasks(inside, own.operands or ["default"]):
        return
    if is_run:
        run_without_file(inside)
    elif verb in _SETS_UP and not Options(rest).has("g", "global"):
        inside.run_opaque("sets up the project's tools with mise")
    elif verb not in _LOOKS_ONLY.split():
        fallback.other(run)


def _run_tasks(run: Invocation, words: list[str]) -> bool:
    found = nearest(run, _FILES + _FOLDERS)
    if not found:
        return False
    try:
        project = _Project(run, found)
    except (tomllib.TOMLDecodeError, AttributeError):
        run.note("shell.unparsed", "runs a task from a mise file that cannot be read")
        return True
    groups: list[list[str]] = [[]]
    for word in words:
        groups.append([]) if word == ":::" else groups[-1].append(word)
    known = [project.follow(name, [it for it in rest if it != "--"]) for name, *rest in filter(None, groups)]
    return any(known)
