"""Reads a Makefile's variables and rules. Both sides of every conditional count."""

import os
import re
from dataclasses import dataclass, field

from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.limits import MAX_BYTES
from nightlatch.effects.shell.patterns import expand_glob

_ASSIGNMENT = re.compile(r"(?:(?:export|override)\s++)*+([\w.-]++)\s*+(:{0,3}=|[?+!]=)\s*+(.*)", re.DOTALL)
_RULE = re.compile(r"((?:[^:$]|\$\([^)]*+\)|\$)++)::?([^;]*+)(?:;(.*))?", re.DOTALL)
_REFERENCE = re.compile(r"\$[({]|\$.|[(){}]", re.DOTALL)
_DEFAULTS = {"MAKE": "make", "CC": "cc", "CXX": "c++", "AR": "ar", "RM": "rm -f", "SHELL": "/bin/sh"}
_SILENT_FUNCTIONS = ("info", "warning", "error")


@dataclass(slots=True)
class Rule:
    prerequisites: list[str] = field(default_factory=list)
    recipe: list[str] = field(default_factory=list)


class Makefile:
    def __init__(self, run: Invocation, overrides: dict[str, str]) -> None:
        self.rules: dict[str, Rule] = {}
        self.variables = {**_DEFAULTS, **run.env, "CURDIR": run.cwd, "PWD": run.cwd}
        self.overrides = overrides
        self._run = run
        self._expanding: set[str] = set()
        self._files: set[str] = set()

    def load(self, path: str) -> None:
        if path in self._files:
            return
        self._files.add(path)
        self.variables["MAKEFILE_LIST"] = path
        text = self._run.code(path) or ""
        if text == UNKNOWN:
            self._run.script(text)
        current: list[Rule] = []
        lines = iter(re.sub(r"\\\n\t?", " ", text).split("\n"))
        for line in lines:
            self._run.survey.spend(1)
            if line.startswith("\t"):
                for rule in current:
                    rule.recipe.append(line[1:])
            elif line.startswith("define "):
                body = iter(lambda: next(lines, "endef").strip(), "endef")
                self.variables["".join(line.split()[1:2])] = "\n".join(body)
            elif line := re.sub(r"(?<!\\)#.*", "", line).strip():
                current = self._statement(line, current)

    def _statement(self, line: str, current: list[Rule]) -> list[Rule]:
        keyword, _, rest = line.partition(" ")
        if assignment := _ASSIGNMENT.fullmatch(line):
            self._assign(*assignment.groups())
        elif keyword in ("include", "-include", "sinclude"):
            for path in self.expand(rest).split():
                if UNKNOWN not in path and self._run.disk.exists(os.path.join(self._run.cwd, path)):
                    with self._run.survey:
                        self.load(path)
        elif not keyword.startswith(("ifeq", "ifneq", "ifdef", "ifndef", "else")) and (
            rule := _RULE.fullmatch(line)
        ):
            return self._rule(*rule.groups())
        else:
            self.expand(line)
        return current

    def _assign(self, name: str, operator: str, value: str) -> None:
        if operator == "+=":
            value = f"{self.variables.get(name, '')} {value}"[:MAX_BYTES]
        elif operator == "!=":
            value = self._shell(self.expand(value))
        elif operator.startswith(":"):
            value = self.expand(value).replace("$", "$$")
        if operator != "?=" or name not in self.variables:
            self.variables[name] = value

    def _rule(self, targets: str, prerequisites: str, inline: str | None) -> list[Rule]:
        if assignment := _ASSIGNMENT.fullmatch(prerequisites.strip()):
            self._assign(*assignment.groups())
            return []
        rules = [self.rules.setdefault(name, Rule()) for name in self.expand(targets).split()]
        names = [name for name in self.expand(prerequisites).split() if name != "|"]
        self._run.survey.spend(len(rules) * (1 + len(names) // 16))
        for rule in rules:
            rule.prerequisites += names
            rule.recipe += [inline] if inline else []
        return rules

    def expand(self, text: str) -> str:
        if "$" not in text:
            return text
        stack: list[tuple[str, list[str]]] = [("", [])]  # each open bracket, with the text inside so far
        at = 0
        for token in _REFERENCE.finditer(text):
            stack[-1][1].append(text[at : token.start()])
            at, spelled = token.end(), token[0]
            if spelled in ("$(", "${") or (spelled in "({" and len(stack) > 1):
                stack.append((spelled, []))
            elif spelled in ")}" and len(stack) > 1:
                opener, pieces = stack.pop()
                inside = "".join(pieces)
                stack[-1][1].append(self._reference(inside) if "$" in opener else opener + inside + spelled)
            else:
                stack[-1][1].append(
                    self._reference(spelled[1]) if spelled[1:] not in ("", "$") else spelled[0]
                )
        return "".join(piece for _, pieces in stack for piece in pieces) + text[at:]

    def _reference(self, inside: str) -> str:
        name, space, arguments = inside.partition(" ")
        value = self._function(name, arguments) if space else self._variable(inside)
        self._run.survey.spend(1 + len(value) // 64)
        return value

    def _variable(self, inside: str) -> str:
        name, colon, change = inside.partition(":")
        if name in self._expanding or UNKNOWN in name:
            return UNKNOWN
        self._expanding.add(name)
        with self._run.survey:
            value = self.expand(self.overrides.get(name, self.variables.get(name, "")))
        self._expanding.remove(name)
        old, _, new = change.partition("=")
        return _substitute(*((old, new) if "%" in old else (f"%{old}", f"%{new}")), value) if colon else value

    def _shell(self, command: str) -> str:
        shell = self._run.child(self._run.argv)
        shell.script(command)
        return " ".join(shell.output.lines()) if shell.output else UNKNOWN

    def _function(self, name: str, text: str) -> str:
        run, arguments = self._run, text.split(",")
        match name, arguments:
            case "shell", _:
                return self._shell(text)
            case "wildcard", _:
                found = [path for it in text.split() for path in expand_glob(it, run.cwd, run.disk)]
                return " ".join(path for path in found if run.disk.exists(os.path.join(run.cwd, path)))
            case "call", [macro, *values]:
                self.variables.update({str(at): it.replace("$", "$$") for at, it in enumerate(values, 1)})
                return self._variable(macro.strip())
            case "patsubst", [old, new, words]:
                return _substitute(old.strip(), new.strip(), words)
            case "addprefix" | "addsuffix", [extra, words]:
                return _substitute("%", f"{extra}%" if name == "addprefix" else f"%{extra}", words)
            case "filter" | "filter-out" | "strip" | "sort" | "firstword" | "lastword", _:
                return arguments[-1].strip()
            case "abspath" | "realpath" | "dir", [path]:
                return (
                    (os.path.dirname(path) or ".") + "/"
                    if name == "dir"
                    else run.resolve(path.strip()) or UNKNOWN
                )
        return "" if name in _SILENT_FUNCTIONS else UNKNOWN


def stem_of(name: str, pattern: str) -> str | None:
    before, percent, after = pattern.partition("%")
    fits = percent and len(name) >= len(pattern) - 1 and name.startswith(before) and name.endswith(after)
    return name[len(before) : len(name) - len(after)] if fits else None


def _substitute(old: str, new: str, words: str) -> str:
    stems = ((word, stem_of(word, old)) for word in words.split())
    return " ".join(word if stem is None else new.replace("%", stem, 1) for word, stem in stems)
