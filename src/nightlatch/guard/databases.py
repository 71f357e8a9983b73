"""Where the policy's databases are, as this process sees them."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from nightlatch.effects.data.targets import Server
from nightlatch.model.addresses import DatabaseFile
from nightlatch.policy.settings import Database
from nightlatch.undo import saved_rows

_USER = re.compile(r"[\w+]+://([^:@/]+).*@")
_STRICTEST_FIRST = ("production", "development", "disposable")


def _absolute_url(url: str, workspace: Path) -> str:
    file = DatabaseFile.at(url)
    return file.seen_from(workspace).url if file else url


def url_of(entry: Database, workspace: Path) -> str:
    """Empty if its variable is not set."""
    return _absolute_url(entry.url or os.environ.get(entry.url_env, ""), workspace)


def url_named(name: str, entries: Mapping[str, Database], workspace: Path) -> str:
    """A call names a database that is not declared by its URL."""
    return url_of(entries[name], workspace) if name in entries else _absolute_url(name, workspace)


def strictest_name(name: str, url: str, entries: Mapping[str, Database], workspace: Path) -> str:
    """Of the entries for that same database, as there are once the wrong `.env` has been loaded."""
    place = _place(url, workspace)
    twins = (other for other, it in entries.items() if _place(url_of(it, workspace), workspace) == place)
    return min((name, *twins), key=lambda it: _STRICTEST_FIRST.index(entries[it].kind))


def production_files(entries: Mapping[str, Database], workspace: Path, folder: str) -> frozenset[str]:
    """As a restore point of the folder names them."""
    urls = (url_of(entry, workspace) for entry in entries.values() if entry.kind == "production")
    return frozenset(filter(None, (saved_rows.file_in(folder, url) for url in urls)))


def _place(url: str, workspace: Path) -> object:
    """The same whoever signs in, and however the host is spelled."""
    if file := DatabaseFile.at(url):
        return file.seen_from(workspace).path
    server, user = Server("").reached_by(url), _USER.match(url)
    return server.endpoint, server.database or (user and unquote(user[1]))  # PostgreSQL's default
