"""Carries out a workspace's commands once someone on another machine has approved them.

`python -m nightlatch.guard.errand_runner STATE WORKSPACE` starts when such a command is held,
and ends when none is open. Meanwhile it keeps their cards current.
"""

import fcntl
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from nightlatch.approvals.requests import UNDECIDED, Original, Stage, is_alive, this_process
from nightlatch.guard.carrying_out import get_ready, run_command
from nightlatch.guard.errands import Attempt, Dispatch, Errand, Errands, Survey
from nightlatch.guard.gate import Gate
from nightlatch.guard.judge import Examined
from nightlatch.guard.looks import examine_here
from nightlatch.guard.memory import RunMemory
from nightlatch.ledger.askers import Asker
from nightlatch.ledger.ledger import new_id
from nightlatch.model.calls import Outcome
from nightlatch.model.errors import NightlatchError, Refusal, Unavailable

T = TypeVar("T")

POLL_SECONDS = 1
SURVEY_SECONDS = 30
_PATIENCE_SECONDS = 86400


class ErrandRunner:
    def __init__(self, gate: Gate, on_output: Callable[[str], None] = lambda _: None) -> None:
        self._gate, self._on_output = gate, on_output
        self._seen: dict[str, Survey] = {}

    @property
    def _dispatch(self) -> Dispatch:
        if remote := self._gate.remote:
            from nightlatch.guard.remote_errands import RemoteErrands

            return RemoteErrands(remote)
        return Errands(self._gate, Asker.here(self._gate.ledger))

    def tend(self) -> bool:
        """Brings the cards up to date. Returns whether any errand is open."""
        errands = self._dispatch.waiting(approved_only=False)
        for errand in errands:
            if errand.stage in UNDECIDED:
                with suppress(NightlatchError, OSError):  # if it lasts, collecting it will say why
                    self._resurvey(errand)
            elif errand.process and not is_alive(*errand.process):
                self._dispatch.finish(errand, None)
        return bool(errands)

    def run_approved(self) -> dict[str, Outcome | None]:
        """How each ended, or None where it went back to the people."""
        approved = self._dispatch.waiting(approved_only=True)
        return {errand.id: self._run(errand) for errand in approved if errand.stage is Stage.APPROVED}

    def _resurvey(self, errand: Errand) -> None:
        """While the agent is still changing things, a fresh card each time would only fill the ledger."""
        _, survey = self._survey(errand)
        before, self._seen[errand.id] = self._seen.get(errand.id, survey), survey
        if survey == before:
            self._dispatch.resurvey(errand, survey)

    def _survey(self, errand: Errand) -> tuple[Examined, Survey]:
        examined, touches = examine_here(self._gate, Original(errand.call, (), None))
        return examined, Survey(examined.effects, tuple(touches))

    def _run(self, errand: Errand) -> Outcome | None:
        dispatch, standing = self._dispatch, RunMemory(self._gate.ledger, errand.call.run).standing()
        if reason := standing.stopped or standing.frozen:
            dispatch.hand_back(errand, f"Work on that machine is stopped or frozen: {reason}")
            return None
        try:
            examined, survey = self._survey(errand)
            attempt = Attempt(new_id(), this_process(), get_ready(self._gate, examined))
        except (NightlatchError, OSError) as error:
            if isinstance(error, Unavailable):
                raise
            dispatch.hand_back(errand, str(error))
            return None
        try:
            if self._insist(lambda: dispatch.collect(errand, survey, attempt)) is None:
                return None
        except Refusal:  # it has just been withdrawn, or collected by hand
            return None
        outcome = run_command(self._gate, errand.call, self._on_output)
        self._insist(lambda: dispatch.finish(errand, outcome))
        return outcome

    def _insist(self, step: Callable[[], T]) -> T:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline and self._gate.ledger.chain.state.exists():
            with suppress(Unavailable):
                return step()
            time.sleep(POLL_SECONDS)
        return step()


def serve(state: Path, workspace: Path) -> None:
    runner, tended, deadline = None, 0.0, time.monotonic() + _PATIENCE_SECONDS
    while (state / "machine").exists() and workspace.exists() and time.monotonic() < deadline:
        try:
            runner = runner or ErrandRunner(Gate(workspace, state))
            has_run = runner.run_approved()
            if has_run or _was_nudged() or time.monotonic() - tended > SURVEY_SECONDS:
                if not (runner.tend() or _is_needed_after_all(runner)):
                    return
                tended = time.monotonic()
            deadline = time.monotonic() + _PATIENCE_SECONDS
        except NightlatchError:  # the server or the database may be back soon
            time.sleep(POLL_SECONDS)
        time.sleep(POLL_SECONDS)


def _was_nudged() -> bool:
    """Whoever holds another command adds a byte to the lock file, which is this process's standard input."""
    return bool(sys.stdin.buffer.read())


def _is_needed_after_all(runner: ErrandRunner) -> bool:
    """A command that was held a moment ago started no runner, since this one had the lock."""
    fcntl.flock(sys.stdin, fcntl.LOCK_UN)
    with suppress(BlockingIOError, NightlatchError):
        if runner.tend():
            fcntl.flock(sys.stdin, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
    return False


if __name__ == "__main__":
    serve(Path(sys.argv[1]), Path(sys.argv[2]))
