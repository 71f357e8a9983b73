"""Which database a client would talk to, and what a read or a change there costs."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import parse_qsl, unquote

from nightlatch.effects.data.sql import Sort
from nightlatch.effects.inspection import UNKNOWN, Inspector
from nightlatch.model.addresses import DatabaseFile
from nightlatch.model.effects import Kind, Level, Undo

_CHANGES = {
    Sort.BOUNDED_WRITE: ("write", "changes data"),
    Sort.UNBOUNDED_WRITE: ("unbounded-write", "changes or removes data without a bound"),
    Sort.SCHEMA_CHANGE: ("schema-change", "changes the structure or the permissions"),
    Sort.UNKNOWN: ("unknown", "runs a command that is not known to be a read"),
}
RULES = frozenset(
    {"data.read", "data.disposable"}
    | {f"data.{place}{name}" for name, _ in _CHANGES.values() for place in ("", "production-")}
)

_PORTS = {"postgres": "5432", "mysql": "3306", "redis": "6379", "mongodb": "27017", "clickhouse": "9000"}
_ENGINES = {"postgresql": "postgres", "mariadb": "mysql", "rediss": "redis", "valkey": "redis"}
_URL = re.compile(
    r"(\w+)(?:\+\w+)?://(?:.*@)?(\[[^\]]*\]|[^:/?]*)(?::([^/?]*))?(?:/([^?]*))?(?:\?(.*))?", re.DOTALL
)
_SETTING = re.compile(r"\b(\w+)\s*=\s*('(?:\\.|[^'\\])*'|[^\s;]*)")
_LOOPBACK = re.compile(r"|localhost|127(?:\.\d+){3}|\[?::1\]?|0\.0\.0\.0|/.*")


@dataclass(frozen=True, slots=True)
class Server:
    engine: str
    host: str = ""
    port: str = ""
    database: str = ""
    remote: str = ""
    """The machine or container that the client runs on, if not this one."""

    def at(self, host: str = "", port: str = "", database: str = "") -> "Server":
        return Server(
            self.engine, host or self.host, port or self.port, database or self.database, self.remote
        )

    def reached_by(self, address: str) -> "Server":
        """`address` is a URL, `key=value` settings, or the name of a database."""
        if url := _URL.fullmatch(address):
            server = self.at(unquote(url[2]), url[3] or "", unquote(url[4] or ""))
            server, settings = replace(server, engine=_ENGINES.get(url[1], url[1])), dict(parse_qsl(url[5]))
        elif "=" in address:
            server, settings = self, {key: value.strip("'") for key, value in _SETTING.findall(address)}
        elif UNKNOWN in address or "@" in address:
            return self.at(UNKNOWN, database=UNKNOWN)
        else:
            return self.at(database=address)
        host = settings.get("hostaddr") or settings.get("host") or (UNKNOWN if "service" in settings else "")
        return server.at(host, settings.get("port", ""), settings.get("dbname", ""))

    @property
    def is_local(self) -> bool:
        return not self.remote and _LOOPBACK.fullmatch(self.host) is not None

    @property
    def endpoint(self) -> tuple[str, str]:
        host = self.host.lower()
        if _LOOPBACK.fullmatch(host):
            host = self.remote or "localhost"
        return host, self.port or _PORTS.get(self.engine, "")

    @property
    def shown(self) -> str:
        host, port = self.endpoint
        address = f"{host}:{port}" if port and UNKNOWN not in host else host
        return f"{self.engine}://{address}/{self.database}".rstrip("/").replace(UNKNOWN, "?")


@dataclass(frozen=True, slots=True)
class File:
    """A database in a file. An empty path is one in memory."""

    path: str

    @classmethod
    def named(cls, name: str) -> "File":
        if name.startswith("file:"):
            name, _, query = name.removeprefix("file:").partition("?")
            name = "" if "mode=memory" in query else unquote(re.sub(r"^//[^/]*", "", name))
        return cls("" if name == ":memory:" else name)


Target = Server | File


def report(target: Target, sort: Sort, what: str, inspector: Inspector) -> None:
    """Reports one statement or command. `what` names it, as in "DELETE on users"."""
    is_read = sort in (Sort.READ, Sort.TRANSACTION_CONTROL)
    if isinstance(target, File):
        _report_file(target.path, None if is_read else sort, what, inspector)
    elif _is_the_ledger(target, inspector):
        summary = "opens the database of Nightlatch's own records"
        inspector.emit(Kind.SYSTEM, Level.FORBIDDEN, "redline.state", summary, Undo.IMPOSSIBLE)
    elif is_read:
        kind = Kind.READ if target.is_local else Kind.FETCH
        summary = f"reads from {target.shown}"
        inspector.emit(kind, Level.L0, "data.read", summary, Undo.NOT_NEEDED, target=target.shown)
    elif (standing := standing_of(target, inspector)) == "disposable":
        summary = f"changes the disposable database {target.shown}"
        inspector.emit(Kind.DATA, Level.L1, "data.disposable", summary, Undo.REGENERATE, target=target.shown)
    else:
        _report_change(sort, what, target.shown, standing, inspector)


def _is_the_ledger(server: Server, inspector: Inspector) -> bool:
    if not inspector.scene.ledger_url:
        return False
    ledger = Server("").reached_by(inspector.scene.ledger_url)
    return (ledger.endpoint, ledger.database) == (server.endpoint, server.database)


def _report_file(path: str, change: Sort | None, what: str, inspector: Inspector) -> None:
    if not path:
        inspector.emit(Kind.READ, Level.L0, "data.read", "uses a database in memory", Undo.NOT_NEEDED)
    elif change is None:
        inspector.read(path)
    elif (real := inspector.resolve(path)) is None:
        _report_change(change, what, path.replace(UNKNOWN, "?"), "undeclared", inspector)
    elif real in production_files(inspector):
        _report_change(change, what, real, "production", inspector)
    else:
        inspector.write(path)


def _report_change(sort: Sort, what: str, shown: str, standing: str, inspector: Inspector) -> None:
    name, doing = _CHANGES[sort]
    rule = f"data.production-{name}" if standing == "production" else f"data.{name}"
    summary = f"{doing} ({what.replace(UNKNOWN, '?')}) in the {standing} database {shown}"
    inspector.emit(Kind.DATA, Level.L3, rule, summary, Undo.IMPOSSIBLE, target=shown)


def production_files(inspector: Inspector) -> set[str]:
    files = (DatabaseFile.at(it.url) for it in inspector.scene.databases if it.kind == "production")
    return {file.seen_from(inspector.scene.workspace).path for file in files if file}


def standing_of(server: Server, inspector: Inspector) -> str:
    """A declaration in the policy outranks who started the server."""
    kinds = set()
    for database in inspector.scene.databases:
        declared = Server("").reached_by(database.url)
        may_be_it = database.kind == "production" and (not server.database or UNKNOWN in server.database)
        if declared.endpoint == server.endpoint and (declared.database in ("", server.database) or may_be_it):
            kinds.add(database.kind)
    for kind in ("production", "development", "disposable"):
        if kind in kinds:
            return kind
    with suppress(ValueError):
        if server.is_local and inspector.is_own_port(int(server.endpoint[1])):
            return "disposable"
    return "undeclared"
