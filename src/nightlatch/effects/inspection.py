"""The seam between the shell, which finds simple commands, and the readers that know what each one does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from nightlatch.effects.scene import Scene
from nightlatch.model.effects import Kind, Level, Undo

UNKNOWN = "\0"
"""Stands for a stretch of text that only running the command would reveal. No real argument holds a NUL."""


@dataclass(frozen=True, slots=True)
class Command:
    """One simple command, with its words expanded. Any of its strings may hold UNKNOWN."""

    program: str
    """Without its folder: "git" for /usr/bin/git."""
    args: tuple[str, ...]
    cwd: str
    env: Mapping[str, str]
    stdin: str | None = None
    """None when nothing is fed in."""
    remote: str = ""
    """The other machine or container that it runs on, where no path is the workspace's."""


class Inspector(Protocol):
    """Collects the effects of one command. Paths are given as the command spells them."""

    @property
    def scene(self) -> Scene: ...

    def emit(
        self,
        kind: Kind,
        level: Level,
        rule: str,
        summary: str,
        undo: Undo,
        *,
        target: str = "",
        count: int = 0,
        sensitive: bool = False,
    ) -> None:
        """An effect that is not one of those below."""

    def read(self, path: str) -> None:
        """The file's contents are shown or passed on."""

    def load(self, path: str) -> bool:
        """Code reads the file, and may keep it to itself. Returns whether it holds keys or passwords."""

    def pass_on(self, text: str) -> None:
        """Code sends this text, which may hold what it loaded."""

    def doubt(self, path: str) -> None:
        """The path comes from a listing, and a test that cannot be worked out may well have dropped it."""

    def write(self, path: str) -> None: ...

    def delete(self, path: str) -> None:
        """The file, or the folder with all in it."""

    def copy(self, source: str, destination: str) -> None: ...

    def upload(self, path: str) -> None:
        """The file's contents leave the machine, which is a red line for credentials."""

    def run_opaque(self, summary: str) -> None:
        """Workspace code runs that cannot be read any further."""

    def resolve(self, path: str) -> str | None:
        """The real absolute path, or None if it is unknown or on another machine."""

    def source(self, path: str) -> str | None:
        """The text of a file that is about to be run as code, even one written earlier in the same call."""

    def peek(self, path: str) -> str:
        """The text of a file, if it is at hand, for wording a summary. No effect is reported."""

    def commands_so_far(self) -> list[list[str]]:
        """The words of the call's latest commands, with those that wrap this one."""

    def is_own_port(self, port: int) -> bool:
        """Whether the run itself started what listens on this loopback port."""

    def script(self, text: str, *, remote: str = "", cwd: str = "") -> None:
        """Shell text that the command runs."""

    def guess(self, argv: Sequence[str]) -> None:
        """A command that this one probably runs. Only what is both understood and dangerous counts."""

    def command(self, argv: Sequence[str], *, remote: str = "", cwd: str = "") -> None:
        """Another command that this one runs, with the same standard input."""
