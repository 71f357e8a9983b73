"""Turns words into the arguments that a program would get."""

import os
import re
from collections.abc import Callable, Iterable

from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.limits import MAX_BYTES
from nightlatch.effects.own_secrets import OWN_SECRETS, reading
from nightlatch.effects.shell import patterns, syntax
from nightlatch.effects.shell.state import State, Value
from nightlatch.effects.shell.syntax import Node, Parameter, Part, Parts, Text, Word
from nightlatch.effects.survey import Survey
from nightlatch.effects.text import NUMBER, OWN_JOB, SECRET, Stream, taint_of

_SPECIAL = dict.fromkeys(("$", "?", "#", "RANDOM", "SECONDS", "LINENO", "UID", "EPOCHSECONDS"), NUMBER) | {
    "!": OWN_JOB
}
_TILDE = re.compile(r"(\w+=)?~([\w.+-]*)(?=/|$)")
_ARITHMETIC_TARGET = re.compile(r"\b([A-Za-z_]\w*+)\s*+(?:[-+*/]?=(?!=)|\+\+|--)")
_NOT_BRACES = re.compile(r"[\\{},()]")
_LONGEST_TRIMMED = 1024


class Expander:
    """Expands the words of one command. `state` takes up the assignments made on the way."""

    def __init__(
        self, survey: Survey, state: State, remote: str, run: Callable[[Node, State], Stream]
    ) -> None:
        self.state = state
        self.consumers: list[Node] = []
        """The bodies of `>(...)`, which read what the command writes."""
        self._survey = survey
        self._remote = remote
        self._run = run

    def arguments(self, words: Iterable[Word]) -> list[str]:
        found = []
        for word in words:
            if isinstance(word, str):
                found.append(word)
                continue
            cwd = UNKNOWN if self._remote else self.state.cwd
            hidden = "dotglob" in self.state.options
            for field in self._fields(word):
                for pattern in patterns.expand_braces(field):
                    found += patterns.expand_glob(
                        self._tilde(pattern, word), cwd, self._survey.disk, hidden=hidden
                    )
        return found

    def text(self, word: Word) -> str:
        """One string, with no splitting and no globs: an assignment's value, or a heredoc."""
        if isinstance(word, str):
            return word
        text = "".join(" ".join(self._values(part)) for part in word)
        return self._tilde(text, word) if len(text) <= MAX_BYTES else taint_of(text) or UNKNOWN

    def value(self, word: Word) -> Value:
        if not isinstance(word, str) and word and isinstance(word[-1], syntax.Array):
            self.text(word[:-1])
            return tuple(self.arguments(word[-1].items))
        return self.text(word)

    def _tilde(self, text: str, word: Parts) -> str:
        if "~" not in text or not isinstance(word[0], Text) or word[0].quoted:
            return text
        found = _TILDE.match(text)
        if not found:
            return text
        variable = {"": "HOME", "+": "PWD", "-": "OLDPWD"}.get(found[2])
        folder = self.state.text(variable) if variable else os.path.expanduser(f"~{found[2]}")
        return (found[1] or "") + (UNKNOWN if folder.startswith("~") else folder) + text[found.end() :]

    def _fields(self, word: Parts) -> list[str]:
        fields: list[list[str]] = [[]]
        for part in word:
            values = self._values(part)
            if isinstance(part, Parameter | syntax.Substitution) and not part.quoted:
                pieces = [
                    _NOT_BRACES.sub(r"\\\g<0>", piece) or None for piece in self._split(" ".join(values))
                ]
            elif isinstance(part, Text) and not part.quoted:
                pieces = [part.value]
            else:
                pieces = [patterns.quote(value) for value in values]
            if not values and fields[-1] == [""]:  # "$@" with no arguments is no word at all
                fields[-1].clear()
            for index, piece in enumerate(pieces):
                if index:
                    fields.append([])
                if piece is not None:
                    fields[-1].append(piece)
        return ["".join(field) for field in fields if field]

    def _split(self, text: str) -> list[str]:
        separators = self.state.variables.get("IFS", " \t\n")
        if not isinstance(separators, str) or UNKNOWN in separators:
            return [UNKNOWN]
        return re.split(f"[{re.escape(separators)}]+", text) if separators else [text]

    def _values(self, part: Part) -> tuple[str, ...]:
        if isinstance(part, Text):
            return (part.value,)
        values = self._expand(part)
        self._survey.spend(sum(map(len, values)) // 64 + len(values) // 8)
        return values

    def _expand(self, part: Part) -> tuple[str, ...]:
        match part:
            case Parameter():
                return self._parameter(part)
            case syntax.Substitution():
                output = self._run(part.body, self.state)
                return (output.taint or output.text.rstrip("\n"),)
            case syntax.ProcessSubstitution(readable=True):
                return (self._survey.disk.pipe(self._run(part.body, self.state)),)
            case syntax.ProcessSubstitution():
                self.consumers.append(part.body)
                return ("/dev/stdout",)
            case syntax.Arithmetic():
                if names := _ARITHMETIC_TARGET.findall(self.text(part.parts)):
                    self.state = self.state.assign(dict.fromkeys(names, NUMBER))
                return (NUMBER,)
            case syntax.Array():
                self.arguments(part.items)
        return (UNKNOWN,)

    def _parameter(self, part: Parameter) -> tuple[str, ...]:
        values = self._look_up(part.name, self.text(part.subscript))
        operand = self.text(part.operand)
        if part.prefix != "#" and not part.operator.endswith("+"):  # those two tell only whether it is set
            name = "".join(values or ()) if part.prefix else part.name
            if name in OWN_SECRETS and name not in self.state.variables:
                self._survey.effects.append(reading(name))
                return (SECRET,)
        if part.prefix:
            return (NUMBER if part.prefix == "#" else UNKNOWN,)
        missing = values is None or (part.operator.startswith(":") and not any(values))
        operator = part.operator[-1:]
        if operator in ("-", "=") and missing:
            if operator == "=":
                self.state = self.state.assign({part.name: operand})
            return (operand,)
        if values is None:
            return (UNKNOWN,)
        if operator == "+":
            return ("" if missing else operand,)
        if operator in ("", "-", "=", "?"):
            return values
        if part.name == "@" and operator == ":" and operand.isdecimal() and len(operand) < 4:
            return values[max(int(operand) - 1, 0) :]
        return tuple(_edit(value, part.operator, operand) for value in values)

    def _look_up(self, name: str, subscript: str) -> tuple[str, ...] | None:
        if name in _SPECIAL:
            return (_SPECIAL[name],)
        if name.isdecimal() and name != "0":
            name, subscript = "@", str(int(name[:6]) - 1)
        elif name in ("@", "*"):
            name, subscript = "@", name
        if self.state.get(name) is None:
            return None
        items = self.state.array(name)
        if subscript in ("@", "*"):
            return items if subscript == "@" else (" ".join(items),)
        if subscript and not subscript.isdecimal():
            return (UNKNOWN,)
        return items[int(subscript[:6] or 0) :][:1] or ((UNKNOWN,) if UNKNOWN in items else None)


def _edit(value: str, operator: str, operand: str) -> str:
    """`${name%suffix}` and its kin."""
    if UNKNOWN in value + operand or len(value + operand) > _LONGEST_TRIMMED:
        return taint_of(value) or UNKNOWN
    if operator[0] in "#%":
        cuts = range(len(value) + 1)
        for cut in cuts if operator in ("#", "%%") else reversed(cuts):
            head, tail = value[:cut], value[cut:]
            if patterns.matches(head if operator[0] == "#" else tail, operand):
                return tail if operator[0] == "#" else head
        return value
    old, _, new = operand.partition("/")
    if operator in ("/", "//") and old and not re.search(r"[*?\[\\&]", operand):
        return value.replace(old, new, 1 if operator == "/" else -1)
    return {"^^": value.upper(), ",,": value.lower()}.get(operator + operand, UNKNOWN)
