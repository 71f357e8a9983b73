"""Calls to database drivers, which are judged as the same statements would be from a client."""

import re

from nightlatch.effects.code.calls.files import FILE
from nightlatch.effects.code.calls.processes import OUTPUT
from nightlatch.effects.code.reading.library import Call
from nightlatch.effects.code.reading.values import Ref, Scope, Value, text_of
from nightlatch.effects.data import mongo, redis
from nightlatch.effects.data.postgres import server_from_environment
from nightlatch.effects.data.session import Session
from nightlatch.effects.data.sql import Dialect, Sort
from nightlatch.effects.data.targets import File, Server, Target, report
from nightlatch.effects.inspection import UNKNOWN

CONNECTION = r"database\..*"
"""Matches every method reached through what `connect` returned."""
_ENGINES = {
    "sqlite": "sqlite|duckdb",
    "mysql": "mysql|maria",
    "redis": "redis|valkey",
    "mongodb": "mongo|motor",
    "postgres": "pg|psycopg|postgres",
}
_RUNS_SQL = re.compile(
    r"exec\w*|query\w*|prepare|sql|raw|unsafe|do|fetch(?:row|val)|copy_expert|select\w+_\w+|multi_query"
)
_RUNS_SQLITE = frozenset({"run", "all", "get", "each"})
_GIVES_DOCUMENTS = ("find", "aggregate", "distinct")
_ORM_CHANGES = re.compile(r"drop_all|drop|delete|update|add|add_all|merge|create_all|to_sql")
_CHANGES_REDIS = (Sort.BOUNDED_WRITE, Sort.UNBOUNDED_WRITE)


def connect(call: Call) -> Value:
    first = call.value(0, "dsn", "url", "conninfo", "connectionString", "uri", "filename")
    address = "" if isinstance(first, Scope | None) else text_of(first)
    address = call.text(None, "connectionString", "url", "uri", "filename", default=address)
    hint = f"{call.callee.name} {re.sub(r'(?i)^dbi:', '', address).partition(':')[0]}".lower()
    engine = next((engine for engine, names in _ENGINES.items() if re.search(names, hint)), "sql")
    return Ref("database", database=_target(call, engine, address))


def _target(call: Call, engine: str, address: str) -> Target:
    if engine == "sqlite":
        path = re.sub(r"(?i)^(?:dbi:)?(?:sqlite|duckdb)[\w+]*:(?:///?|dbname=)?", "", address)
        path = File.named(path or call.text(None, "database")).path
        return File(path and call.actions.placed(path))
    server = Server(engine, database="0" if engine == "redis" else "", remote=call.actions.command.remote)
    if engine == "postgres":
        server = server_from_environment(call.actions.command)
    is_host = engine in ("redis", "mongodb", "mysql") and not re.search("[=/]", address)
    server = server.at(address) if is_host else server.reached_by(address)
    host, port = call.text(None, "host"), call.text(None, "port")
    return server.at(host, port, call.text(None, "dbname", "database", "db"))


def use(call: Call) -> Value:
    """What a read returns is plain data, whose `update` or `append` is not the database's."""
    target = call.callee.database
    if isinstance(target, Server) and target.engine in ("redis", "mongodb"):
        return _use_redis(call, target) if target.engine == "redis" else _use_mongo(call, target)
    runs_sql = _RUNS_SQL.fullmatch(call.method) or (isinstance(target, File) and call.method in _RUNS_SQLITE)
    if target is not None and call.args and runs_sql:
        _run_sql(call, target)
    elif isinstance(target, Server) and _ORM_CHANGES.fullmatch(call.method):
        _report(call, target, Sort.UNKNOWN)
    return OUTPUT if call.method.startswith("fetch") else None


def _use_redis(call: Call, server: Server) -> Value:
    words = [text_of(word) for word in call.args] if "command" in call.method.lower() else [call.method]
    sort = redis.sort_of(words)
    if sort in _CHANGES_REDIS or call.method in ("eval", "config_set", "shutdown"):
        _report(call, server, sort)
    return OUTPUT if sort is Sort.READ and not re.search("pipeline|multi", call.callee.name) else None


def _use_mongo(call: Call, server: Server) -> Value:
    first = call.value(0, "filter")
    sort = mongo.sort_of(call.method, filtered=bool(first.names if isinstance(first, Scope) else first))
    if sort is not Sort.UNKNOWN or call.method in ("bulk_write", "bulkWrite"):
        _report(call, server, sort)
    return OUTPUT if call.method.startswith(_GIVES_DOCUMENTS) else None


def bound(call: Call) -> Value:
    """An ORM's call that is handed the connection: `Session(engine)`, `metadata.drop_all(engine)`."""
    for value in (*call.args, *call.keywords.values()):
        if isinstance(value, Ref) and value.database is not None:
            if _ORM_CHANGES.fullmatch(call.method):
                _report(call, value.database, Sort.SCHEMA_CHANGE)
            return Ref("database", database=value.database)
    if call.method == "to_sql" and "://" in (url := call.text(1, "con")):
        _report(call, _target(call, "sqlite" if url.startswith("sqlite") else "sql", url), Sort.SCHEMA_CHANGE)
    elif call.method == "drop_all" and "sqlite" not in call.reader.text:
        unseen_change(call)
    return None


def unseen_change(call: Call) -> None:
    """An ORM's change to whatever database the project is set up with."""
    _report(call, Server("sql", UNKNOWN), Sort.UNKNOWN)


def _is_out_of_sight(call: Call, target: Target) -> bool:
    """Like any file of unknown name that code writes, such a database is taken to be in the workspace."""
    if isinstance(target, File):
        return UNKNOWN in target.path
    return call.actions.is_incidental() and UNKNOWN in target.host


def _report(call: Call, target: Target, sort: Sort) -> None:
    if not _is_out_of_sight(call, target):
        report(target, sort, call.method, call.actions.inspector)


def _run_sql(call: Call, target: Target) -> None:
    query = call.args[0]
    is_statement = call.callee.name.count("prepare") > (call.method == "prepare")
    is_built = isinstance(query, Ref) and re.match(r"(?:sqlalchemy|sqlmodel)\S*\.select", query.name)
    is_model = isinstance(query, Scope) and query.is_class
    if _is_out_of_sight(call, target) or is_statement or is_built or is_model:
        return
    dialect: Dialect = (
        "sqlite" if isinstance(target, File) else "mysql" if target.engine == "mysql" else "postgres"
    )
    session = Session(target, dialect, call.actions.inspector)
    if isinstance(query, Ref) and query.name.startswith(FILE):
        session.run_file(call.actions.placed(query.subject))
    else:
        session.run(call.text(None, "text", "sql") or text_of(query))


def use_as_tag(call: Call) -> None:
    """The connection itself takes the query: sql`SELECT 1`."""
    if call.callee.database is not None and isinstance(call.value(0), str):
        _run_sql(call, call.callee.database)
