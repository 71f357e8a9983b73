"""Works a guarded night in one child process after another, and has each of them killed.

    python crashing.py points|random FOLDER

Children write to FOLDER what was acknowledged to them, and what really ran. Each first tries again all that
the one before it had asked for. Forking spares them the time that imports take.
"""

import os
import random
import signal
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from nightlatch.approvals.requests import get_request
from nightlatch.guard.desk import Desk
from nightlatch.guard.gate import Gate
from nightlatch.guard.undoing import Undoer
from nightlatch.model import faults
from nightlatch.model.calls import Call, Outcome
from nightlatch.model.errors import Refusal

RANDOM_KILLS = 200


def note(name, line):
    with (Path(sys.argv[2]) / name).open("a") as file:
        file.write(f"{line}\n")


def ask(gate, tool, **args):
    call = Call(tool, args, run=str(os.getpid()), cwd=os.getcwd(), env=dict(os.environ))
    answer = gate.ask(call)
    note("acknowledged", answer.id)
    return call, answer


def approve(gate, request_id):
    with suppress(Refusal):
        Desk(gate).approve(get_request(gate.ledger, request_id), print)
        note("approved", request_id)


def pay(gate, trial):
    call, answer = ask(gate, "pay", invoice=trial)
    if answer.allowed:
        note(f"ran-tool-{trial}", "paid")
        gate.report(call, Outcome(ok=True))
    return answer.id


def work(trial):
    gate = Gate(Path.cwd())
    with suppress(FileNotFoundError):
        for request_id in Path(sys.argv[2], f"asked-{trial - 1}").read_text().split():
            approve(gate, request_id)
        pay(gate, trial - 1)

    call, edit = ask(gate, "shell", command=f"echo {trial} > app.py")
    Path("app.py").write_text(f"{trial}\n")
    gate.report(call, Outcome(ok=True))
    command = ask(gate, "shell", command=f"echo ran >> {sys.argv[2]}/ran-command-{trial}")[1]
    for request_id in (command.id, pay(gate, trial)):
        note(f"asked-{trial}", request_id)
        approve(gate, request_id)
    pay(gate, trial)
    undoer = Undoer(gate)
    note(
        "acknowledged", undoer.apply(undoer.planner.plan(undoer.planner.actions(edit.id), include=()), print)
    )


def was_killed(trial, *, at_point=None, after_seconds=None):
    if not (child := os.fork()):
        faults._CRASH_AT = at_point and str(at_point)
        work(trial)
        os._exit(0)
    if after_seconds is not None:
        time.sleep(after_seconds)
        os.kill(child, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL), f"trial {trial} failed"
    return code != 0


def main():
    Gate(Path.cwd()).explain(Call("shell", {"command": "echo > x"}))
    kills, started = 0, time.monotonic()
    was_killed(0)
    whole, chance = time.monotonic() - started, random.Random(1)
    for trial in count(2):
        if sys.argv[1] == "points":
            # A gap in the numbers leaves it nothing to try again, so the points count from the same start.
            if not was_killed(3 * trial, at_point=kills + 1):
                break
            was_killed(3 * trial + 1)
            kills += 1
        elif kills < RANDOM_KILLS:
            kills += was_killed(trial, after_seconds=chance.uniform(0, whole))
        else:
            break
    print(kills)


if __name__ == "__main__":
    main()
