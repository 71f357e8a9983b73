"""Follows Rake, Gradle, tox, nox and Invoke into their tasks, as far as those plainly start commands.

A task file is a program, so what is found here can add a hold, and what cannot be read adds none.
"""

import ast
import configparser
import glob
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs.arguments import Arguments, parse
from nightlatch.effects.programs.catalogue import Entry
from nightlatch.effects.programs.matching import judge


class Task(NamedTuple):
    name: str
    needs: list[str]
    commands: list[list[str]]


class Builder(NamedTuple):
    files: tuple[str, ...]
    read: Callable[[str], Iterator[Task]]
    options: tuple[str, ...] = ()
    """Those that name tasks. With none, the operands do."""


_ANY = "*"
"""The task that stands in for any that has no definition of its own."""
_RAKE_START = re.compile(r"""^([ \t]*)(namespace|task)[ (]+[:'"]?([\w:-]*\w)['"]?(.*)$""", re.MULTILINE)
_GRADLE_START = re.compile(
    r"""^([ \t]*)(?:task |val |tasks\.(?:register|create|named)(?:<\w+>)?\(\s*['"])(\w+)(.*\{.*)$""",
    re.MULTILINE,
)
_GRADLE_COMMAND = re.compile(r"\bcommandLine\b(.*)")
_QUOTED = re.compile(r"""['"]([^'"\n]*)['"]""")
_TOX_FACTORS = re.compile(r"^(?:[\w!,{}-]+:\s+)?[-!]?\s*")
_TOX_VALUE = re.compile(r"(?<!\$)\{([^{}\s][^{}]*)\}")


def inspect_build(command: Command, entry: Entry, inspector: Inspector) -> None:
    if BUILDERS[command.program].read is _gradle:
        command = replace(command, args=tuple(map(_gradle_task, command.args)))
    if "run" not in judge(command, entry, inspector) or (folder := inspector.resolve(".")) is None:
        return
    builder, given = BUILDERS[command.program], parse(command.args, entry.syntax)
    paths = [path for it in builder.files for path in (glob.glob(it, root_dir=folder) if "*" in it else [it])]
    tasks: dict[str, list[Task]] = {}
    for path in paths:
        for task in builder.read((inspector.source(path) or "").replace("\r\n", "\n")):
            tasks.setdefault(task.name, []).append(task)
    waiting = _wanted(builder, given)
    if not tasks.keys() >= {*waiting} - {"default"} or waiting == ["default"]:
        waiting.append(_ANY)
    for name in waiting:
        for task in tasks.pop(name, ()):
            waiting += task.needs
            for argv in task.commands:
                inspector.guess(argv)


def _gradle_task(word: str) -> str:
    """A task without the project that it belongs to, whose name says nothing of what it does."""
    name = word if word.startswith("-") else word.rpartition(":")[2]
    return "assemble" if name.endswith("ToMavenLocal") else name


def _wanted(builder: Builder, given: Arguments) -> list[str]:
    if builder.options:
        # nox takes several names after one option.
        named = [name for value in given.values(*builder.options) for name in value.split(",")]
        return [*named, *given.operands] if named else ["default"]
    return [it.partition("[")[0] for it in given.operands if "=" not in it] or ["default"]


def _indented(text: str, start: re.Match[str]) -> str:
    """The lines after an opening one that are indented further, which is how these files mark a block."""
    block = re.compile(rf"(?:\n(?:{start[1]}[ \t].*|[ \t]*(?=\n)))*").match(text, start.end())
    return block[0] if block else ""


def _rake(text: str) -> Iterator[Task]:
    spaces: list[tuple[int, str]] = []
    for start in _RAKE_START.finditer(text):
        indent, word, name, rest = start.groups()
        spaces = [space for space in spaces if space[0] < len(indent)]
        prefix = "".join(f"{space}:" for _, space in spaces)
        if word == "namespace":
            spaces.append((len(indent), name))
            continue
        head, _, inline = rest.partition("{")
        body = inline.rpartition("}")[0] + _indented(text, start)
        needs = re.findall(r"\w[\w:-]*", head) + re.findall(r"""Task\[[:'"]([\w:-]+)""", body)
        yield Task(prefix + name, [*needs, *(prefix + it for it in needs)], [["ruby", "-e", body]])


def _gradle(text: str) -> Iterator[Task]:
    for start in _GRADLE_START.finditer(text):
        body = start[3] + _indented(text, start)
        needs = re.findall(r"\w+", " ".join(re.findall(r"(?:dependsOn|finalizedBy)(.*)", body)))
        commands = [_QUOTED.findall(line) for line in _GRADLE_COMMAND.findall(body)]
        yield Task(start[2], needs, [argv for argv in commands if argv])


def _tox(text: str) -> Iterator[Task]:
    settings = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):
        settings.read_string(text)
    listed = settings.get("tox", "envlist", fallback="") + " " + settings.get("tox", "env_list", fallback="")
    yield Task("default", re.findall(r"[\w.-]+", listed), [])
    for section in settings.sections():
        if section.partition(":")[0] == "testenv":
            keys = ("commands_pre", "commands", "commands_post")
            lines = "\n".join(settings[section].get(key, "") for key in keys).replace("\\\n", " ").split("\n")
            script = "\n".join(_TOX_VALUE.sub(_tox_value, _TOX_FACTORS.sub("", line)) for line in lines)
            yield Task(section.partition(":")[2] or _ANY, [], [["sh", "-c", script]])


def _tox_value(found: re.Match[str]) -> str:
    name, _, default = found[1].replace("_", "").partition(":")
    known = {"posargs": default, "toxinidir": ".", "toxroot": ".", "envpython": "python"}
    return known.get(name, UNKNOWN if name == "env" else f".tox/{name}")


def _python(text: str) -> Iterator[Task]:
    """nox and Invoke both hand a task an object whose `run` starts a command."""
    try:
        module = ast.parse(text)
    except (SyntaxError, ValueError):
        return
    for node in module.body:
        if isinstance(node, ast.FunctionDef):
            calls = [it for it in ast.walk(node) if isinstance(it, ast.Call)]
            runs = [it.args for it in calls if getattr(it.func, "attr", "") in ("run", "sudo") and it.args]
            needs = [it.id for it in ast.walk(node) if isinstance(it, ast.Name)]
            commands = [["sh", "-c", _shell_text(arguments)] for arguments in runs]
            yield Task(node.name, needs, commands)
            yield Task(node.name.replace("_", "-"), [node.name], [])


def _shell_text(arguments: list[ast.expr]) -> str:
    texts = list(map(_text, arguments))
    return shlex.join(texts) if texts[1:] else texts[0]


def _text(node: ast.expr) -> str:
    """A part that is worked out stands as a harmless name, since only what is plain counts here."""
    if isinstance(node, ast.JoinedStr):
        return "".join(map(_text, node.values))
    return str(node.value) if isinstance(node, ast.Constant) else "…"


BUILDERS = {
    **dict.fromkeys(("rake", "rails"), Builder(("Rakefile", "rakelib/*.rake", "lib/tasks/*.rake"), _rake)),
    **dict.fromkeys(("gradle", "gradlew"), Builder(("build.gradle", "build.gradle.kts"), _gradle)),
    **dict.fromkeys(("invoke", "inv"), Builder(("tasks.py",), _python)),
    "nox": Builder(("noxfile.py",), _python, ("-s", "--session", "--sessions", "-e")),
    "tox": Builder(("tox.ini",), _tox, ("-e",)),
}
