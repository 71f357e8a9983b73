"""What callers give to restore points, and get back."""

from dataclasses import dataclass, field

from nightlatch.undo.workspace.trees import Entry

GIT_PREFIX = "git:"


@dataclass(frozen=True)
class Point:
    id: str
    """Equal for equal workspaces."""
    unsaved: tuple[str, ...] = ()
    """What was too large or could not be read."""


@dataclass(frozen=True)
class Change:
    name: str
    """A path in the workspace, or a part of git's state such as "git:HEAD" or "git:refs/heads/main"."""
    what: str
    """One of "added", "deleted", "modified", "mode", "replaced" (by another kind) and "moved" (a ref)."""
    is_git: bool = False


@dataclass(frozen=True)
class Step:
    """An action to reverse, as the points around it."""

    before: str
    after: str
    skip: frozenset[str] = frozenset()
    """Names of changes to leave alone."""
    only: frozenset[str] | None = None
    """If given, reverse just these names and what lies below them."""

    def covers(self, name: str) -> bool:
        if name in self.skip:
            return False
        while self.only is not None and name not in self.only:
            name, slash, _ = name.rpartition("/")
            if not slash:
                return False
        return True


@dataclass(frozen=True)
class Reversal:
    name: str
    description: str
    is_git: bool
    now: Entry | None = field(repr=False)
    wanted: Entry | None = field(repr=False)


@dataclass(frozen=True)
class Conflict:
    name: str
    why: str


@dataclass(frozen=True)
class Plan:
    current: str
    """The point that the plan was made against."""
    reversals: tuple[Reversal, ...]
    conflicts: tuple[Conflict, ...]
    steps: tuple[Step, ...] = field(repr=False)


class Irreversible(Exception):
    """Raised while planning one name; its message is the reason for the conflict."""
