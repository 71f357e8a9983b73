"""Whether a migration tool is plainly aimed at a database that may be thrown away."""

import glob
import os
import re

from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs.connections import TOOLS

# These read DATABASE_URL by themselves.
_BY_CUSTOM = frozenset({"console", "dbmate", "diesel", "node-pg-migrate", "rails", "rake", "sqlx"})
# These read it if the project's settings say so.
_SETTINGS = {
    "alembic": ("*/env.py",),
    "django-admin": ("*/settings.py", "*/settings/*.py"),
    "drizzle-kit": ("drizzle.config.*",),
    "knex": ("knexfile.*",),
    "prisma": ("prisma/*.prisma", "prisma.config.*"),
}
_BY_ARGUMENT = frozenset({"atlas", "dbmate", "diesel", "goose", "migrate", "sequelize-cli", "sqlx", "yoyo"})
_URL = re.compile(r"(?:postgres(?:ql)?|mysql|mariadb)(?:\+\w+)?://\S+")
_VARIABLE = re.compile(r"\w*(?:DATABASE|DB|DIRECT)_UR[LI]\w*")
_OTHER_SETTINGS = re.compile(r"-[cenx]$|--(?:config|schema|settings|database|knexfile|env|name|connection)")


def migrates_disposable(command: Command, inspector: Inspector) -> bool:
    """Reports the change if every database that the tool may reach is disposable."""
    urls = [] if command.remote or UNKNOWN in "".join(command.args) else _urls(command, inspector)
    if not urls:
        return False
    from nightlatch.effects.data.sql import Sort
    from nightlatch.effects.data.targets import Server, report, standing_of

    servers = [Server("").reached_by(url) for url in urls]
    if not all(standing_of(server, inspector) == "disposable" for server in servers):
        return False
    inspector.run_opaque(f"runs {command.program}")
    for server in servers:
        report(server, Sort.SCHEMA_CHANGE, "a migration", inspector)
    return True


def at_stake(command: Command, inspector: Inspector) -> tuple[str, str]:
    """For any other migration: what its summary adds, and its target."""
    if command.program not in TOOLS:
        return "", ""
    from nightlatch.effects.programs.stakes import stakes

    return stakes(command, inspector)


def _urls(command: Command, inspector: Inspector) -> list[str]:
    given = [url for word in command.args for url in _URL.findall(word)]
    if given and command.program in _BY_ARGUMENT:
        return given
    modes = [value for name, value in command.env.items() if name.endswith(("_ENV", "_SETTINGS_MODULE"))]
    if any("prod" in word.lower() for word in (*modes, *command.args)):
        return []
    if any(map(_OTHER_SETTINGS.match, command.args)) or not _URL.match(command.env.get("DATABASE_URL", "")):
        return []
    if command.program not in _BY_CUSTOM and not _settings_read_it(command, inspector):
        return []
    return given + [value for name, value in command.env.items() if _VARIABLE.fullmatch(name)]


def _settings_read_it(command: Command, inspector: Inspector) -> bool:
    folder = inspector.resolve(".")
    patterns = _SETTINGS.get(command.program, ()) if folder else ()
    paths = [path for pattern in patterns for path in glob.glob(pattern, root_dir=folder)]
    texts = (inspector.source(os.path.join(folder or "", path)) or "" for path in paths)
    return {name for text in texts for name in _VARIABLE.findall(text)} == {"DATABASE_URL"}
