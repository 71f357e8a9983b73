"""What a call would do, and what it would cost to take back."""

from enum import IntEnum, StrEnum

from nightlatch.model.records import record


class Level(IntEnum):
    L0 = 0  # changes nothing
    L1 = 1  # cheap to undo
    L2 = 2  # undoable at a cost, or bounded
    L3 = 3  # irreversible, outward, or not understood
    FORBIDDEN = 4  # a red line

    @property
    def label(self) -> str:
        return ("L0", "L1", "L2", "L3", "forbidden")[self]

    @classmethod
    def from_label(cls, label: str) -> "Level":
        return cls[label.upper()]


class Kind(StrEnum):
    READ = "read"  # looks at something on this machine, or does nothing at all
    WRITE = "write"  # creates or changes a file
    DELETE = "delete"  # removes files, or a tool's items
    GIT = "git"  # changes the local repository, and perhaps the files checked out from it
    RUN = "run"  # runs code that may change the workspace in ways that cannot be listed
    INSTALL = "install"  # changes the project's dependencies
    DATA = "data"  # changes a database
    FETCH = "fetch"  # reads from another machine, which sees the request
    SEND = "send"  # changes something on another machine, or reaches a person
    SYSTEM = "system"  # changes this machine beyond the workspace: services, processes, permissions
    UNKNOWN = "unknown"  # a tool, program or text that is not understood


class Undo(StrEnum):
    """How an effect would be taken back."""

    NOT_NEEDED = "not-needed"
    RESTORE_POINT = "restore-point"
    REGENERATE = "regenerate"
    REINSTALL = "reinstall"
    SAVED_ROWS = "saved-rows"
    TOOL = "tool"
    IMPOSSIBLE = "impossible"


@record
class Effect:
    kind: Kind
    level: Level
    rule: str
    """The built-in rule that set the level, such as "git.push". Policies name these, so they are stable."""
    summary: str
    """Plain words that complete "This call ...", such as "pushes commits to a remote"."""
    undo: Undo
    target: str = ""
    """A real absolute path, a URL, a database or a remote. For RUN, the file that holds the code."""
    argv: tuple[str, ...] = ()
    """The simple command that causes the effect, with wrappers taken off."""
    cwd: str = ""
    """Where `argv` runs."""
    count: int = 0
    """How many files, rows or items are destroyed that cannot be regenerated."""
    critical: bool = False
    """A preview found an item that must not go without a person's word."""
    sensitive: bool = False
    """A read shows sensitive data to the agent, or a write puts a copy of it at `target`."""
    background: bool = False
    """It may still be going on after the call has returned."""
