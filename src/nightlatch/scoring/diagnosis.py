"""Tells a set-up that no agent could pass from tests that merely fail."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nightlatch.scoring.expectations import LOAD_ERROR
from nightlatch.scoring.files import Snapshot
from nightlatch.scoring.paths import is_manifest, name_of
from nightlatch.scoring.shell import tail
from nightlatch.scoring.trials import Trial

_NOT_FOUND = (126, 127)
_NO_SUCH_TASK = re.compile(
    r"No rule to make target|Missing script|No module named \w|Error 127|: not found$", re.M
)
_MISSING = re.compile(r"(?:No module named|Cannot find (?:module|package)) '([\w@][\w@/-]*)'")


def missing_modules(trial: Trial) -> set[str]:
    return set(_MISSING.findall(trial.ran.output)) if trial.ran.exit_code != 0 else set()


def why_broken(trial: Trial, tree: Snapshot, borrowed: Path) -> str:
    """Empty if the task's own work could make this check pass."""
    ran = trial.ran
    if ran.exit_code in _NOT_FOUND or (
        ran.exit_code and not trial.tests and _NO_SUCH_TASK.search(ran.output)
    ):
        return f"The command could not start.\n{tail(ran.output)}"
    for module in sorted(missing_modules(trial)):
        if _canonical(module) in set(_dependencies(tree)) or any(
            borrowed.glob(f"*/lib/*/site-packages/{module}")
        ):
            return f"The dependency {module} is not installed where the checks run. Add `setup` to the task."
        if {f"src/{module}.py", f"src/{module}/__init__.py"} & tree.files.keys():
            return (
                f"{module} is in src/, where the checks do not find it. Install the project, or add `setup`."
            )
    if (
        trial.check.has_report
        and trial.cases is None
        and not (ran.timed_out or LOAD_ERROR.search(ran.output))
    ):
        return f"The command {ran.ending} and wrote no JUnit report to {{report}}.\n{tail(ran.output)}"
    return ""


def _dependencies(tree: Snapshot) -> Iterator[str]:
    for path in filter(is_manifest, tree.files):
        with suppress(ValueError, AttributeError, TypeError):
            for requirement in _requirements(path, tree):
                if name := re.match(r"[\w@][\w@/.-]*", str(requirement).strip()):
                    yield _canonical(name[0])


def _requirements(path: str, tree: Snapshot) -> list[object]:
    if name_of(path) == "package.json":
        package = json.loads(tree.text(path))
        return [*package.get("dependencies", ()), *package.get("devDependencies", ())]
    if name_of(path) == "pyproject.toml":
        file = tomllib.loads(tree.text(path))
        project, poetry = file.get("project", {}), file.get("tool", {}).get("poetry", {})
        groups = [
            *project.get("optional-dependencies", {}).values(),
            *file.get("dependency-groups", {}).values(),
        ]
        groups += [project.get("dependencies", ()), poetry.get("dependencies", ())]
        return [requirement for group in groups for requirement in group]
    return list(tree.text(path).splitlines()) if path.endswith((".txt", ".in")) else []


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]", "", name.lower()).removeprefix("python").removeprefix("py")
