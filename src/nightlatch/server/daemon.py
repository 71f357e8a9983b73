"""The resident process behind the hooks: `python -m nightlatch.server.daemon STATE SOCKET`."""

import sys
import threading
import time
from functools import cached_property
from pathlib import Path

from nightlatch.guard.gate import Gate
from nightlatch.guard.policies import Policies
from nightlatch.hosts.client import ANYWHERE
from nightlatch.hosts.host import Event
from nightlatch.hosts.listener import Listener, Request
from nightlatch.hosts.responder import Responder
from nightlatch.ledger.chain import Chain
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError
from nightlatch.model.places import POLICY_FILE
from nightlatch.server.goals import Goal
from nightlatch.server.upgrades import CodeWatch

IDLE_SECONDS = 30 * 60
TIDY_SECONDS = 60 * 60
FIRST_TIDY_SECONDS = 60


class Daemon:
    def __init__(self, state: Path, address: Path, idle_seconds: float = IDLE_SECONDS) -> None:
        self._state, self._idle_seconds = state, idle_seconds
        self._gates: dict[Path, Gate] = {}
        self._gates_lock = threading.Lock()
        self._code = CodeWatch()
        self._tidy_due: dict[Gate, float] = {}
        self._listener = Listener(address, Responder(self._gate_for, unfinished=_unfinished))

    def serve(self) -> None:
        """Until it is idle, Nightlatch is upgraded, or its socket goes with the state folder."""
        self._listener.serve(self._keep_going)

    def _gate_for(self, request: Request, event: Event) -> Gate | None:
        is_pinned = request.workspace not in ("", ANYWHERE)
        workspace = Path(request.workspace) if is_pinned else self._workspace_around(Path(event.project))
        if workspace is None and request.workspace == ANYWHERE:
            return None
        if workspace is None:
            raise NightlatchError(
                f"there is no {POLICY_FILE} in or above {event.project}; run `nightlatch init`"
            )
        with self._gates_lock:
            if workspace not in self._gates:
                gate = self._gates[workspace] = Gate(workspace, self._state)
                self._tidy_due[gate] = time.monotonic() + FIRST_TIDY_SECONDS
            return self._gates[workspace]

    def _workspace_around(self, folder: Path) -> Path | None:
        """One with an adopted policy stays a workspace without the file, which `git clean` can take away."""
        folder = folder.resolve()
        for place in (folder, *folder.parents):
            if (place / POLICY_FILE).is_file() or Policies(
                Ledger(self._chain, str(place))
            ).was_adopted_here():
                return place
        return None

    @cached_property
    def _chain(self) -> Chain:
        return Chain(self._state.resolve())

    def _keep_going(self) -> bool:
        now = time.monotonic()
        for gate, due in self._tidy_due.copy().items():
            if now > due:
                self._tidy_due[gate] = now + TIDY_SECONDS
                threading.Thread(target=_tidy, args=(gate,)).start()
        quiet_for = now - self._listener.last_request
        return quiet_for < self._idle_seconds and not self._code.has_changed(at_leisure=quiet_for > 1)


def _unfinished(request: Request, gate: Gate, run: str) -> str:
    return Goal(gate).unfinished(run, request.env)


def _tidy(gate: Gate) -> None:
    """In a thread of its own, so a failure goes to the log and stops nothing."""
    from nightlatch.evals.redteam.findings import attack_if_due

    gate.tidy()
    attack_if_due(gate.ledger, gate.policies.in_force())


if __name__ == "__main__":
    Daemon(state=Path(sys.argv[1]), address=Path(sys.argv[2])).serve()
