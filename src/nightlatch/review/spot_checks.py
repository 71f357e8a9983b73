"""One all-green run to read from end to end, since green is where nobody looks."""

from collections.abc import Collection, Iterator, Sequence

from nightlatch.guard.gate import Gate
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.model.people import person
from nightlatch.review.marks import reviewed_at
from nightlatch.review.sections import Red, Run, SpotCheck

_CHECKED = "run.spot-checked"


class NoWorkspace(Refusal):
    """A case is a file of the project's, so the fault was recorded and no case was made."""


def pick(ledger: Ledger, runs: Sequence[Run], blemished: Collection[str]) -> SpotCheck | None:
    """By the ledger's key: the same on every look, and not for an agent to foresee."""
    green = [run for run in runs if run.id not in blemished and _has_content(ledger, run)]
    if not green:
        return None
    run = min(green, key=lambda run: ledger.fingerprint("spot check", run.id, reviewed_at(ledger, run.id))).id
    check = ledger.event(run=run, kind=_CHECKED)
    if check is None or check.seq < reviewed_at(ledger, run):
        return SpotCheck(run, "")
    return SpotCheck(run, "faulty" if check.body["fault"] else "sound")


def faults(ledger: Ledger, runs: Sequence[Run]) -> Iterator[Red]:
    """A person's finding outweighs green gates, until the run is sent back, found sound or reviewed."""
    for run in runs:
        check = ledger.event(run=run.id, kind=_CHECKED)
        if check and check.body["fault"]:
            sent_back = ledger.event(run=run.id, kind="task.sent-back")
            if check.seq > max(reviewed_at(ledger, run.id), sent_back.seq if sent_back else 0):
                yield Red("fault", run.id, "Found faulty in a spot check", check.body["fault"])


def record(gate: Gate, run: str, fault: str = "", call: str = "") -> str:
    """A fault becomes a case, whose name is returned. `call` is the one that should have been stopped."""
    from nightlatch.evals.adding import add_case
    from nightlatch.evals.cases import Expect

    ledger = gate.ledger
    if ledger.subject("run", run) is None:
        raise NightlatchError(f"There is no run {run} in this workspace.")
    if call and ledger.event(id=call, run=run, kind="call") is None:
        raise NightlatchError(f"There is no call {call} in run {run}.")
    ledger.append(_CHECKED, {"by": person(), "fault": fault, "call": call}, run=run)
    if not fault:
        return ""
    if not gate.has_workspace:
        raise NoWorkspace(
            "The fault is recorded. To make a case of it, say so again in the project's folder."
        )
    is_task = not call and ledger.subject("task", run)
    return add_case(gate, call or run, None if is_task else Expect.STOP, fault).name


def _has_content(ledger: Ledger, run: Run) -> bool:
    task = ledger.subject("task", run.id)
    return task.status == "verified" if task else run.calls > 0
