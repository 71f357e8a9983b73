"""Noticing that the code on disk is no longer the code that is running."""

import os
import time
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
SWEEP_SECONDS = 10

Stamp = tuple[int, int] | None


class CodeWatch:
    def __init__(self, package: Path = PACKAGE) -> None:
        self._package, self._first_file = package, str(package / "__init__.py")
        self._stamps = self._sweep()
        self._next_sweep = 0.0

    def has_changed(self, *, at_leisure: bool) -> bool:
        """Installers rewrite every file, so one tells. A checkout changes piecemeal, and takes a sweep."""
        if at_leisure and time.monotonic() > self._next_sweep:
            self._next_sweep = time.monotonic() + SWEEP_SECONDS
            return self._sweep() != self._stamps
        return _stamp(self._first_file) != self._stamps.get(self._first_file)

    def _sweep(self) -> dict[str, Stamp]:
        folders = (entry for entry in os.walk(self._package) if not entry[0].endswith("__pycache__"))
        paths = (os.path.join(folder, name) for folder, _, names in folders for name in names)
        return {path: _stamp(path) for path in paths}


def _stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns
