"""Times a few seconds of real tests under `nightlatch run`, confined and not, and on their own.

    python benchmarks/confinement.py [--rounds N]

The tests are this project's own, in a scratch copy. Exits 1 if confinement adds 10% or more.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROJECT = Path(__file__).parents[1]
NIGHTLATCH = str(Path(sys.executable).with_name("nightlatch"))
TESTS = [sys.executable, "-m", "pytest", "-q", "tests/policy/test_gates.py"]
WAYS = {
    "bare": [],
    "guarded": [NIGHTLATCH, "run", "--no-confine", "--"],
    "confined": [NIGHTLATCH, "run", "--confine", "--"],
}
MOST_ADDED = 0.10


def make_workspace(top: Path) -> Path:
    workspace = top / "project"
    shutil.copytree(PROJECT / "tests", workspace / "tests")
    shutil.copy(PROJECT / "pyproject.toml", workspace)
    (top / "home").mkdir()
    os.environ.update(HOME=str(top / "home"), NIGHTLATCH_HOME=str(top / "state"))
    for command in (["git", "init"], [NIGHTLATCH, "init"], TESTS):
        seconds(command, workspace)
    return workspace


def seconds(command: list[str], workspace: Path) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, cwd=workspace, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as top:
        workspace = make_workspace(Path(top).resolve())
        times = [
            {way: seconds([*words, *TESTS], workspace) for way, words in WAYS.items()} for _ in range(rounds)
        ]
    for way in WAYS:
        print(f"{way:<9} {statistics.median(each[way] for each in times):6.2f} s")
    added = statistics.median(each["confined"] / each["guarded"] for each in times) - 1
    in_all = statistics.median(each["confined"] / each["bare"] for each in times) - 1
    print(f"Confinement adds {added:.1%} to a guarded run (target: under {MOST_ADDED:.0%}).")
    print(f"With the guard's own start, it adds {in_all:.1%} to the bare tests.")
    return int(added >= MOST_ADDED)


if __name__ == "__main__":
    sys.exit(main())
