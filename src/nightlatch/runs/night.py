"""A queue of tasks. Each is resumed or begun, and one that waits does not hold up the rest."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from nightlatch.guard.gate import Gate
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.model.events import Event
from nightlatch.model.people import person
from nightlatch.runs import afar
from nightlatch.runs.decisions import OpenCall, said
from nightlatch.runs.homes import seen_at_work
from nightlatch.runs.journal import ORDERS_CHANGED, Journal
from nightlatch.runs.locks import Busy, Lock
from nightlatch.runs.moves import Aborted, Rechecked, SentBack
from nightlatch.runs.retention import drop_old_points
from nightlatch.runs.runner import Runner
from nightlatch.runs.starting import begin
from nightlatch.runs.state import Status
from nightlatch.runs.task_file import Orders, locate
from nightlatch.runs.views import is_stale
from nightlatch.runs.worktrees import head_of

_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Night:
    gate: Gate
    confined: bool = False
    watcher: Callable[[Event], None] = lambda _: None
    """Hears of each step as it is recorded."""
    on_output: Callable[[str], None] | None = None
    """Gets the agents' lines."""

    def run(self, files: Sequence[Path], *, worktree: bool = False, fresh: bool = False) -> list[str]:
        """Returns each task's run. A mistake in any file shows before the first agent starts."""
        self.gate.require_workspace()
        paths = list(dict.fromkeys(map(locate, files)))
        with ExitStack() as locks:
            for path in paths:
                locks.enter_context(Lock(self.gate.ledger, path).held())
            drop_old_points(self.gate)
            journals = [self._open(path, worktree=worktree, fresh=fresh) for path in paths]
            self._work([self._runner(journal) for journal in journals])
        return [journal.run for journal in journals]

    def redo(self, run: str, reason: str) -> None:
        journal = self._journal(run)
        if not journal.is_here:
            afar.redo(journal, reason)
            return
        with Lock(self.gate.ledger, journal.orders.path).held():
            afar.require_latest(journal)
            runner = self._runner(journal)
            runner.settle()
            journal.record(SentBack(person(), said(reason)))
            self._work([runner])

    def abort(self, run: str, reason: str) -> None:
        journal = self._journal(run)
        if not journal.is_here:
            afar.abort(journal, reason)
            return
        with Lock(self.gate.ledger, journal.orders.path).held():
            self._abort(journal, reason)

    def decide(self, name: str, decision: Callable[[OpenCall], None]) -> str:
        """Closes a call for a person, does what follows if that takes no agent, and returns the run."""
        call = OpenCall(self.gate.ledger, name)
        if not call.journal.is_here:
            call.journal.watcher = self.watcher
            decision(call)
            afar.settle(call.journal)
            return call.journal.run
        runner = self._runner(call.journal)
        decision(call)
        with suppress(Busy), Lock(self.gate.ledger, call.journal.orders.path).held():
            runner.settle()  # or else the `run` that is at work does, or the next one
        if isinstance(call.journal.last_move, Rechecked):
            raise Refusal(
                "Nothing was released: the work has changed since its last gate. "
                f"`nightlatch run {call.journal.orders.path}` checks it again."
            )
        return call.journal.run

    def _abort(self, journal: Journal, reason: str) -> None:
        runner = self._runner(journal)
        only_the_rollback_is_left = journal.is_aborted and journal.state.status is Status.RUNNING
        runner.settle()
        if not only_the_rollback_is_left:
            journal.record(Aborted(person(), reason))
            runner.settle()

    def _journal(self, run: str) -> Journal:
        journal = Journal(self.gate.ledger, run)
        journal.watcher = self.watcher
        return journal

    def _runner(self, journal: Journal) -> Runner:
        journal.watcher = self.watcher
        return Runner(self.gate, journal, confined=self.confined, on_output=self.on_output)

    def _open(self, path: Path, *, worktree: bool, fresh: bool) -> Journal:
        last = Journal.latest_of(self.gate.ledger, path)
        if last and (last.state.outcome or last.is_aborted):
            self._runner(last).settle()
        if last and not fresh and self._goes_on(last):
            return last
        orders = Orders.read(path)
        if last and not fresh and _agent_wrote(last, orders):
            raise Refusal(f"{path} was changed while an agent worked on it. Check it, and then add --fresh.")
        if last and not last.state.outcome:
            self._abort(
                last, "A person started the task afresh." if fresh else "A person changed the task file."
            )
        with ExitStack() as locks:
            if not (worktree or orders.task.worktree):
                locks.enter_context(Lock(self.gate.ledger, self.gate.workspace).held())
            journal = begin(self.gate, orders, confined=self.confined, worktree=worktree)
        self.watcher(journal.start)
        return journal

    def _goes_on(self, last: Journal) -> bool:
        """Whether `run` means that run, and not a new one."""
        state = last.state
        if state.outcome is Status.ABORTED:
            return False
        if not state.outcome and last.was_cut_off:
            return True  # whatever has happened to the task file, the agent may have done it
        try:
            orders = Orders.read(last.orders.path)
        except NightlatchError:
            return not state.outcome and bool(last.events(ORDERS_CHANGED))
        if not state.outcome:
            return orders == last.orders or _agent_wrote(last, orders)
        base = last.start.body["base"]
        if orders != last.orders or (base and base != head_of(self.gate.workspace)):
            return False
        return not is_stale(self.gate, last) or (not base and self._runner(last).renew())

    def _work(self, runners: list[Runner]) -> None:
        with seen_at_work([runner.journal for runner in runners]):
            self._take_turns(runners)

    def _take_turns(self, runners: list[Runner]) -> None:
        """A task that a person answers while others are still at work gets another turn."""
        errors: dict[Runner, str] = {}
        ready = runners
        while True:
            for runner in ready:
                try:
                    runner.run()
                except NightlatchError as error:  # one task's trouble must not cost the others their night
                    errors[runner] = str(error)
            able = [runner for runner in runners if runner not in errors and _can_go_on(runner)]
            if not able:
                break
            ready = [runner for runner in able if runner.journal.state.not_before <= time.time()]
            if not ready:
                time.sleep(_POLL_SECONDS)
        if errors:
            raise NightlatchError("\n".join(errors.values()))


def _can_go_on(runner: Runner) -> bool:
    return runner.journal.state.status is Status.RUNNING and not runner.stopped()


def _agent_wrote(journal: Journal, orders: Orders) -> bool:
    return any(event.body["edition"] == orders.edition for event in journal.events(ORDERS_CHANGED))
