"""Times a few seconds of real tests, confined and not.

    python benchmarks/confinement.py [--seconds N]

The tests are this project's own, in a scratch copy. An unconfined `nightlatch run` ends by verifying the
ledger, which flatters the confined one, so the sandbox is also timed alone. Exits 1 if either comparison adds
10% or more on the clock. On a busy machine, go by the processor time.
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from nightlatch import sandbox
from nightlatch.model.places import state_folder
from nightlatch.policy.confinement import ConfinementTerms

PROJECT = Path(__file__).parents[1]
NIGHTLATCH = str(Path(sys.executable).with_name("nightlatch"))
TESTS = [sys.executable, "-m", "pytest", "-q", "tests/policy/test_floors.py"]
WAYS = {
    "bare": [],
    "sandbox": [],
    "unconfined run": [NIGHTLATCH, "run", "--no-confine", "--"],
    "confined run": [NIGHTLATCH, "run", "--confine", "--"],
}
TARGETS = (("sandbox", "bare"), ("confined run", "unconfined run"))
MOST_ADDED = 0.10
FEWEST_ROUNDS = 3


class Cost(NamedTuple):
    clock: float
    processor: float

    @classmethod
    def so_far(cls) -> "Cost":
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return cls(time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime)


def make_workspace(top: Path) -> Path:
    workspace = top / "project"
    shutil.copytree(PROJECT / "tests", workspace / "tests")
    shutil.copy(PROJECT / "pyproject.toml", workspace)
    (top / "home").mkdir()
    os.environ.update(HOME=str(top / "home"), NIGHTLATCH_HOME=str(top / "state"))
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for command in (["git", "init"], [NIGHTLATCH, "init"], TESTS):
        cost("bare", command, workspace)
    return workspace


def cost(way: str, command: list[str], workspace: Path) -> Cost:
    start = Cost.so_far()
    if way == "sandbox":
        confinement = sandbox.confine_to(workspace, ConfinementTerms(), state_folder())
        finished = sandbox.run(sandbox.Command(command, workspace), confinement)
        failed, output = finished.exit_code, finished.output
    else:
        done = subprocess.run([*WAYS[way], *command], cwd=workspace, input="", capture_output=True, text=True)
        failed, output = done.returncode, done.stdout + done.stderr
    if failed:
        sys.exit(output)
    end = Cost.so_far()
    return Cost(end.clock - start.clock, end.processor - start.processor)


def measure(title: str, command: list[str], workspace: Path, seconds: float) -> dict[str, Cost]:
    """Each way's medians, over rounds that alternate their order."""
    rounds: list[dict[str, Cost]] = []
    order, deadline = list(WAYS), time.monotonic() + seconds
    while time.monotonic() < deadline or len(rounds) < FEWEST_ROUNDS:
        rounds.append({way: cost(way, command, workspace) for way in order})
        order.reverse()
    costs = {way: Cost(*map(statistics.median, zip(*(r[way] for r in rounds), strict=True))) for way in WAYS}
    print(f"{title}, {len(rounds)} rounds")
    for way, (clock, processor) in costs.items():
        print(f"  {way:<15} {clock:6.2f} s on the clock {processor:6.2f} s of processor")
    return costs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=45, help="about how long to measure for")
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as top:
        workspace = make_workspace(Path(top).resolve())
        measure("A command that does nothing", ["true"], workspace, seconds / 9)
        costs = measure("Tests", TESTS, workspace, seconds * 8 / 9)
    for way, base in (*TARGETS, ("confined run", "bare")):
        clock, processor = (more / less - 1 for more, less in zip(costs[way], costs[base], strict=True))
        print(f"{way} against {base}: {clock:+.1%} on the clock, {processor:+.1%} of processor")
    return int(any(costs[way].clock / costs[base].clock - 1 >= MOST_ADDED for way, base in TARGETS))


if __name__ == "__main__":
    sys.exit(main())
