"""The lower half of the parser: words, with their quotes and expansions."""

import re
from abc import ABC, abstractmethod
from typing import NoReturn, Self

from nightlatch.effects.limits import MAX_DEPTH, TooDeep
from nightlatch.effects.shell.syntax import (
    Arithmetic,
    Array,
    BadSyntax,
    Node,
    Parameter,
    Part,
    Parts,
    ProcessSubstitution,
    Substitution,
    Text,
    Word,
)
from nightlatch.effects.text import unescape

_LITERAL_WORD = re.compile(
    r"""(?:([^ \t\n|&;()<>\\'"$`*?\[{~]++)|'([^']*+)'|"([^"\\$`]*+)")(?=[ \t\n|&;)]|\Z)"""
)
_BARE = re.compile(r"""[^ \t\n|&;()<>\\'"$`]+""")
_IN_QUOTES = re.compile(r'[^"\\$`]+')
_IN_HEREDOC = re.compile(r"[^\\$`]+")
_IN_BRACKETS = re.compile(r"""[^\\'"$`(){}\[\]<>]+|.""", re.DOTALL)
_CONTINUATIONS = re.compile(r"(?:\\\n)*+")
_ANSI_QUOTED = re.compile(r"'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_BACKTICKED = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*|[0-9@*#?$!-]")
_BRACED_NAME = re.compile(r"([!#](?=[\w@*]))?([A-Za-z_]\w*|\d+|[@*#?$!-]|\0\w*)", re.ASCII)
_OPERATOR = re.compile(r":?[-=?+]|##?|%%?|/[/#%]?|\^\^?|,,?|[:@*]|(?=\})")
_OPENERS = {")": "(", "]": "["}


class WordReader(ABC):
    def __init__(self, text: str, depth: int) -> None:
        self.text = text
        self.at = 0
        self.depth = depth
        self._not_arithmetic: set[int] = set()

    @abstractmethod
    def parenthesised(self) -> Node:
        """The commands up to the closing parenthesis of a substitution."""

    @abstractmethod
    def whole(self) -> Node: ...

    @abstractmethod
    def skip_lines(self) -> None: ...

    def fail(self, problem: str) -> NoReturn:
        line = self.text.count("\n", 0, self.at) + 1
        raise BadSyntax(f"{problem} on line {line}")

    def descend(self) -> None:
        if self.depth > MAX_DEPTH:
            raise TooDeep
        self.depth += 1

    def inner(self, text: str) -> Self:
        return type(self)(text, self.depth)

    def take(self, token: str) -> bool:
        found = self.text.startswith(token, self.at)
        if found:
            self.at += len(token)
        return found

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self.text, self.at)
        if found:
            self.at = found.end()
        return found

    def word(self) -> Word | None:
        if literal := self.match(_LITERAL_WORD):
            return literal[literal.lastindex or 0]
        parts: list[Part] = []
        while True:
            bare = self.match(_BARE)
            if bare:
                parts.append(Text(bare[0], False))
            if bare and bare[0][-1] in "?*+@!" and self.take("("):
                parts += (Text("(", False), *self.until(")"), Text(")", False))
            elif bare and bare[0][-1] == "=" and self.take("("):
                parts.append(self.array())
            elif not self._special(parts, quoted=False):
                return tuple(parts) or None

    def array(self) -> Array:
        self.descend()
        items = []
        self.skip_lines()
        while not self.take(")"):
            item = self.word()
            if item is None:
                self.fail("an array is not closed")
            items.append(item)
            self.skip_lines()
        self.depth -= 1
        return Array(items)

    def until(self, closer: str, *, quoted: bool = False) -> Parts:
        """Everything up to the matching bracket, blanks included."""
        self.descend()
        parts: list[Part] = []
        unclosed = 0
        while unclosed or not self.take(closer):
            if not self._special(parts, quoted=quoted):
                plain = self.match(_IN_BRACKETS) or self.fail(f"{closer} is missing")
                unclosed += (plain[0] == _OPENERS.get(closer)) - (plain[0] == closer)
                parts.append(Text(plain[0], quoted))
        self.depth -= 1
        return tuple(parts)

    def arithmetic(self) -> Arithmetic | None:
        """Reads `((...))`, unless it turns out to be two subshells."""
        start = self.at
        if start in self._not_arithmetic or not self.take("(("):
            return None
        parts = self.until(")", quoted=True)
        if self.take(")"):
            return Arithmetic(parts)
        self._not_arithmetic.add(start)
        self.at = start
        return None

    def interpolated(self, closer: str = "") -> Parts:
        """The inside of double quotes or, with no closer, of a heredoc."""
        parts: list[Part] = [Text("", True)]
        while True:
            if plain := self.match(_IN_QUOTES if closer else _IN_HEREDOC):
                parts.append(Text(plain[0], True))
            character = self.text[self.at : self.at + 1]
            if character == closer:
                self.at += len(closer)
                return tuple(parts)
            if character == "\\":
                self._escape(parts, only="$`\\" + closer)
            elif character == "$":
                parts.append(self._dollar(quoted=True))
            elif character == "`":
                parts.append(self._backticks(quoted=True, also_escaped=closer))
            else:
                self.fail("a quote is not closed")

    def _special(self, parts: list[Part], *, quoted: bool) -> bool:
        character = self.text[self.at : self.at + 1]
        if character == "\\":
            self._escape(parts)
        elif character == "'":
            parts += self._single_quotes(expands=quoted)
        elif character == '"':
            self.at += 1
            parts += self.interpolated('"')
        elif character == "$":
            parts.append(self._dollar(quoted=quoted))
        elif character == "`":
            parts.append(self._backticks(quoted=quoted))
        elif character in ("<", ">") and not quoted and self.take(character + "("):
            parts.append(ProcessSubstitution(self.parenthesised(), character == "<"))
        else:
            return False
        return True

    def _escape(self, parts: list[Part], only: str = "") -> None:
        escaped = self.text[self.at + 1 : self.at + 2]
        self.at += 1 + len(escaped)
        if escaped != "\n":
            kept = not escaped or (only and escaped not in only)
            parts.append(Text("\\" + escaped if kept else escaped, True))

    def _single_quotes(self, *, expands: bool) -> Parts:
        end = self.text.find("'", self.at + 1)
        if end < 0:
            self.fail("a quote is not closed")
        inside, self.at = self.text[self.at + 1 : end], end + 1
        # Within "${...}" and arithmetic, single quotes hide a bracket but not a substitution.
        return self.inner(inside).interpolated() if expands else (Text(inside, True),)

    def _backticks(self, *, quoted: bool, also_escaped: str = "") -> Part:
        found = self.match(_BACKTICKED) or self.fail("a backtick is not closed")
        return Substitution(self.inner(re.sub(rf"\\([$`\\{also_escaped}])", r"\1", found[1])).whole(), quoted)

    def _dollar(self, *, quoted: bool) -> Part:
        self.at += 1
        self.match(_CONTINUATIONS)
        if name := self.match(_NAME):
            return Parameter(name[0], quoted)
        if self.take("{"):
            return self._braced(quoted=quoted)
        if self.take("["):
            return Arithmetic(self.until("]", quoted=True))
        if arithmetic := self.arithmetic():
            return arithmetic
        if self.take("("):
            return Substitution(self.parenthesised(), quoted)
        if not quoted and (ansi := self.match(_ANSI_QUOTED)):
            return Text(unescape(ansi[1]), True)
        return Text("" if not quoted and self.text.startswith('"', self.at) else "$", True)

    def _braced(self, *, quoted: bool) -> Parameter:
        name = self.match(_BRACED_NAME) or self.fail("a ${...} is not understood")
        subscript = self.until("]", quoted=True) if self.take("[") else ()
        operator = self.match(_OPERATOR) or self.fail("a ${...} is not understood")
        return Parameter(
            name[2], quoted, name[1] or "", subscript, operator[0], self.until("}", quoted=quoted)
        )
