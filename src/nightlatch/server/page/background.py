"""Starts a task's agent from the page. It may work for hours, so it gets a process that outlives `serve`."""

import subprocess
import sys
import tempfile
import time
from threading import Thread

from nightlatch.guard.gate import Gate
from nightlatch.model.errors import Refusal

_PATIENCE_SECONDS = 20
_POLL_SECONDS = 0.05


def start_work(gate: Gate, run: str, *command: str) -> bool:
    """Runs `nightlatch COMMAND`, and says whether the run moved in time. Raises if the command gives up."""
    before = gate.ledger.chain.end().seq

    def has_moved() -> bool:
        return any(True for _ in gate.ledger.events(subject=f"task:{run}", after=before, limit=1))

    with tempfile.TemporaryFile("w+", errors="replace") as complaints:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "nightlatch", *command],  # -P: import nothing from the workspace
            cwd=gate.workspace,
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
