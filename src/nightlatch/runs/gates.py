"""One phase's gate: first whether the agent kept to its part, then whether the work is good."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from nightlatch.runs.journal import ORDERS_CHANGED, Journal
from nightlatch.runs.moves import KINDS, RolledBack
from nightlatch.runs.risk import Route
from nightlatch.runs.site import Site
from nightlatch.runs.state import Shift, State
from nightlatch.scoring import Check, Evidence, GateResult, Producer, Rung, Status, matches
from nightlatch.scoring.files import digest
from nightlatch.scoring.paths import is_test
from nightlatch.scoring.static_checks import evidence_of


@dataclass(frozen=True)
class Ruling:
    result: GateResult
    own: bool = False
    """A failure is the fault of this phase's agent, and not of the work before it."""
    passed: bool = False


class PhaseJudge:
    def __init__(self, journal: Journal, site: Site, point: str, state: State | None = None) -> None:
        """`state` is for a gate that is not due yet."""
        self._journal, self._site, self._point = journal, site, point
        self._state, self._pins = state or journal.state, journal.pins
        self._phase = journal.orders.workflow.phase(self._state.phase)
        self._role = journal.orders.workflow.role(self._phase)

    def again(self) -> Ruling:
        """For work whose scope and route were settled when it first passed."""
        ruling = self.conduct()
        return self.work(ruling) if ruling.passed else ruling

    def conduct(self) -> Ruling:
        """The pins, the role's paths and the task file. Runs nothing, so it is quick."""
        result = _with(self._judge(()), self._breaches())
        return Ruling(result, own=bool(self._phase.role), passed=result.passed)

    def out_of_scope(self) -> list[str]:
        task, state = self._journal.orders.task, self._state
        within = (*task.scope, *task.may_change, f"/{self._journal.orders.notes}")
        work = self._work_of(state.shifts) if task.scope else []
        return [p for p in work if not (matches(p, within) or is_test(p) or p in state.accepted_paths)]

    def work(self, conduct: Ruling) -> Ruling:
        gate = self._phase.gate
        own_checks = (*gate.checks, *gate.on_route.get(Route(self._state.route), ()))
        result = _with(conduct.result, [*self._effort(), *self._evidence(own_checks)])
        if not result.passed:
            return Ruling(result, own=bool(self._phase.role))
        verdicts = self._evidence(gate.verdict)
        if self._role.independent:
            verdicts = [item.model_copy(update={"producer": Producer.JUDGE}) for item in verdicts]
        result = _with(result, verdicts)
        if not (result.passed and gate.task_checks):
            return Ruling(result, passed=result.passed)
        keeper = self._site.keeper
        if gate.task_checks == "fail-first":
            ran = keeper.judge_new_tests(self._pins, self._point)
        else:
            ran = keeper.judge(self._pins, self._point, needs=Rung.TOOL)
        result = _with(result, _besides_pins(ran))
        measured = gate.task_checks == "measure" and result.status is Status.FAIL and not result.tampering
        return Ruling(result, passed=result.passed or measured)

    def _work_of(self, shifts: Sequence[Shift]) -> list[str]:
        """Without the changes that a person has ruled out of scope, which have been put back."""
        return [path for path in self._site.work_of(shifts) if path not in self._state.rejected_paths]

    def _judge(self, checks: Sequence[Check]) -> GateResult:
        return self._site.keeper.judge(
            self._pins, self._point, checks=checks, needs=Rung.WORD, must_change=False
        )

    def _evidence(self, checks: Sequence[Check]) -> list[Evidence]:
        return _besides_pins(self._judge(checks)) if checks else []

    def _breaches(self) -> list[Evidence]:
        state, name = self._state, self._phase.role
        own = [
            shift for shift in state.judged_shifts[state.checkpoint_shifts :] if shift.phase == state.phase
        ]
        trespasses = [
            f"{path} was changed, and the {name} may not change it."
            for path in self._site.work_of(own)
            if not self._role.may_change(path)
        ]
        rolled_back = max((event.seq for event in self._journal.events(KINDS[RolledBack])), default=0)
        edits = [
            f"{event.body['file']} is pinned, and was changed."
            for event in self._journal.events(ORDERS_CHANGED)
            if event.seq > rolled_back and not state.again
        ]
        return [
            evidence_of(check, Producer.HISTORY, faults, "").model_copy(update={"tampering": True})
            for check, faults in (("role", trespasses), ("task file", edits))
            if faults
        ]

    def _effort(self) -> list[Evidence]:
        """Whatever the workflow says, its last gate does not pass a task that has changed nothing."""
        state, is_last = self._state, self._state.phase == self._state.phases[-1]
        if not (self._phase.gate.changes or is_last):
            return []
        shifts = state.judged_shifts[0 if is_last else state.checkpoint_shifts :]
        work = [
            path for path in self._work_of(shifts) if not matches(path, [f"/{self._journal.orders.notes}"])
        ]
        faults = [] if work else ["No file was changed, and a task that changes nothing is not done."]
        return [
            evidence_of("changes", Producer.HISTORY, faults, f"{len(work)} changed: {', '.join(work[:5])}")
        ]


def _besides_pins(result: GateResult) -> list[Evidence]:
    return [item for item in result.evidence if item.check != "pins" or item.status is not Status.PASS]


def _with(result: GateResult, more: Iterable[Evidence]) -> GateResult:
    evidence = (*result.evidence, *more)
    faults = [item for item in evidence if item.status is not Status.PASS]
    statuses = {item.status for item in faults}
    status = next((status for status in (Status.FAIL, Status.ERROR) if status in statuses), Status.PASS)
    signature = digest([(item.check, item.causes) for item in faults])[:16] if faults else ""
    return result.model_copy(update={"evidence": evidence, "status": status, "signature": signature})
