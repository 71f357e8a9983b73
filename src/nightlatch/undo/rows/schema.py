"""What saving and restoring rows needs to know about a table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from .changes import Reader

ACTIONS = frozenset({"CASCADE", "SET NULL", "SET DEFAULT"})
"""The foreign-key actions that change the referring row."""


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@dataclass(frozen=True)
class Reference:
    """A foreign key. `child` and `parent` are table names as SQL."""

    child: str
    columns: tuple[str, ...]
    parent: str
    targets: tuple[str, ...]
    on_delete: str
    on_update: str
    cleared: tuple[str, ...]
    """The columns that ON DELETE SET NULL or SET DEFAULT sets."""


@dataclass(frozen=True)
class Shape:
    """The part of a table's definition that saved rows rely on."""

    sql: str
    types: dict[str, str]
    key: list[str]
    places: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    name: str
    sql: str
    types: dict[str, str]
    key: tuple[str, ...]
    generated: frozenset[str]
    parents: tuple[Reference, ...]
    children: tuple[Reference, ...]
    obstacles: Mapping[str, str]
    """By kind of change (insert, update, delete), what has effects that cannot be captured."""
    rowid: str = ""
    """The name of SQLite's hidden row number, where no declared column stands for it."""
    readers: Mapping[str, Reader] = field(default_factory=dict, compare=False)
    """For the columns that are saved in another form than Python would give them."""
    places: dict[str, str] = field(default_factory=dict)
    """The columns by the numbers that PostgreSQL knows them by, which outlast a rename."""

    @property
    def shape(self) -> Shape:
        return Shape(self.sql, self.types, list(self.key), self.places)

    def writable(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name not in self.generated]

    def obstacle(self, kind: str) -> str:
        """Why such a change, or the change that reverses it, cannot be captured; empty if both can."""
        for event in ("update",) if kind == "update" else ("insert", "delete"):
            if event in self.obstacles:
                return f"{self.name} {self.obstacles[event]}"
        return "" if self.key else f"{self.name} has no primary key or other usable key"


def on_every_change(obstacle: str) -> dict[str, str]:
    return dict.fromkeys(("insert", "update", "delete"), obstacle)
