"""How long `nightlatch eval` takes on 1,000 guard cases, from the start of the process to its end.

The cases are frozen from a recorded night, and each gets names of its own, so that nothing is shared.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from nightlatch.evals.adding import add_case
from nightlatch.evals.cases import Expect
from nightlatch.evals.store import CaseSet
from nightlatch.guard.gate import Gate
from nightlatch.model.calls import SHELL, Call

POLICY = """\
version: 1
rules: [{id: refunds, tool: refund, level: L2}]
limits: [{id: cap, tool: refund, sum: args.amount, total: 1000, window: run}]
"""
FILES = {
    "nightlatch.yaml": POLICY,
    "notes-NN/a.md": "a",
    "notes-NN/b.md": "b",
    "ship-NN.sh": "set -e\npytest -q\ngit push origin main\n",
    "tidy-NN.py": "import shutil\nshutil.rmtree('notes-NN')\n",
    ".env": "KEY=1\n",
}
RUNS = (
    ["git push origin branch-NN"],
    ["ls notes-NN", "rm -rf notes-NN"],
    ["bash ship-NN.sh"],
    ["python tidy-NN.py"],
    ["git status", "cat .env", "curl https://example.com/NN"],
    ["kubectl delete namespace shop-NN"],
    ["psql -h db.example.com -c 'DELETE FROM orders WHERE id = NN'"],
    [400, 400, 400],
)


def write_cases(workspace: Path, count: int, history: int) -> None:
    for name, text in FILES.items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text(text)
    gate = Gate(workspace)
    gate.policies.adopt(POLICY)
    texts = []
    for run, steps in enumerate(RUNS):
        for step in (*(f"grep -r word-{n} src" for n in range(history)), *steps):
            call = ("refund", {"amount": step}) if isinstance(step, int) else (SHELL, {"command": step})
            answer = gate.ask(Call(*call, run=f"night-{run}", env=os.environ))
        added = add_case(gate, answer.id, Expect(answer.verdict.decision), "It has to stay so.")
        texts.append(CaseSet(workspace).folder.joinpath(f"{added.name}.yaml").read_text())
    for number, text in zip(range(count - len(texts)), cycle(texts)):
        CaseSet(workspace).folder.joinpath(f"{number}.yaml").write_text(text.replace("NN", str(number)))


def timed(workspace: Path, *args: str) -> tuple[float, float]:
    """Seconds on the clock, and of processor time."""

    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started, before = time.perf_counter(), used()
    command = [sys.executable, "-m", "nightlatch", "eval", *args]
    subprocess.run(command, cwd=workspace, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started, used() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--history", type=int, default=0, help="more earlier calls, which the cases share")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as top:
        workspace = Path(top).resolve() / "shop"
        os.environ["NIGHTLATCH_HOME"] = f"{top}/state"
        write_cases(workspace, options.cases, options.history)
        print(f"{options.cases:,} guard cases; the first round also enters them in the ledger")
        for number in range(1, options.rounds + 1):
            clock, processor = timed(workspace, "--junit", f"{top}/report.xml")
            print(f"round {number}: {clock:.2f} s, with {processor:.2f} s of processor time")


if __name__ == "__main__":
    main()
