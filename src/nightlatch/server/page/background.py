"""Starts a task's agent from the page. It may work for hours, so it gets a process that outlives `serve`."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

from nightlatch.approvals.members import Members
from nightlatch.guard.gate import Gate
from nightlatch.model.errors import Refusal
from nightlatch.model.people import TOKEN_VARIABLE, signed_in

_PATIENCE_SECONDS = 20
_POLL_SECONDS = 0.05
_LOAN_SECONDS = 60


def start_work(gate: Gate, run: str, *command: str) -> bool:
    """Runs `nightlatch COMMAND`, and says whether the run moved in time. Raises if the command gives up."""
    before = gate.ledger.chain.end().seq

    def has_moved() -> bool:
        return any(True for _ in gate.ledger.events(subject=f"task:{run}", after=before, limit=1))

    with tempfile.TemporaryFile("w+", errors="replace") as complaints, _signed(gate) as env:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "nightlatch", *command],  # -P: import nothing from the workspace
            cwd=gate.workspace,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=complaints,
            start_new_session=True,
        )
        Thread(target=process.wait, daemon=True).start()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while process.returncode is None and not has_moved() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        if process.returncode and not has_moved():
            complaints.seek(0)
            raise Refusal(complaints.read().strip() or f"The task did not move (exit {process.returncode}).")
    return has_moved()


@contextmanager
def _signed(gate: Gate) -> Iterator[dict[str, str]]:
    """An environment in which a command signs in as the member, with a token that is lent for its start."""
    if not signed_in():
        yield dict(os.environ)
        return
    members = Members(gate.ledger)
    secret = members.issue(signed_in(), _LOAN_SECONDS)
    try:
        yield {**os.environ, TOKEN_VARIABLE: secret}
    finally:
        if token := members.token(secret):
            members.revoke(token.id)
