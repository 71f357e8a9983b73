"""just: a recipe's lines, and those of the recipes that it depends on."""

import os
import re
import textwrap
from dataclasses import dataclass, field

from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.options import Options
from nightlatch.effects.tasks.files import nearest, run_without_file
from nightlatch.effects.text import Stream
from nightlatch.effects.utilities.wrappers import interpreter_of, split_items

_LOOKS_ONLY = (
    "l",
    "n",
    "s",
    "h",
    "V",
    "list",
    "dry-run",
    "show",
    "summary",
    "dump",
    "variables",
    "help",
    "version",
)
_VARIABLE = re.compile(r"(?:export |(alias) )?([\w-]++)\s*+:=\s*+(.*)")
_HEADER = re.compile(r"""@?([\w-]++)((?:[^:'"]|'[^']*+'|"[^"]*+")*+):(?!=)([^#]*+).*""")
_IMPORT = re.compile(r"""(import|mod)\??\s++['"]?([^'"\s]++)""")
_INTERPOLATION = re.compile(r"\{\{([^{}]*+)\}\}")


@dataclass(slots=True)
class _Recipe:
    parameters: list[str]
    needs: list[str]
    lines: list[str] = field(default_factory=list)
    is_alias: bool = False


class _Justfile:
    def __init__(self, run: Invocation) -> None:
        self.run = run
        self.recipes: dict[str, _Recipe] = {}
        self.variables = {"justfile_directory()": run.cwd}
        self._done: set[str] = set()

    def load(self, path: str) -> None:
        recipe = _Recipe([], [])
        for line in (self.run.code(path) or "").split("\n"):
            if line.startswith((" ", "\t")):
                recipe.lines.append(line)
            elif variable := _VARIABLE.fullmatch(line):
                self._define(*variable.groups())
            elif header := _HEADER.fullmatch(line):
                needs = re.findall(r"[\w-]+", header[3])
                recipe = self.recipes[header[1]] = _Recipe(split_items(header[2]), needs)
            elif (imported := _IMPORT.match(line)) and imported[1] == "import":
                with self.run.survey:
                    self.load(os.path.join(os.path.dirname(path), imported[2]))

    def _define(self, alias: str | None, name: str, expression: str) -> None:
        if alias:
            self.recipes[name] = _Recipe([], [expression.strip()], is_alias=True)
        for command in re.findall(r"`([^`]+)`", expression):
            self.run.script(command)
        self.variables.setdefault(name, _value(expression, self.variables))

    def follow(self, name: str, arguments: list[str]) -> None:
        """Takes the recipe's arguments off the list."""
        recipe, values = self.recipes[name], dict(self.variables)
        for parameter in recipe.parameters:
            key, _, default = parameter.partition("=")
            taken = len(arguments) if key.startswith(("*", "+")) else 1
            values[key.lstrip("*+$")] = (
                " ".join(arguments[:taken]) or default or ("" if key[:1] == "*" else UNKNOWN)
            )
            del arguments[:taken]
        self._done.add(name)
        with self.run.survey:
            for need in recipe.needs:
                if need in self.recipes and need not in self._done:
                    self.follow(need, [UNKNOWN] * len(self.recipes[need].parameters))
        body = _INTERPOLATION.sub(lambda it: _value(it[1], values), textwrap.dedent("\n".join(recipe.lines)))
        if body.startswith("#!"):
            self.run.command([*interpreter_of(body), self.run.disk.pipe(Stream(body))])
        else:
            for line in body.replace("\\\n", "").split("\n"):
                self.run.script(line.lstrip("@- \t"))


def _value(expression: str, variables: dict[str, str]) -> str:
    expression = expression.strip()
    literal = re.fullmatch(r"""'([^']*)'|"([^"\\]*)\"""", expression)
    return literal[literal.lastindex or 0] if literal else variables.get(expression, UNKNOWN)


def just(run: Invocation) -> None:
    options = Options(run.args, "f= d= s= justfile= working-directory= show= shell=", in_order=True)
    if options.has(*_LOOKS_ONLY):
        return
    if options.has("c", "command", "set", "choose"):
        run.run_unknown("runs just with options that are not followed")
    paths = options.values("f", "justfile") or nearest(run, ("justfile", "Justfile", ".justfile"))
    if not paths:
        run_without_file(run)
        return
    path = os.path.join(run.cwd, paths[0])
    justfile = _Justfile(
        run.child(run.argv, cwd=options.value("d", "working-directory") or os.path.dirname(path))
    )
    words = options.operands
    while words and "=" in words[0]:
        justfile.variables.update([words.pop(0).partition("=")[::2]])
    justfile.load(path)
    words = words or [name for name, recipe in justfile.recipes.items() if not recipe.is_alias][:1]
    while words:
        name = words.pop(0)
        if name not in justfile.recipes:
            run.note("shell.unresolved", f"runs the just recipe {name}, which could not be found")
            return
        justfile.follow(name, words)
