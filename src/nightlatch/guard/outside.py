"""A supervised run's held command, as it will run once approved: outside any sandbox, and as the person."""

import os
from dataclasses import dataclass
from pathlib import Path

from nightlatch.approvals.binding import Touched
from nightlatch.approvals.planted import Planted, marked_settings
from nightlatch.effects.analysis import analyse
from nightlatch.guard.judge import Examined
from nightlatch.guard.memory import RunMemory
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.calls import Call
from nightlatch.model.effects import Effect
from nightlatch.model.places import is_within
from nightlatch.policy.schema import Policy

_STARTED = "agent.started"
_GIT_OVERRIDES = {"core.fsmonitor": "false", "push.recurseSubmodules": "no", "submodule.recurse": "false"}
"""Each could have git run a program, or enter a nested repository, of the agent's making."""


def note_start(ledger: Ledger, run: str, folder: Path) -> None:
    """Remembers the repository's settings as the person had them."""
    body = {"version": 1, "folder": str(folder.resolve()), "git": marked_settings(ledger, str(folder))}
    ledger.append(_STARTED, body, run=run)


@dataclass(frozen=True)
class Outside:
    ledger: Ledger
    folder: str
    started: float
    known_settings: frozenset[str]

    @classmethod
    def of(cls, ledger: Ledger, run: str) -> "Outside | None":
        """None unless `nightlatch run` started the run."""
        starts = [ledger.whole(event) for event in ledger.events(run=run, kind=_STARTED)]
        if not starts:
            return None
        # A queued task moves between clones, and takes along what its agents have planted since the first.
        first, folders = starts[0], [start.body["folder"] for start in starts]
        here = next((folder for folder in folders if is_within(folder, ledger.workspace)), folders[0])
        return cls(ledger, here, first.at, frozenset(first.body["git"]))

    def effects(self, call: Call, policy: Policy) -> tuple[Effect, ...]:
        standing = RunMemory(self.ledger, call.run).standing()
        # A sandbox had its own temp folder and processes, so nothing out here is that run's.
        began = float("inf") if standing.confined else standing.started or self.started
        scene = policy.scene(self.folder, str(self.ledger.chain.state), began, standing.marked, env=call.env)
        return analyse(call, scene)

    def touches(self, examined: Examined) -> list[Touched]:
        planted = Planted(self.ledger, self.folder, self.started, self.known_settings)
        return planted.touches(examined.call.args["command"], examined.effects)

    @staticmethod
    def environment() -> dict[str, str]:
        start = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        env = {"GIT_CONFIG_COUNT": str(start + len(_GIT_OVERRIDES))}
        for number, (key, value) in enumerate(_GIT_OVERRIDES.items(), start):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return env
