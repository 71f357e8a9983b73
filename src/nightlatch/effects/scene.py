"""Everything beyond the call itself that decides what the call would do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from nightlatch.model.records import record

if TYPE_CHECKING:
    from nightlatch.effects.programs.schema import Program


@dataclass(frozen=True, slots=True)
class Database:
    """A database or service that the policy declares."""

    name: str
    url: str
    """Without a password. For SQLite, `sqlite:///` and a path, which may be relative to the workspace."""
    kind: Literal["production", "development", "disposable"]


@record
class Scene:
    workspace: str
    state: str
    """Nightlatch's state folder. Like `workspace`, a real absolute path."""
    run_started: float
    """What was in the temp folder or running before this time is not the run's own."""
    max_file_bytes: int = 100 * 2**20
    """Restore points leave out larger files."""
    sensitive: tuple[str, ...] = ()
    """The policy's globs, on top of the built-in keys and `.env` files."""
    marked: frozenset[str] = frozenset()
    """Real paths of copies that were made of sensitive files."""
    programs: Mapping[str, "Program"] = field(default_factory=dict)
    """The policy's own program entries."""
    databases: tuple[Database, ...] = ()
    confined: bool = False
    ledger_url: str = field(default="", repr=False)
    """A team's database, which is Nightlatch's state as much as the folder is."""
