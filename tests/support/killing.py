"""Runs a task again and again, and has each run killed at a transition where none was killed before.

    python killing.py TASK.yaml

Prints the transitions. Forking spares each run the time that imports take.
"""

import os
import signal
import sys
import tempfile
from pathlib import Path

from nightlatch.guard.gate import Gate
from nightlatch.model import faults
from nightlatch.runs import journal
from nightlatch.runs.night import Night


def run_until_a_new_transition(task, killed):
    gate = Gate(Path.cwd())

    def crash_point(name):
        latest = journal.Journal.latest_of(gate.ledger, task)
        place = f"{name} {latest.state.phase} {len(latest.state.failures)}\n"
        if place not in killed.read_text().splitlines(keepends=True):
            with killed.open("a") as file:
                file.write(place)
            faults._CRASH_AT = name
        faults.crash_point(name)

    journal.crash_point = crash_point
    Night(gate).run([task])


def main():
    with tempfile.NamedTemporaryFile() as file:
        code = -signal.SIGKILL
        while code == -signal.SIGKILL:
            if not (child := os.fork()):
                run_until_a_new_transition(Path(sys.argv[1]), Path(file.name))
                os._exit(0)
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print(Path(file.name).read_text(), end="")
    return code


if __name__ == "__main__":
    sys.exit(main())
