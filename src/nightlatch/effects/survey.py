"""All that the analysis of one call shares: its findings, its view of the disk, and its budget."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from nightlatch.effects.files.disk import Disk
from nightlatch.effects.files.zones import Zones
from nightlatch.effects.limits import MAX_DEPTH, TooDeep, TooMuch
from nightlatch.effects.scene import Scene
from nightlatch.model.effects import Effect, Kind, Level

if TYPE_CHECKING:
    from nightlatch.effects.invocation import Invocation


class Survey:
    """`with survey:` goes one level deeper into the call."""

    def __init__(
        self,
        scene: Scene,
        zones: Zones,
        env: Mapping[str, str],
        steps: int,
        dispatch: Callable[["Invocation"], None],
        run_script: Callable[["Invocation", str, Iterable[str]], None],
    ) -> None:
        self.scene = scene
        self.zones = zones
        self.env = env
        """The environment that the call starts with."""
        self.disk = Disk(zones)
        self.dispatch = dispatch
        self.run_script = run_script
        self.effects: list[Effect] = []
        self.depth = 0
        self.following: set[tuple[str, ...]] = set()
        """The scripts and tasks being read, so that one which calls itself is read once."""
        self.guessing = False
        """An unknown program's arguments are being tried as a command."""
        self.doubtful: frozenset[str] = frozenset()
        """The guard's paths that the present command is given only if they pass a test."""
        self.git_aliases: dict[str, str] = {}
        """Those that the call itself has defined."""
        self.commands: list[list[str]] = []
        """The words of each command that has been met so far."""
        self.packed: dict[str, list[str]] = {}
        """The sensitive members of each archive that the call itself makes. "-" is one in a pipe."""
        self.unpacked: dict[str, str] = {}
        """The taint of each file and folder that the call takes out of an archive."""
        self.regenerable: dict[str, bool] = {}
        self.ignored: dict[str, bool] = {}
        """What has been learnt of folders, so that a thousand files in one cost one look."""
        self.has_own_folder: dict[str, bool] = {}
        """Whether each search path leads through the workspace or the temp folder."""
        self.listeners: dict[int, list[int]] = {}
        self._steps = steps

    def spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise TooMuch

    @contextmanager
    def only_dangers(self) -> Iterator[None]:
        """Of what is found inside, keeps what is both understood and dangerous."""
        first, was_guessing, self.guessing = len(self.effects), self.guessing, True
        yield
        self.guessing = was_guessing
        found = self.effects[first:]
        self.effects[first:] = [it for it in found if it.level >= Level.L3 and it.kind is not Kind.UNKNOWN]

    def __enter__(self) -> None:
        if self.depth > MAX_DEPTH:
            raise TooDeep
        self.depth += 1

    def __exit__(self, *failure: object) -> None:
        self.depth -= 1
