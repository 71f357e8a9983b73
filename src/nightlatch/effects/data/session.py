"""One connection of a SQL client: the statements that it is given, in order."""

import re
import shlex
from typing import ClassVar

from nightlatch.effects.data.splitting import Dialect, Piece, split
from nightlatch.effects.data.sql import Sort, classify
from nightlatch.effects.data.targets import File, Server, Target, report
from nightlatch.effects.inspection import UNKNOWN, Inspector

_MAX_FILES = 50
_FILE_WORDS = {"ATTACH", "INTO", "TO", "DATABASE"}


class Session:
    """Subclasses add the commands that a client takes for itself."""

    client_command: ClassVar[re.Pattern[str] | None] = None

    def __init__(self, target: Target, dialect: Dialect, inspector: Inspector) -> None:
        self.target = target
        self.dialect = dialect
        self.inspector = inspector
        self._attached: list[File] = []
        self._files_left = _MAX_FILES

    def run(self, text: str) -> None:
        for piece in split(text, self.dialect, self.client_command):
            if piece.tokens:
                self._run_statement(piece)
            else:
                self.obey(piece.text)

    def run_file(self, path: str) -> None:
        self._files_left -= 1
        text = self.inspector.source(path) if self._files_left >= 0 else None
        if text is None:
            self.report(Sort.UNKNOWN, f"{path}, which cannot be read")
        else:
            self.run(text)

    def obey(self, line: str) -> None:
        """A line that `client_command` matched."""
        self.report(Sort.UNKNOWN, line.split()[0])

    def report(self, sort: Sort, what: str) -> None:
        for target in (self.target, *self._attached):
            report(target, sort, what, self.inspector)

    def send_output(self, destination: str) -> None:
        if destination.startswith("|"):
            self.inspector.script(destination[1:])
        elif destination and destination != "stdout":
            self.inspector.write(destination)

    def _run_statement(self, piece: Piece) -> None:
        statement = classify(piece, self.dialect)
        if isinstance(self.target, File):
            if self._reach_other_files(statement.verb, piece.tokens):
                return
        elif statement.verb == "USE" and len(piece.tokens) > 1:
            self.target = self.target.at(database=piece.tokens[1].strip('`"'))
        elif statement.verb in ("DROP", "ALTER") and piece.code.upper().split()[1:2] == ["DATABASE"]:
            report(self.target.at(database=statement.table), statement.sort, piece.code[:60], self.inspector)
            return
        self.report(statement.sort, " on ".join(filter(None, (statement.verb, statement.table))))

    def _reach_other_files(self, verb: str, tokens: tuple[str, ...]) -> bool:
        """An embedded database runs with the client's own rights. True if the statement does nothing else."""
        words = [token.upper() for token in tokens]
        for index, word in enumerate(words[:-2]):
            if word in ("WRITEFILE", "READFILE") and words[index + 1] == "(":
                touch = self.inspector.write if word == "WRITEFILE" else self.inspector.read
                touch(_literal(tokens, index + 2))
        after = [index + 1 for index, word in enumerate(words[:-1]) if word in _FILE_WORDS]
        if not after or verb not in ("ATTACH", "VACUUM", "COPY", "EXPORT"):
            return False
        path = _literal(tokens, after[-1])
        if verb != "ATTACH":
            self.send_output(path)
        elif re.search(r"^\w+:|=", File.named(path).path) or len(self._attached) >= _MAX_FILES:
            report(Server("attached", UNKNOWN), Sort.UNKNOWN, verb, self.inspector)
        else:
            self._attached.append(File.named(path))
        return True


def _literal(tokens: tuple[str, ...], index: int) -> str:
    is_whole = tokens[index][0] in "'\"" and tokens[index + 1 : index + 2] != ("|",)
    return tokens[index][1:-1] if is_whole else UNKNOWN


def words_of(line: str) -> list[str]:
    """The words of a client's own command, which are quoted much as a shell's are."""
    try:
        return shlex.split(line)
    except ValueError:
        return [*line.split()[:1], UNKNOWN]
