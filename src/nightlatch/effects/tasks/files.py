"""Finds the file that a task runner would use."""

import os

from nightlatch.effects.invocation import Invocation


def nearest(run: Invocation, names: tuple[str, ...]) -> list[str]:
    """Those of the names that exist in the closest folder upward to hold any."""
    folder = run.resolve(".")
    while folder:
        if found := [path for name in names if run.disk.exists(path := os.path.join(folder, name))]:
            return found
        folder = os.path.dirname(folder) if folder != "/" and run.is_local(folder) else None
    return []


def run_without_file(run: Invocation) -> None:
    """For a task that could not be found: it may come from somewhere that was not read."""
    folder = run.resolve(".")
    if folder and run.is_local(folder):
        run.run_opaque(f"runs a {run.program} task")
    else:
        run.run_unknown(f"runs a {run.program} task outside the workspace")
