"""Programs that run another command: here, from a package, or on another machine."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs.actions import perform
from nightlatch.effects.programs.arguments import Arguments, parse
from nightlatch.effects.programs.catalogue import Entry, built_in_name
from nightlatch.effects.programs.patterns import COMMAND_ROLES

_PACKAGE = re.compile(r"(?:@([\w.-]+)/)?(\w[\w.-]*)(?:[@=\[].*)?")
_PROJECT_BINS = ("node_modules/.bin", ".venv/bin", "vendor/bin")
INTERPRETERS = {".py": "python", **dict.fromkeys((".js", ".mjs", ".cjs", ".ts", ".mts", ".tsx"), "node")}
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
        elif self.role == "module":
            inspector.command(["python", "-m", *self.words], cwd=self.cwd)
        elif self.role == "package":
            args = [word for index, word in enumerate(self.words[1:]) if index or word != "--"]
            run_project_tool([program_in_package(self.words[0]), *args], inspector, self.cwd)
        else:
            run_project_tool(self.words, inspector, self.cwd)


def find_wrapped(command: Command, entry: Entry, arguments: Arguments) -> Wrapped | None:
    for pattern in entry.wraps:
        own, start = arguments, len(command.args)
        if pattern.operands and pattern.operands[-1].role in COMMAND_ROLES:
            index = len(pattern.operands) - 1
            if index < len(arguments.operands):
                start = arguments.positions[index]
                own = parse(command.args[: start + 1], entry.syntax)
            elif pattern.operands[-1].role == "script" and command.stdin is not None:
                own = replace(arguments, operands=[*arguments.operands, command.stdin])
        if pattern.match(own.operands, own) is not None:
            captured = dict(pattern.captures(own))
            role = next(role for role in captured if role in COMMAND_ROLES)
            host = captured["host"][-1].replace(UNKNOWN, "?") if "host" in captured else ""
            words = command.args[start:] or captured[role][-1:]
            return Wrapped(role, words, start, host, own.last(*_FOLDER_OPTIONS))
    return None


def program_in_package(package: str) -> str:
    """`prisma` for prisma@5, `angular` for @angular/cli, `ruff` for ruff==0.6."""
    match = _PACKAGE.fullmatch(package)
    if match is None:
        return package
    scope, name = match.groups()
    if scope is None or name.startswith(scope.removesuffix("js")):
        return name
    return scope if name in ("cli", "test") else f"{scope}-{name}"


def run_project_tool(argv: Sequence[str], inspector: Inspector, cwd: str = "") -> None:
    """Runs a command as a project's runner does, with the project's own tools first on the path."""
    name = argv[0]
    if "=" in name:
        argv = ["env", *argv]
    elif built_in_name(name) is None:
        interpreter = INTERPRETERS.get(os.path.splitext(name)[1])
        argv = (
            [interpreter, *argv] if interpreter else [project_tool(name, inspector, cwd) or name, *argv[1:]]
        )
    inspector.command(argv, cwd=cwd)


def project_tool(name: str, inspector: Inspector, cwd: str) -> str | None:
    """The path of a program that the project's dependencies provide."""
    for path in (f"{folder}/{name}" for folder in _PROJECT_BINS):
        real = inspector.resolve(os.path.join(cwd, path))
        if real is not None and os.path.isfile(real):
            return path
    return None
