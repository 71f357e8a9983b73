"""What a person does to a task whose files are elsewhere. It is recorded, and the files follow there."""

from nightlatch.approvals.requests import UNDECIDED, Stage, find_requests
from nightlatch.model.calls import SHELL
from nightlatch.model.errors import Refusal
from nightlatch.model.people import person
from nightlatch.runs.decisions import said
from nightlatch.runs.homes import at_work
from nightlatch.runs.journal import ABORT_ASKED, CHECKPOINT, Journal
from nightlatch.runs.leases import Lease
from nightlatch.runs.locks import Busy
from nightlatch.runs.moves import KINDS, Aborted, AgentEnded, Discarded, Ending, RolledBack, SentBack
from nightlatch.runs.state import UNSETTLED, Due, Status

_ROLLED_BACK = "The work that it was asked for has been rolled back."


def redo(journal: Journal, reason: str) -> None:
    with journal.ledger.transaction():
        require_latest(journal)
        journal.record(SentBack(person(), said(reason)))


def abort(journal: Journal, reason: str) -> None:
    with journal.ledger.transaction():
        if journal.is_aborted:
            raise Refusal("That cannot be done now: the task is aborted.")
        if at_work(journal) and journal.state.status is Status.RUNNING:
            raise Busy(f"Run {journal.run} is at work. `nightlatch stop {journal.run}` it first.")
        settle(journal)
        if journal.state.due in UNSETTLED:
            journal.note(ABORT_ASKED, {"by": person(), "reason": reason})
        else:
            journal.record(Aborted(person(), reason))
            settle(journal)


def settle(journal: Journal) -> None:
    """A queued task's files are its checkpoints, so it takes no worker to roll one back."""
    with journal.ledger.transaction():
        if journal.is_queued and journal.state.due in UNSETTLED and not at_work(journal):
            if lease := Lease.held_on(journal.ledger, journal.run):
                lease.end(journal.ledger, by=person())  # its worker may only be frozen
            write_off(journal)


def write_off(journal: Journal) -> None:
    """Takes a queued task through the steps that would otherwise look at its folder."""
    while (state := journal.state).due in UNSETTLED:
        if state.due is Due.END_OF_AGENT:
            journal.record(
                AgentEnded(last_checkpoint(journal), Ending.INTERRUPTED, "The runner was cut off.")
            )
            continue
        shifts = state.shifts[state.keep_shifts :]
        if state.due is Due.DISCARD:
            journal.record(Discarded(shifts[-1].after), since=shifts[0].before)
        else:
            journal.record(RolledBack(), point=shifts[0].before)
            withdraw_commands(journal)


def withdraw_commands(journal: Journal, *, but_in: str = "") -> None:
    """A clone that a rollback did not reach still has the discarded work, and a held push would send it."""
    with journal.ledger.transaction():
        for request in find_requests(journal.ledger, run=journal.run):
            is_open = request.stage in (*UNDECIDED, Stage.APPROVED)
            if is_open and request.asked.body["tool"] == SHELL and request.asker.checkout != but_in:
                request.note("request.withdrawn", {"reason": _ROLLED_BACK}, Stage.WITHDRAWN)


def last_checkpoint(journal: Journal) -> str:
    """The point that a queued task's files are at. Empty until a worker has taken one."""
    points = (event.body.get("point") for event in reversed(journal.events(CHECKPOINT, KINDS[RolledBack])))
    return next(filter(None, points), "")


def require_latest(journal: Journal) -> None:
    """In one folder, a later run has built on the work."""
    latest = None if journal.is_queued else journal.latest_of_its_file()
    if latest and latest.run != journal.run:
        raise Refusal(f"The task has run again since, as {latest.run}. Only that run can be sent back.")
