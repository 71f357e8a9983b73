"""Programs that run another command: here, from a package, or on another machine."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs.actions import perform
from nightlatch.effects.programs.arguments import Arguments, parse
from nightlatch.effects.programs.catalogue import Entry, built_in_name
from nightlatch.effects.programs.patterns import COMMAND_ROLES

_PACKAGE = re.compile(r"(?:@([\w.-]+)/)?(\w[\w.-]*)(?:[@=\[].*)?")
_PROJECT_BINS = ("node_modules/.bin", ".venv/bin", "vendor/bin")
_FOLDER_OPTIONS = ("--directory", "--cwd")


@dataclass(frozen=True, slots=True)
class Wrapped:
    role: str
    words: Sequence[str]
    start: int
    """Where the wrapper's own arguments end."""
    host: str
    cwd: str

    def inspect(self, command: Command, inspector: Inspector) -> None:
        if self.host:
            perform("fetch", command, inspector, target=self.host)
        if self.role == "script":
            inspector.script(" ".join(self.words), remote=self.host, cwd=self.cwd)
        elif self.host:
            inspector.command(self.words, remote=self.host)
        else:
            name = program_in_package(self.words[0]) if self.role == "package" else self.words[0]
            run_project_tool([name, *self.words[1:]], inspector, self.cwd)


def find_wrapped(command: Command, entry: Entry, arguments: Arguments) -> Wrapped | None:
    for pattern in entry.wraps:
        own, start = arguments, len(command.args)
        if pattern.operands and pattern.operands[-1].role in COMMAND_ROLES:
            if len(arguments.operands) < len(pattern.operands):
                continue
            start = arguments.positions[len(pattern.operands) - 1]
            own = parse(command.args[: start + 1], entry.syntax)
        if pattern.match(own.operands, own) is None:
            continue
        captured = dict(pattern.captures(own))
        role = next(role for role in captured if role in COMMAND_ROLES)
        host = captured["host"][-1].replace(UNKNOWN, "?") if "host" in captured else ""
        words = command.args[start:] or captured[role][-1:]
        if len(words) > 1 and words[1] == "--":
            words = [words[0], *words[2:]] if role == "package" else words
        return Wrapped(role, words, start, host, own.last(*_FOLDER_OPTIONS))
    return None


def program_in_package(package: str) -> str:
    """`prisma` for prisma@5, `angular` for @angular/cli, `ruff` for ruff==0.6."""
    match = _PACKAGE.fullmatch(package)
    if match is None:
        return package
    scope, name = match.groups()
    if scope is None:
        return name
    return (
        scope
        if name in ("cli", "test")
        else name
        if name.startswith(scope.removesuffix("js"))
        else f"{scope}-{name}"
    )


def run_project_tool(argv: Sequence[str], inspector: Inspector, cwd: str = "") -> None:
    """Runs a command as a project's runner does, with the project's own tools first on the path."""
    name = argv[0]
    if name.endswith(".py"):
        argv = ["python", *argv]
    elif "/" not in name and built_in_name(name) is None:
        places = (f"{folder}/{name}" for folder in _PROJECT_BINS)
        found = next((place for place in places if _exists(os.path.join(cwd, place), inspector)), name)
        argv = [found, *argv[1:]]
    inspector.command(argv, cwd=cwd)


def _exists(path: str, inspector: Inspector) -> bool:
    real = inspector.resolve(path)
    return real is not None and os.path.isfile(real)
