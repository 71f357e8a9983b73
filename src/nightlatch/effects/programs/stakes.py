"""What a held migration puts at stake, in words for its card."""

import os
import re

from nightlatch.effects.data.targets import Server, production_files, standing_of
from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs.arguments import words
from nightlatch.effects.programs.connections import addresses

_DESTRUCTIVE = words(
    """
    clean down downgrade drop flush force fresh load loss purge redo refresh replant reset revert rollback
    truncate undo wipe zero
    """
)
# To these, --force only means "do not ask".
_FORCE_CONFIRMS = frozenset({"ace", "artisan", "console", "symfony"})
_PASSWORD = re.compile(r"(?i)(?<=[?&;])\w*(?:password|pwd)=.*")
_QUERY = re.compile(r"([\w+]+://(?:[^/]*@)?[\w.-]*(?::\d+)?/[\w.-]*\?)(.*)")
_PLAIN = re.compile(r"\w+://[\w.:\[\]-]+(?:/[\w.-]+)?")
_MOST_NAMED = 4


def stakes(command: Command, inspector: Inspector) -> tuple[str, str]:
    """The words that follow "stored data", and the database that matters most. Empty if none is seen."""
    found: dict[str, tuple[str, str]] = {}
    for url, source in addresses(command, inspector):
        if database := _database(url, command, inspector):
            found.setdefault(database[0], (database[1], source))
    names = sorted(found, key=lambda name: found[name][0] != "production")
    if not names:
        return "", ""
    named = [f"the {found[name][0]} database {name} (from {found[name][1]})" for name in names[:_MOST_NAMED]]
    text = " in " + " or ".join(named + ["others"] * (len(names) > _MOST_NAMED))
    if found[names[0]][0] == "production" and _is_destructive(command):
        text += ". Nightlatch has no backup of the production data, so check for a fresh one before approving"
    return text, names[0]


def _database(url: str, command: Command, inspector: Inspector) -> tuple[str, str] | None:
    """Its name and kind. An address that does not come apart cleanly may hold part of a password."""
    if url.startswith(("sqlite", "file:")):
        path = re.sub(r"^[\w+]+:(?:///?)?|\?.*", "", url)
        real = inspector.resolve(os.path.join("prisma" if command.program == "prisma" else "", path))
        if real is None:
            return None
        return real, "production" if real in production_files(inspector) else "SQLite"
    url = re.sub(r"@tcp\((.*?)\)", r"@\1", _PASSWORD.sub("", url)).replace("mysql2:", "mysql:", 1)
    if query := _QUERY.match(url):  # an @ there would pass for the end of a password
        url = query[1] + query[2].replace("@", "%40")
    if url.startswith("sqlserver:"):
        name = re.search(r"(?i);database(?:name)?=([\w.-]+)", url)
        url = url.partition(";")[0] + (f"/{name[1]}" if name else "")
    server = Server("", remote=command.remote).reached_by(url)
    is_plain = _PLAIN.fullmatch(server.shown) and re.fullmatch(r"\d*", server.port)
    if not is_plain or UNKNOWN in server.host + server.database:
        return None
    return server.shown, standing_of(server, inspector)


def _is_destructive(command: Command) -> bool:
    spelled = " ".join(word for word in command.args if "/" not in word.removeprefix("migrate/"))
    said = {word.lower() for word in re.findall("[A-Za-z][a-z]*", spelled)}
    return bool(said & _DESTRUCTIVE - ({"force"} if command.program in _FORCE_CONFIRMS else set()))
