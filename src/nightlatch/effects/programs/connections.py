"""The databases that a migration tool seems to be aimed at.

This is for a person to read. It never lowers a level, since a tool may take its address from elsewhere.
"""

import glob
import re
from collections.abc import Iterator
from typing import NamedTuple

from nightlatch.effects.inspection import UNKNOWN, Command, Inspector


class Address(NamedTuple):
    url: str
    source: str
    """Where it was found."""


_DJANGO = "*/settings.py */settings/*.py"
_SEQUELIZE = "config/config.js* config/database.js*"
_TYPEORM = "ormconfig.* *data-source.[jt]s src/*data-source.[jt]s"
_RAILS = "config/database.yml"
# For each tool, the files that hold its settings and the variables that it reads by itself.
TOOLS = {
    name: (files.split(), variables.split())
    for names, files, variables in (
        ("prisma", "prisma.config.* schema.prisma prisma/*.prisma prisma/schema/*.prisma", ""),
        ("drizzle-kit", "drizzle.config.*", ""),
        ("knex", "knexfile.*", ""),
        ("sequelize sequelize-cli", _SEQUELIZE, ""),
        ("typeorm typeorm-ts-node-commonjs typeorm-ts-node-esm", _TYPEORM, "TYPEORM_URL"),
        ("mikro-orm", "mikro-orm.config.* src/mikro-orm.config.*", "MIKRO_ORM_CLIENT_URL"),
        ("migrate-mongo", "migrate-mongo-config.js", ""),
        ("db-migrate", "database.json", "DATABASE_URL"),
        ("alembic", "alembic.ini */env.py", ""),
        ("django-admin django manage.py", _DJANGO, ""),
        ("flask", "config.py app.py */config.py", ""),
        ("yoyo", "yoyo.ini", ""),
        ("rails rake", _RAILS, "DATABASE_URL"),
        ("artisan", "", "DB_URL DATABASE_URL DB_HOST"),
        ("ace", "config/database.ts", ""),
        ("mix", "config/runtime.exs", ""),
        ("flyway", "flyway.conf flyway.toml conf/flyway.conf", "FLYWAY_URL"),
        ("liquibase", "liquibase.properties", "LIQUIBASE_COMMAND_URL"),
        ("atlas", "atlas.hcl", ""),
        ("goose", "", "GOOSE_DBSTRING"),
        ("console symfony dbmate diesel node-pg-migrate sqlx sea-orm-cli cargo", "", "DATABASE_URL"),
        ("migrate sqitch phinx doctrine doctrine-migrations go mvn mvnw gradle gradlew supabase", "", ""),
    )
    for name in names.split()
}
_URL = re.compile(
    r"\b(?:(?:postgres(?:ql)?|mysql2?|mariadb|mongodb|cockroach(?:db)?|sqlserver|mssql|clickhouse)(?:\+\w+)?://"
    r"|sqlite3?(?:\+\w+)?:(?=[/.\w])|file:(?=\S+\.(?:db|sqlite3?)\b))[^\s\"'`]+"
)
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"(.*?)"|'(.*?)'|(\S*))""", re.MULTILINE
)
_REFERENCE = re.compile(r"\$\{(\w+)\}|\$([A-Z_]+\b)")
_COMMENT = re.compile(r"^[ \t]*(?:#|//|;).*", re.MULTILINE)
_ENV_FILE = re.compile(r"(?:.*/)?(?:\.env(?:[.-][\w.-]+)?|[\w.-]+\.env)")
_ENV_LOADERS = frozenset({"dotenv", "dotenv-cli", "dotenvx", "env-cmd", "foreman", "honcho"})
# These hand the tool variables that no file here holds.
_VAULTS = frozenset({"chamber", "direnv", "doppler", "infisical", "op", "railway"})
_SETTINGS_OPTIONS = ("--schema", "--config", "-c", "--knexfile", "--dataSource", "-d", "-configFiles")
_MOST_FILES = 20


def addresses(command: Command, inspector: Inspector) -> list[Address]:
    """The command line outranks a variable, which outranks a URL in the settings."""
    given = [
        Address(word[url.start() :], "the command") for word in command.args if (url := _URL.search(word))
    ]
    if given or _values(command, "--url", "-url", "--database-url", "--db-url", "-database"):
        return given
    if command.remote and not command.env:
        return []
    settings = _settings(command, inspector)
    names = [*TOOLS[command.program][1], *re.findall(r"\b[A-Z][A-Z_\d]+\b", "\n".join(settings.values()))]
    found = list(_from_variables(list(dict.fromkeys(names)), command, inspector))
    return found or [Address(url, path) for path, text in settings.items() for url in _URL.findall(text)]


def _values(command: Command, *options: str) -> list[str]:
    pairs = zip(command.args, (*command.args[1:], ""), strict=False)
    return [
        word.partition("=")[2] or following for word, following in pairs if word.partition("=")[0] in options
    ]


def _settings(command: Command, inspector: Inspector) -> dict[str, str]:
    folder = inspector.resolve(".")
    if folder is None:
        return {}
    paths = [path for it in TOOLS[command.program][0] for path in sorted(glob.glob(it, root_dir=folder))]
    if chosen := [path for path in _values(command, *_SETTINGS_OPTIONS) if "." in path or UNKNOWN in path]:
        paths = chosen + [path for path in paths if path.endswith("/env.py")]
    return {path: _COMMENT.sub("", inspector.peek(path)) for path in paths[:_MOST_FILES]}


def _from_variables(names: list[str], command: Command, inspector: Inspector) -> Iterator[Address]:
    if any(argv[0] in _VAULTS for argv in inspector.commands_so_far()):
        yield Address(UNKNOWN, "")
        return
    for files in _env_files(command, inspector):
        values, sources = dict(command.env), {}
        for path in files:
            for name, *forms in _ASSIGNMENT.findall(inspector.peek(path)):
                if name not in command.env:
                    values[name], sources[name] = _expanded("".join(forms), values), path
        urls = {name: values[name] for name in names if _URL.search(values.get(name, ""))}
        if any(UNKNOWN in values.get(name, "") for name in names if re.search("UR[LI]|DB_HOST", name)):
            urls.setdefault("", UNKNOWN)
        if not urls and "DB_HOST" in names and values.get("DB_HOST"):
            urls["DB_HOST"] = _from_parts(values)
        for name, value in urls.items():
            url = _URL.search(value)
            yield Address(
                value[url.start() :] if url else UNKNOWN, f"{name} in {sources.get(name, 'the environment')}"
            )


def _expanded(value: str, values: dict[str, str]) -> str:
    return _REFERENCE.sub(lambda found: values.get(found[1] or found[2], UNKNOWN), value)[:4096]


def _from_parts(values: dict[str, str]) -> str:
    port = values.get("DB_PORT", "")
    engine = values.get("DB_CONNECTION") or ("mysql" if port == "3306" else "postgres")
    database = values.get("DB_DATABASE") or values.get("DB_NAME", "")
    return f"{engine.replace('pgsql', 'postgres')}://{values['DB_HOST']}:{port}/{database}"


def _env_files(command: Command, inspector: Inspector) -> list[list[str]]:
    """Each set of files that the tool may be given. Within a set, the last one wins."""
    loaded, mentioned = [], []
    for argv in inspector.commands_so_far():
        named = [path for word in argv[1:] if _ENV_FILE.fullmatch(path := word.rpartition("=")[2])]
        if argv[0] in _ENV_LOADERS or any(word.startswith("--env-file") for word in argv):
            loaded += named
        elif argv[0] in ("source", ".", "cat", "grep", "sed"):  # as in `export $(cat .env.live)`
            mentioned += named
    usual = [".env", "prisma/.env"] if command.program == "prisma" else [".env"]
    if command.program in ("rails", "rake", "console", "symfony", "artisan"):
        modes = [command.env.get(name, "") for name in ("RAILS_ENV", "APP_ENV")]
        modes += _values(command, "RAILS_ENV", "--env", "-e", "--environment")
        mode = next(filter(None, reversed(modes)), "development" if command.program[0] == "r" else "dev")
        local = command.program != "artisan"
        usual += [".env.local"] * local + [f".env.{mode}"] + [f".env.{mode}.local"] * local
    others = [[*usual, path] for path in dict.fromkeys(loaded + mentioned)][:_MOST_FILES]
    return others if loaded else [*others, usual]
