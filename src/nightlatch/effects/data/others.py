"""SQL clients that differ only in the names of their options."""

import re
from dataclasses import dataclass

from nightlatch.effects.data.session import Session
from nightlatch.effects.data.splitting import Dialect
from nightlatch.effects.data.sql import Sort
from nightlatch.effects.data.targets import Server
from nightlatch.effects.inspection import Command, Inspector
from nightlatch.effects.programs.arguments import Syntax, parse, words


class _Batches(Session):
    client_command = re.compile(r"(?i:(?<![^\n])GO(?=\s|$))|!![^\n]*|\\[^\n]*")

    def obey(self, line: str) -> None:
        if line.upper() != "GO":
            super().obey(line)


@dataclass(frozen=True, slots=True)
class Client:
    engine: str
    dialect: Dialect
    query: str
    file: str
    host: str = "-h --host"
    database: str = "-d --database"

    def __call__(self, command: Command, inspector: Inspector) -> None:
        options = f"{self.query} {self.file} {self.host} {self.database} --port -u --user -p --password -U -P"
        given = parse(command.args, Syntax(words(options)))
        server = Server(self.engine, remote=command.remote)
        for url in (word for word in (*given.operands, given.last("--url")) if "://" in word):
            server = server.reached_by(url)
        host, database = given.last(*self.host.split()), given.last(*self.database.split())
        session = _Batches(server.at(host, given.last("--port"), database), self.dialect, inspector)
        session.report(Sort.READ, "")
        texts = given.values(*self.query.split()) + [word for word in given.operands if " " in word]
        for path in given.values(*self.file.split()):
            session.run_file(path)
        for text in texts or [command.stdin or ""]:
            # T-SQL needs no semicolon between statements.
            session.run(_STATEMENT_START.sub(r";\g<0>", text) if self.dialect == "tsql" else text)


_STATEMENT_START = re.compile(r"\b(?:DELETE|DROP|TRUNCATE|UPDATE|INSERT|ALTER|CREATE|EXEC|EXECUTE)\s", re.I)

CLIENTS = {
    "clickhouse-client": Client("clickhouse", "clickhouse", "-q --query", "--queries-file"),
    "sqlcmd": Client("mssql", "tsql", "-Q -q", "-i", host="-S"),
    "cqlsh": Client("cassandra", "postgres", "-e --execute", "-f --file", database="-k --keyspace"),
    "snowsql": Client("snowflake", "postgres", "-q --query", "-f --filename", host="-a --accountname"),
    "trino": Client("trino", "postgres", "--execute", "-f --file", host="--server", database="--catalog"),
    "usql": Client("sql", "postgres", "-c --command", "-f --file"),
}
