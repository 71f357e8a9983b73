"""Finds where a heredoc's body ends."""

import re
from dataclasses import dataclass

from nightlatch.effects.shell.syntax import Redirect

DELIMITER = re.compile(r"""(?:[^ \t\n|&;()<>\\'"`]|\\.|'[^']*+'|"[^"\\]*+")++(?![(`'"])""", re.DOTALL)
_QUOTING = re.compile(r"""\\(.)|\$?'([^']*)'|\$?"([^"]*)\"""", re.DOTALL)
_LINE = re.compile(r"([^\n]*+)\n?")
_CONTINUED_LINE = re.compile(r"((?:[^\n\\]++|\\.?)*+)\n?", re.DOTALL)


@dataclass(slots=True)
class Heredoc:
    """One that has been announced, and whose body starts after the next newline."""

    redirect: Redirect
    delimiter: str
    expands: bool

    @classmethod
    def announced(cls, redirect: Redirect, spelling: str) -> "Heredoc":
        spelling = spelling.replace("\\\n", "")
        delimiter = _QUOTING.sub(lambda quoted: quoted[quoted.lastindex or 0], spelling)
        return cls(redirect, delimiter, expands=delimiter == spelling)

    def read(self, text: str, start: int, *, in_substitution: bool) -> tuple[str, int]:
        """The body, and where the commands go on. As in bash, the end of the text ends it too."""
        lines = []
        for found in (_CONTINUED_LINE if self.expands else _LINE).finditer(text, start):
            line = found[1].lstrip("\t") if self.redirect.operator == "<<-" else found[1]
            if not found[0] or self.delimiter == (line.replace("\\\n", "") if self.expands else line):
                start = found.end()
                break
            if in_substitution and line.startswith(self.delimiter) and ")" in line[len(self.delimiter) :]:
                start = found.end(1) - len(line) + len(self.delimiter)
                break
            lines.append(line + "\n")
        return "".join(lines), start
