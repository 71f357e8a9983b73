"""`nightlatch review` on a ledger of a thousand events and on one of a million, side by side.

    python benchmarks/report.py [--events 1000000]

Nobody has marked any night as reviewed, which is the most work that the report can have.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

from nightlatch.guard.gate import Gate
from nightlatch.model.calls import Act, Call, Outcome

EVENTS_A_RUN = 1000
RUNS_A_NIGHT = 5
ROUNDS = 7


def history(events: int, folder: Path) -> Path:
    """Real verdicts and results: mostly reads, an edit in every twenty calls, and a held push in each run."""
    workspace = folder / "app"
    workspace.mkdir(parents=True)
    (workspace / "nightlatch.yaml").write_text("version: 1\n")
    runs, real = events // EVENTS_A_RUN, time.time
    for number in range(runs):
        back = (runs - 1 - number) // RUNS_A_NIGHT * 86400
        with mock.patch("time.time", lambda back=back: real() - back):
            gate = Gate(workspace, folder / "state")
            if not number:
                gate.policies.adopt("version: 1\n")
            with gate.ledger.transaction():
                work(gate, f"run-{number}")
    return folder


def work(gate: Gate, run: str) -> None:
    for number in range(EVENTS_A_RUN // 2 - 1):
        path = gate.workspace / f"{number}.txt"
        verb = "read" if number % 20 else "write"
        call = Call(verb.title(), {"file_path": str(path)}, run=run, acts=(Act(verb, str(path)),))
        answer = gate.ask(call)
        if verb == "write":
            path.write_text(run)
        gate.report(call, Outcome(ok=True, output=run), answer.id)
    gate.ask(Call("shell", {"command": "git push"}, run=run))


def review(folder: Path) -> tuple[float, float]:
    """Seconds and peak megabytes of the whole process."""
    env, start = os.environ | {"NIGHTLATCH_HOME": str(folder / "state")}, time.perf_counter()
    command = [sys.executable, "-m", "nightlatch", "review"]
    process = subprocess.Popen(command, cwd=folder / "app", env=env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument(
        "--keep", type=Path, help="A folder in which to build the ledgers once, and reuse them."
    )
    options = parser.parse_args()
    sizes = (EVENTS_A_RUN, options.events)
    with tempfile.TemporaryDirectory() as scratch:
        folders = [(options.keep or Path(scratch)).resolve() / str(size) for size in sizes]
        for size, folder in zip(sizes, folders, strict=True):
            if not folder.exists():
                with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts from its parent's
                    pool.submit(history, size, folder).result()
        rounds = [[review(folder) for folder in folders] for _ in range(ROUNDS)]
    seconds = [statistics.median(each[side][0] for each in rounds) for side in (0, 1)]
    for side, size in enumerate(sizes):
        print(f"{size:>9,} events: {seconds[side]:.2f} s, {max(each[side][1] for each in rounds):.0f} MB")
    print(f"ratio {seconds[1] / seconds[0]:.2f}")


if __name__ == "__main__":
    main()
