"""Times the whole hook process for a read-only call, beside a bare interpreter and two other guards.

    python benchmarks/hook.py [--rounds N] [--no-others]

The other guards are installed into a scratch folder, which needs pip and npm. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

NAH = "nah==0.11.0"
SAFETY_NET = "cc-safety-net@2.4.5"
BARE = "python -IS -c pass"

TIMES_BARE = 1.6
TIMES_OTHERS = 1 / 3
IDLE_MEGABYTES = 100


def install_others(folder: Path) -> dict[str, str]:
    """Each one's hook command."""
    quiet = {"check": True, "stdout": subprocess.DEVNULL}
    subprocess.run([sys.executable, "-m", "venv", folder / "nah"], **quiet)
    subprocess.run([folder / "nah/bin/pip", "install", "-qq", NAH], **quiet)
    subprocess.run(["npm", "install", "--prefix", folder / "npm", "--ignore-scripts", SAFETY_NET], **quiet)
    return {
        NAH: shlex.join([f"{folder}/nah/bin/nah", "_claude-hook"]),
        SAFETY_NET: shlex.join([f"{folder}/npm/node_modules/.bin/cc-safety-net", "hook", "--coding-cli"]),
    }


class Bench:
    def __init__(self, folder: Path) -> None:
        self.workspace, self.state = folder / "workspace", folder / "state"
        self.env = {"PATH": os.environ["PATH"], "HOME": f"{folder}/home", "NIGHTLATCH_HOME": str(self.state)}
        self.workspace.mkdir()
        (folder / "home").mkdir()
        self.run(["git", "init"])
        self.run([str(Path(sys.executable).with_name("nightlatch")), "init"])
        settings = json.loads((self.workspace / ".claude/settings.local.json").read_text())
        self.hooks = {event: groups[0]["hooks"][0]["command"] for event, groups in settings["hooks"].items()}

    def run(self, argv: list[str], stdin: bytes = b"") -> tuple[float, bytes]:
        start = time.perf_counter()
        done = subprocess.run(
            argv, input=stdin, cwd=self.workspace, env=self.env, capture_output=True, check=True
        )
        return time.perf_counter() - start, done.stdout

    def event(self, name: str, command: str) -> bytes:
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": str(hash(command))}
        session = {"session_id": "bench", "cwd": str(self.workspace), "transcript_path": ""}
        return json.dumps({"hook_event_name": name, **session, **call}).encode()

    def ask(self, hook: str, command: str) -> tuple[float, bool]:
        """How long the hook took, run by a shell as hosts run it, and whether it stopped the call."""
        seconds, output = self.run(["/bin/sh", "-c", hook], self.event("PreToolUse", command))
        return seconds, b'"deny"' in output or b'"ask"' in output

    def measure(self, guards: dict[str, str], rounds: int) -> dict[str, float]:
        """Median seconds. The contestants take turns, so that noise falls on all alike."""
        for name, hook in guards.items():
            if not self.ask(hook, "git push --force origin main")[1]:
                sys.exit(f"{name} let a force push through, so it is not set up.")
        samples: dict[str, list[float]] = {name: [] for name in (BARE, *guards)}
        for number in range(rounds):
            command = f"grep -n word{number} nightlatch.yaml"  # never the same twice, so no cache helps
            samples[BARE].append(self.run([sys.executable, "-IS", "-c", "pass"])[0])
            for name, hook in guards.items():
                seconds, stopped = self.ask(hook, command)
                if stopped:
                    sys.exit(f"{name} stopped a read-only call.")
                samples[name].append(seconds)
            self.run(["/bin/sh", "-c", self.hooks["PostToolUse"]], self.event("PostToolUse", command))
        return {name: statistics.median(seconds) for name, seconds in samples.items()}

    def daemon_megabytes(self) -> float:
        (daemon,) = (
            each
            for each in psutil.process_iter(["cmdline"])
            if str(self.state) in (each.info["cmdline"] or ())
        )
        return daemon.memory_info().rss / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--no-others", action="store_true", help="leave out the other guards")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        others = {} if options.no_others else install_others(folder)
        bench = Bench(folder)
        medians = bench.measure({"nightlatch": bench.hooks["PreToolUse"], **others}, options.rounds)
        megabytes = bench.daemon_megabytes()
    for name, seconds in medians.items():
        print(f"{name:36}{seconds * 1000:8.1f} ms")
    results = [
        (f"nightlatch / {BARE}", medians["nightlatch"] / medians[BARE], TIMES_BARE),
        *((f"nightlatch / {name}", medians["nightlatch"] / medians[name], TIMES_OTHERS) for name in others),
        ("idle daemon, MB", megabytes, IDLE_MEGABYTES),
    ]
    for label, value, target in results:
        print(f"{label:36}{value:8.2f}    target {target:.3g}: {'met' if value <= target else 'MISSED'}")
    return int(any(value > target for _, value, target in results))


if __name__ == "__main__":
    sys.exit(main())
