"""The URL of a database that is a file, as SQLAlchemy spells it."""

import os
import re
from dataclasses import dataclass, replace
from urllib.parse import parse_qsl, unquote

# A folder's name may hold a question mark, so only `?name=` begins the options.
_FILE_URL = re.compile(r"((?:sqlite|duckdb)[^:/]*):///(.*?)(?:\?(\w+=.*))?", re.DOTALL)


@dataclass(frozen=True, slots=True)
class DatabaseFile:
    scheme: str
    path: str
    read_only: bool

    @classmethod
    def at(cls, url: str) -> "DatabaseFile | None":
        """None for a server, or a database in memory."""
        if not (found := _FILE_URL.fullmatch(url)):
            return None
        scheme, path, options = found[1], found[2], dict(parse_qsl(found[3]))
        if "uri" in options and path.startswith("file:"):
            path = unquote(re.sub(r"^file:(?://[^/]*)?", "", path))
        if path in ("", ":memory:") or options.get("mode") == "memory":
            return None
        return cls(scheme, path, options.get("mode") == "ro" or options.get("immutable") in ("1", "true"))

    def seen_from(self, folder: str | os.PathLike[str]) -> "DatabaseFile":
        return replace(self, path=os.path.realpath(os.path.join(folder, self.path)))

    @property
    def url(self) -> str:
        return f"{self.scheme}:///{self.path}{'?mode=ro' * self.read_only}"
