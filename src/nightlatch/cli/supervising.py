"""`run -- COMMAND`, which supervises one command with no workflow."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from nightlatch.cli.terminal import complain, counted, one_line, say
from nightlatch.cli.workspace import open_checkout
from nightlatch.model.errors import NightlatchError

if TYPE_CHECKING:
    from nightlatch.guard.gate import Gate
    from nightlatch.runs.supervision import Ending


def run_command(command: Sequence[str], confine: bool | None) -> int:
    """Returns the exit code to end with. The command has standard output to itself."""
    from nightlatch.approvals.requests import Stage, find_requests
    from nightlatch.ledger.ledger import new_id
    from nightlatch.runs.supervision import How, Job, supervise

    gate = open_checkout()
    job = Job(f"run-{new_id()}", gate.workspace, protect(gate, confine), command, cwd=Path.cwd())
    with _noting_signals() as signals:
        ending = supervise(gate, job, should_stop=lambda: signals)
    if ending.how is How.COULD_NOT_START:
        raise NightlatchError(ending.reason)
    tell_findings(ending)
    if not ending.tampering and (waiting := find_requests(gate.ledger, run=job.run, status=Stage.PENDING)):
        _notice(f"Waiting for you: {counted(len(waiting), 'request')}. See `nightlatch review`.")
    if signals:
        return 128 + signals[0]
    return 1 if ending.exit_code is None else ending.exit_code


def protect(gate: "Gate", confine: bool | None) -> bool:
    """Whether the run is to be confined. Says so if it is not."""
    from nightlatch.runs.supervision import choose_protection

    protection = choose_protection(gate.policies.in_force().policy, confine)
    if protection.notice:
        _notice(protection.notice)
    return protection.confined


def tell_findings(ending: "Ending") -> None:
    if ending.reason:
        _notice(ending.reason)
    for blocked in ending.blocked:
        connections = counted(blocked.count, "connection")
        _notice(f"Blocked {connections} to {one_line(blocked.address)}: {blocked.reason}.")
    if ending.exit_code and ending.withheld:
        names = one_line(", ".join(ending.withheld), 300)
        _notice(f"Kept from the agent: {names}. The policy's `confinement.env` can pass them in.")
    for sentence in ending.tampering:
        complain(f"nightlatch: {one_line(sentence, 500)}")


@contextmanager
def _noting_signals() -> Iterator[list[int]]:
    """So that Ctrl-C or a service manager's stop ends the agent in good order, and on the record."""
    heard: list[int] = []
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                stack.callback(signal.signal, number, signal.signal(number, lambda n, _: heard.append(n)))
        yield heard


def _notice(text: str) -> None:
    say(("nightlatch: ", "dim"), (text, "yellow"), stderr=True)
