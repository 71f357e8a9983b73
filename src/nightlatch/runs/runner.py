"""Does whatever the state machine says is due, and records how it went.

Every step can be repeated, since a crash between doing and recording has it done again.
"""

import time
from collections.abc import Callable
from contextlib import ExitStack

from nightlatch.guard.gate import Gate
from nightlatch.model.errors import NightlatchError
from nightlatch.runs import moves, shared_diffs
from nightlatch.runs.gates import PhaseJudge, Ruling
from nightlatch.runs.journal import Journal
from nightlatch.runs.locks import Lock
from nightlatch.runs.machine import advance
from nightlatch.runs.moves import Ending, Need
from nightlatch.runs.routing import stricter_route
from nightlatch.runs.site import Site
from nightlatch.runs.starting import pin_checks
from nightlatch.runs.state import HEAVY, UNSETTLED, Due
from nightlatch.runs.turns import Turns
from nightlatch.scoring import Status

_MOST_RECHECKS = 3
_AT_REST = (Due.PERSON, Due.NOTHING)


class Runner:
    """The caller holds the lock on the task file."""

    def __init__(
        self,
        gate: Gate,
        journal: Journal,
        *,
        confined: bool = False,
        on_output: Callable[[str], None] | None = None,
        site: Site | None = None,
    ) -> None:
        self.journal = journal
        self._gate = gate
        self._site = site or Site.of(gate, journal, confined=confined)
        self._turns = Turns(gate, journal, self._site, confined, on_output)
        self._rechecks = 0
        self._steps: dict[Due, Callable[[], object]] = {
            Due.AGENT: self._start_agent,
            Due.END_OF_AGENT: self._turns.close_interrupted,
            Due.GATE: self._run_gate,
            Due.DISCARD: self._discard,
            Due.ROLLBACK: self._roll_back,
            Due.PAUSE: lambda: journal.call(Need.PAUSED, journal.state.pause),
            Due.RELEASE: self._ask_for_release,
            Due.FINISH: self._finish,
        }

    def stopped(self) -> str:
        return self._site.stopped()

    def run(self) -> None:
        """Until the task ends, needs a person, is stopped, or has to wait for a usage limit to lift."""
        if self.journal.state.due is Due.END_OF_AGENT:
            self._go_on(lambda due: due is Due.END_OF_AGENT)
        if self._was_cut_off_after_a_gate():
            self.journal.record(moves.Rechecked("the runner was cut off after it"))
        self._go_on(
            lambda due: (
                due not in HEAVY or (self.journal.state.not_before <= time.time() and not self.stopped())
            )
        )

    def settle(self) -> None:
        """Only what needs no agent and no gate, such as a rollback that a person has decided on."""
        self._go_on(lambda due: due not in HEAVY)

    def renew(self) -> bool:
        """Checks verified work again if only the files around it have changed. A failure records nothing."""
        journal, site, state = self.journal, self._site, self.journal.state
        with Lock(self._gate.ledger, site.folder).held():
            if not site.points.has(state.passed[-1].point):
                return False
            changed = site.changed_since(state.passed[-1].point)
            if not changed or set(changed).intersection(site.work_of(state.shifts)):
                return False
            move, point = moves.Rechecked(f"{changed[0]} has changed since"), site.take()
            ruling = PhaseJudge(journal, site, point, advance(state, move)).again()
            if not ruling.passed:
                return False
            journal.record(move)
            self._record(ruling, point)
        self.settle()
        return True

    def _was_cut_off_after_a_gate(self) -> bool:
        state, last = self.journal.state, self.journal.last_move
        if isinstance(last, moves.AgentEnded) and last.ending is Ending.INTERRUPTED:
            return bool(state.passed) and state.due is Due.AGENT
        return isinstance(last, moves.GatePassed)

    def _go_on(self, may: Callable[[Due], bool]) -> None:
        worktree = self._site.worktree
        with ExitStack() as locks:
            if self.journal.state.due not in _AT_REST:
                locks.enter_context(Lock(self._gate.ledger, self._site.folder).held())
                if worktree:
                    worktree.open()
            while (due := self.journal.state.due) not in _AT_REST and may(due):
                self._steps[due]()
                if self.journal.state.due not in UNSETTLED and (abort := self.journal.asked_abort):
                    self.journal.record(abort)
        if self.journal.state.due is Due.NOTHING:
            self._site.clear_away()

    def _start_agent(self) -> None:
        if self._starts_afresh():
            point = self._site.take()
            if self._site.changed_since(self.journal.pins.origin):
                self.journal.pin(pin_checks(self.journal.orders, self._site, point).pins)
        self._turns.take()

    def _starts_afresh(self) -> bool:
        """No work stands and no agent has run since a person spoke, so the files are as they want them."""
        by_people = (moves.Answered, moves.SentBack)
        for _, move in reversed(list(self.journal.moves())):
            if isinstance(move, (moves.AgentStarted, *by_people)):
                return isinstance(move, by_people) and not self.journal.state.shifts
        return True

    def _run_gate(self) -> None:
        journal, site = self.journal, self._site
        if again := journal.state.again:
            self._record(PhaseJudge(journal, site, again.point).again(), again.point)
            return
        if journal.state.rejected_paths:
            site.roll_back(journal.state.shifts, only=journal.state.rejected_paths)
        site.drop_ignored(journal.pins.origin)
        point = site.take()
        judge = PhaseJudge(journal, site, point)
        ruling = judge.conduct()
        if ruling.passed:
            if paths := judge.out_of_scope():
                for path in paths:
                    journal.call(Need.SCOPE, f"{path} was changed, and lies outside the task's scope.", path)
                return
            if move := stricter_route(journal, site, point, self._gate.policies.in_force().policy.sensitive):
                journal.record(move)
                return
            ruling = judge.work(ruling)
        self._record(ruling, point)

    def _record(self, ruling: Ruling, point: str) -> None:
        if self.stopped():
            return
        journal, result = self.journal, ruling.result
        phase = journal.orders.workflow.phase(journal.state.phase)
        fault = next((item for item in result.evidence if item.status is result.status), None)
        summary = f"{fault.check}: {fault.summary}" if fault and not result.passed else ""
        if result.status is Status.ERROR:
            journal.record(moves.GateBroke(summary))
            return
        move: moves.Move = moves.GatePassed(phase.name, point)
        if not ruling.passed:
            move = moves.GateFailed(phase.name, point, result.signature, result.tampering, ruling.own)
        elif phase.gate.task_checks == "fail-first":
            journal.pin(self._site.keeper.pin_new_tests(journal.pins, point), phase.name, point)
        journal.record(move, tree=result.tree, summary=summary, result=journal.keep(result.model_dump_json()))

    def _discard(self) -> None:
        state = self.journal.state
        shifts = state.shifts[state.keep_shifts :]
        kept = shifts[-1].after if self._site.worktree else self._site.take()
        shared_diffs.share(self.journal, self._site.points, shifts[0].before, kept)
        self.journal.record(moves.Discarded(kept), since=shifts[0].before)

    def _roll_back(self) -> None:
        state = self.journal.state
        shifts = state.shifts[state.keep_shifts :]
        conflicts = self._site.roll_back(shifts)
        left = {conflict.name for conflict in conflicts}
        self.journal.record(
            moves.RolledBack(tuple(f"{conflict.name}: {conflict.why}" for conflict in conflicts[:20])),
            production=[name for name in self._site.live_data_in(shifts) if name not in left],
        )

    def _ask_for_release(self) -> None:
        if self._is_fresh():
            self.journal.call(Need.RELEASE, f"Every gate has passed for: {self.journal.orders.task.goal}")

    def _finish(self) -> None:
        if not self._is_fresh():
            return
        journal, worktree = self.journal, self._site.worktree
        extra = self._site.deliver(
            f"{journal.orders.task.goal}\n\nVerified by Nightlatch in run {journal.run}.\n"
        )
        journal.record(
            moves.Verified(journal.state.passed[-1].point, worktree.branch if worktree else ""), **extra
        )

    def _is_fresh(self) -> bool:
        """If not, the last gate has to run again, and any release has to be given again."""
        changed = self._site.changed_since(self.journal.state.passed[-1].point)
        if not changed:
            return True
        self.journal.record(moves.Rechecked(f"{changed[0]} has changed since"))
        self._rechecks += 1
        if self._rechecks >= _MOST_RECHECKS:
            raise NightlatchError(
                f"{changed[0]} keeps changing while the gate runs, so the work stays unverified. "
                "Stop what writes it, or use a worktree, and run the task again."
            )
        return False
