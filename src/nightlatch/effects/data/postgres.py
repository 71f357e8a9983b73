"""psql, and the clients that copy its options."""

import re

from nightlatch.effects.data.session import Session, words_of
from nightlatch.effects.data.sql import Sort
from nightlatch.effects.data.targets import Server
from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs.arguments import Syntax, parse, words

_SYNTAX = Syntax(
    words(
        "-c --command -d --dbname -f --file -v --set --variable -L --log-file -o --output -F"
        " --field-separator -P --pset -R --record-separator -T --table-attr -h --host -p --port -U --username"
    )
)
_HARMLESS = re.compile(
    r"d\w*\+?|l\+?|list\+?|s[fv]\+?|[aCfHpqrtTxz?h]|q?echo|warn|pset|set|unset|timing|conninfo|encoding|help"
    r"|quit|gset|gdesc|watch|crosstabview|if|elif|else|endif|errverbose|copyright|restrict|unrestrict|bind|\\"
)
_COPY = re.compile(
    r"(.*)\b(from|to)\s+(program\s+)?('[^']*'|[^\s()]+)[^']*(?:'[^']{0,4}'[^']*)*", re.I | re.S
)


class _Psql(Session):
    client_command = re.compile(r"\\(?:!|copy\b)[^\n]*|\\\\|\\(?:'[^'\n]*+'|`[^`\n]*+`|[^\n\\])*")

    def obey(self, line: str) -> None:
        name, rest = re.split(r"(?<=^!)|\s+|$", line[1:], maxsplit=1)
        for script in re.findall(r"`([^`]*)`", rest):
            self.inspector.script(script)
        argument = next(iter(words_of(rest)), "")
        if name == "!":
            self.inspector.script(rest)
        elif name in ("i", "ir", "include", "include_relative"):
            self.run_file(argument)
        elif name in ("o", "out", "g", "gx", "w", "write"):
            self.send_output(rest if rest.startswith("|") else argument)
        elif name in ("c", "connect") and isinstance(self.target, Server):
            database, _, host, port, *_ = (word.strip("-") for word in [*words_of(rest), "", "", "", ""])
            self.target = self.target.reached_by(database).at(host, port)
        elif name == "copy":
            self._copy(rest)
        else:
            self.report(Sort.READ if _HARMLESS.fullmatch(name) else Sort.UNKNOWN, f"\\{name}")

    def _copy(self, text: str) -> None:
        parts = _COPY.fullmatch(text[:4000])
        if parts is None:
            self.report(Sort.UNKNOWN, "\\copy")
            return
        subject, is_export, place = parts[1], parts[2].lower() == "to", parts[4].strip("';")
        self.run(f"COPY {subject} {'TO STDOUT' if is_export else 'FROM STDIN'}")
        if parts[3]:
            self.inspector.script(place)
        elif place.lower() not in ("stdin", "stdout", "pstdin", "pstdout"):
            (self.inspector.write if is_export else self.inspector.read)(place)


def server_from_environment(command: Command) -> Server:
    host, port, database = (command.env.get(name, "") for name in ("PGHOST", "PGPORT", "PGDATABASE"))
    if "PGSERVICE" in command.env:
        host = UNKNOWN
    return Server("postgres", host, port, database, command.remote)


def inspect_psql(command: Command, inspector: Inspector) -> None:
    given = parse(command.args, _SYNTAX)
    server = server_from_environment(command).at(given.last("-h", "--host"), given.last("-p", "--port"))
    server = server.reached_by(given.last("-d", "--dbname") or next(iter(given.operands), ""))
    session = _Psql(server, "postgres", inspector)
    session.report(Sort.READ, "")
    for destination in given.values("-o", "--output", "-L", "--log-file"):
        session.send_output(destination)
    inputs = [(name, value) for name, value in given.options if name in ("-c", "--command", "-f", "--file")]
    if any(UNKNOWN in operand for operand in given.operands[1:]):
        session.report(Sort.UNKNOWN, "unknown arguments")
    for name, value in inputs or [("-f", "-")]:
        if name in ("-c", "--command"):
            session.run(value or "")
        elif value in ("-", "/dev/stdin"):
            session.run(command.stdin or "")
        else:
            session.run_file(value or "")
