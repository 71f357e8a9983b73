"""sqlite3 and duckdb, whose databases are files."""

import re
import shlex

from nightlatch.effects.data.session import Session, words_of
from nightlatch.effects.data.sql import Sort
from nightlatch.effects.data.targets import File, Server, Target
from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs.arguments import Syntax, parse, words

_SYNTAX = Syntax(
    words("-c -s -f -cmd -init -separator -newline -nullvalue -vfs -mmap -maxsize -escape"), bundling=False
)
_HARMLESS = words(
    "bail changes databases dbinfo dump echo eqp exit explain fullschema header headers help indexes indices"
    " limit lint maxrows maxwidth mode nullvalue parameter print prompt quit recover schema separator"
    " sha3sum show stats tables timeout timer version width"
)
_WRITES_A_FILE = words("output once backup save clone log trace")


class _Shell(Session):
    client_command = re.compile(r"(?P<opening>\.[^\n]*)")

    def obey(self, line: str) -> None:
        name, *arguments = words_of(line[1:]) or [""]
        operands = [word for word in arguments if not word.startswith("-")] or [""]
        # The shell takes any unambiguous start of a command's name.
        known = ("shell", "system", "read", "open", *sorted(_WRITES_A_FILE), "import", "restore")
        is_harmless = any(command.startswith(name) for command in _HARMLESS)
        name = next((command for command in known if len(name) > 1 and command.startswith(name)), name)
        if name in ("shell", "system"):
            self.inspector.script(" ".join(shlex.quote(word) if " " in word else word for word in arguments))
        elif name == "read" and operands[0].startswith("|"):
            self.inspector.script(" ".join(arguments)[1:])
            self.report(Sort.UNKNOWN, ".read")
        elif name == "read":
            self.run_file(operands[0])
        elif name == "open":
            self.target = _target(operands[0])
            self.report(Sort.SCHEMA_CHANGE if "--new" in arguments else Sort.READ, ".open")
        elif name in _WRITES_A_FILE:
            self.send_output(" ".join(arguments) if operands[0].startswith("|") else operands[-1])
        elif name in ("import", "restore"):
            self.report(Sort.UNBOUNDED_WRITE, f".{name}")
        elif name == "cd":
            self.target = File(UNKNOWN)
        else:
            self.report(Sort.READ if is_harmless else Sort.UNKNOWN, f".{name}")


def _target(name: str) -> Target:
    return Server("duckdb", "motherduck") if name.startswith(("md:", "motherduck:")) else File.named(name)


def inspect_embedded(command: Command, inspector: Inspector) -> None:
    given = parse([re.sub(r"^--(?=\w+$)", "-", word) for word in command.args], _SYNTAX)
    name, *texts = given.operands or [""]
    session = _Shell(_target(name), "duckdb" if command.program == "duckdb" else "sqlite", inspector)
    session.report(Sort.READ, "")
    texts += given.values("-c", "-s")
    # A script that opens with a comment looks like an option.
    texts += [word for word in command.args if word.startswith("--") and "\n" in word]
    for path in given.values("-init", "-f"):
        session.run_file(path)
    for text in given.values("-cmd") + (texts or [command.stdin or ""]):
        session.run(text)
