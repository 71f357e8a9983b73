"""What database clients would do, statement by statement."""

from collections.abc import Callable
from dataclasses import replace

from nightlatch.effects.data.embedded import inspect_embedded
from nightlatch.effects.data.mongo import inspect_mongo
from nightlatch.effects.data.mysql import inspect_mysql
from nightlatch.effects.data.others import CLIENTS
from nightlatch.effects.data.postgres import inspect_psql
from nightlatch.effects.data.redis import inspect_redis
from nightlatch.effects.data.targets import RULES
from nightlatch.effects.inspection import Command, Inspector

__all__ = ["RULES", "inspect_client"]

_READERS: dict[str, Callable[[Command, Inspector], None]] = {
    **dict.fromkeys(("psql", "pgcli", "ysqlsh"), inspect_psql),
    **dict.fromkeys(("mysql", "mariadb", "mycli"), inspect_mysql),
    **dict.fromkeys(("sqlite3", "sqlite", "duckdb"), inspect_embedded),
    **dict.fromkeys(("redis-cli", "valkey-cli", "keydb-cli"), inspect_redis),
    **dict.fromkeys(("mongosh", "mongo"), inspect_mongo),
    **CLIENTS,
}


def inspect_client(command: Command, inspector: Inspector) -> bool:
    """Reports the command's effects to the inspector. False means that it is no database client."""
    if command.program == "clickhouse" and command.args[:1] == ("client",):
        command = replace(command, program="clickhouse-client", args=command.args[1:])
    reader = _READERS.get(command.program)
    if reader is not None:
        reader(command, inspector)
    return reader is not None
