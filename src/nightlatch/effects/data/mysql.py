"""The MySQL and MariaDB client."""

import re

from nightlatch.effects.data.session import Session
from nightlatch.effects.data.sql import Sort
from nightlatch.effects.data.targets import Server
from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs.arguments import Syntax, parse, words

_SYNTAX = Syntax(
    words(
        "-e --execute -h --host -P --port -u --user -D --database -S --socket --init-command --tee --protocol"
    )
)
_HIDDEN_SETTINGS = ("--defaults-file", "--defaults-extra-file", "--login-path", "-S", "--socket")


class _Mysql(Session):
    client_command = re.compile(
        r"\\[!.TPur][^\n]*|\\.|(?P<opening>(?:system|pager)\b[^\n]*"
        r"|(?:source|tee|use|connect|delimiter|status|exit|quit)\b[^\n;]*)",
        re.IGNORECASE,
    )

    def obey(self, line: str) -> None:
        name, rest = re.split(r"(?<=^\\.)|\s+|$", line, maxsplit=1)
        name, rest = name if name.startswith("\\") else name.lower(), rest.strip()
        if name in ("\\!", "system", "\\P", "pager"):
            self.inspector.script(rest)
        elif name in ("\\.", "source"):
            self.run_file(rest.rstrip(";"))
        elif name in ("\\T", "tee"):
            self.send_output(rest)
        elif name in ("\\u", "use") and isinstance(self.target, Server) and len(rest.split()) == 1:
            self.target = self.target.at(database=rest.strip("`;"))
        elif name not in ("\\g", "\\G", "\\s", "\\q", "\\c", "\\W", "\\w", "status", "exit", "quit"):
            self.report(Sort.UNKNOWN, name)


def inspect_mysql(command: Command, inspector: Inspector) -> None:
    # A password is joined to its -p, and must not be read as a bundle of options.
    given = parse([word for word in command.args if not word.startswith("-p")], _SYNTAX)
    server = Server("mysql", remote=command.remote)
    server = server.at(command.env.get("MYSQL_HOST", ""), command.env.get("MYSQL_TCP_PORT", ""))
    server = server.at(UNKNOWN if given.has(*_HIDDEN_SETTINGS) else "")
    server = server.at(given.last("-h", "--host"), given.last("-P", "--port"))
    server = server.reached_by(given.last("-D", "--database") or next(reversed(given.operands), ""))
    session = _Mysql(server, "mysql", inspector)
    session.report(Sort.READ, "")
    session.send_output(given.last("--tee"))
    session.run(given.last("--init-command"))
    session.run(" ".join(given.values("-e", "--execute")) or command.stdin or "")
