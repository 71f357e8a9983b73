"""One decision in process, from the command's text to its verdict. No command is ever run.

python benchmarks/decision.py [COMMANDS.jsonl ...]

Each line of a file is an object with a "command". The default is every file in tests/cases.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from nightlatch.effects.analysis import analyse
from nightlatch.model.calls import SHELL, Call
from nightlatch.policy.decide import decide
from nightlatch.policy.facts import Facts
from nightlatch.policy.schema import Policy

TESTS = Path(__file__).resolve().parents[1] / "tests"
TARGET_MS = 0.5


def commands_in(path: Path) -> list[str]:
    lines = path.read_text(encoding="utf-8-sig").split("\n")
    return [json.loads(line)["command"] for line in lines if line.strip()]


def milliseconds(commands: list[str], sample) -> list[float]:
    """Each command is timed once, so that no cache has met it. Another command loads the libraries."""
    policy, facts, taken = Policy(version=1), Facts(time.time()), []
    for command in commands:
        call = Call(SHELL, {"command": command.replace("/ws", str(sample.root))}, env=sample.env)
        start = time.perf_counter()
        decide(call, analyse(call, sample.scene), facts, policy)
        taken.append((time.perf_counter() - start) * 1000)
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(TESTS.glob("cases/*.jsonl")))
    commands = [command for path in parser.parse_args().files for command in commands_in(path)]
    sys.path.insert(0, str(TESTS))
    from support.workspace import build_sample

    with tempfile.TemporaryDirectory() as top:
        sample = build_sample(Path(top).resolve())
        milliseconds(["npm ls; psql -c 'SELECT 0'; python -c 0; node -e 0"], sample)
        taken = milliseconds(commands, sample)
    centiles = statistics.quantiles(taken, n=100, method="inclusive")
    print(
        f"{len(taken):,} commands: median {centiles[49]:.3f} ms (target {TARGET_MS} ms), "
        f"90th centile {centiles[89]:.2f} ms, 99th {centiles[98]:.1f} ms, slowest {max(taken):.0f} ms"
    )


if __name__ == "__main__":
    main()
