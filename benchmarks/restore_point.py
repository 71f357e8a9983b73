"""Times a restore point after one change, against `git status` in the same workspace.

Usage: python benchmarks/restore_point.py [--files N] [--per-folder N] [--rounds N]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from nightlatch.undo.workspace import RestorePoints

TARGET_RATIO = 3
MAX_FILE_BYTES = 1 << 20


def git(workspace: Path, *args: str) -> None:
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    settings = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", "-c", "gc.auto=0")
    subprocess.run(["git", *settings, *args], cwd=workspace, env=environment, check=True, capture_output=True)


def build(workspace: Path, count: int, per_folder: int) -> list[Path]:
    files = [workspace / f"package{number // per_folder}/module{number}.py" for number in range(count)]
    for number, file in enumerate(files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"value = {number}\n" * 40)
    time.sleep(1)  # git reads again every file that is as new as its index, which would flatter the ratio
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"], ["gc"]):
        git(workspace, *command)
    return files


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--per-folder", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=30)
    options = parser.parse_args()
    samples: dict[str, list[float]] = defaultdict(list)

    @contextmanager
    def timed(label: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        samples[label].append(1000 * (time.perf_counter() - start))

    with tempfile.TemporaryDirectory() as folder:
        workspace, store = Path(folder, "workspace"), Path(folder, "store")
        files = build(workspace, options.files, options.per_folder)
        points = RestorePoints(store, workspace, max_file_bytes=MAX_FILE_BYTES)
        with timed("first restore point"):
            before = points.take()
        for number in range(options.rounds):
            file = files[number * 331 % len(files)]
            file.write_text(f"edit = {number}\n")
            with timed("git status"):
                git(workspace, "status", "--porcelain")
            with timed("restore point after one change"):
                after = points.take()
            with timed("listing that change"):
                changes = points.changes(before.id, after.id)
            assert [workspace / change.name for change in changes] == [file]
            with timed("restore point after no change"):
                before = points.take()
        with timed("restore point without the daemon's memory"):
            RestorePoints(store, workspace, max_file_bytes=MAX_FILE_BYTES).take()

    for label, times in samples.items():
        print(f"{label:<44}{median(times):9.1f} ms")
    ratio = median(samples["restore point after one change"]) / median(samples["git status"])
    print(f"ratio to git status among {options.files:,} files: {ratio:.2f} (target: {TARGET_RATIO})")
    return 0 if ratio <= TARGET_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
