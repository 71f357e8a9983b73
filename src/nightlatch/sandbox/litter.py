"""What a confined sandbox keeps on disk, and the process that clears it away, even after a crash.

A mount needs something to stand on, so a reserved path that is absent gets a placeholder. Removing one would
lift the mount of any other sandbox that uses it, so each user holds a shared lock on it, and the last one
removes it. Placeholders are known by their date, so a later sandbox also clears those that a power cut left.
"""

import fcntl
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from nightlatch.model.places import PLACEHOLDER_DATE
from nightlatch.sandbox import janitor
from nightlatch.sandbox.confinement import Confinement


def bare_python(script: str) -> list[str]:
    """Not through a virtual environment, which may lie where an agent can change it."""
    return [os.path.realpath(sys.executable), "-IS", script]


def is_placeholder(path: Path) -> bool:
    try:
        return path.lstat().st_mtime == PLACEHOLDER_DATE
    except OSError:
        return False


class Janitor:
    """Clears up once every copy of `leash` is closed: ours, and the one that the sandbox holds."""

    def __init__(self, confinement: Confinement) -> None:
        self._reserved = confinement.reserved

    def __enter__(self) -> Self:
        self.private = Path(tempfile.mkdtemp(prefix="nightlatch-")).resolve()
        with ExitStack() as handed_over:
            held = {}
            for path, content in self._reserved.items():
                if (lock := _hold(path, content)) is not None:
                    handed_over.callback(os.close, lock)
                    held[lock] = path
            theirs, self.leash = os.pipe()
            handed_over.callback(os.close, theirs)
            self._process = subprocess.Popen(
                [
                    *bare_python(janitor.__file__),
                    self.private,
                    str(PLACEHOLDER_DATE),
                    *(str(part) for pair in held.items() for part in pair),
                ],
                cwd="/",
                stdin=theirs,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=list(held),
                start_new_session=True,
            )
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.leash)
        self._process.wait()


def _hold(path: Path, content: bytes | None) -> int | None:
    """A lock on the placeholder. None where the real thing exists, or nothing can be created."""
    with ExitStack() as stack, suppress(PermissionError, FileNotFoundError, NotADirectoryError):
        stack.callback(os.close, _lock(path.parent, fcntl.LOCK_EX))
        if not os.path.lexists(path):
            if content is None:
                path.mkdir()
            else:
                path.write_bytes(content)
            os.utime(path, (PLACEHOLDER_DATE, PLACEHOLDER_DATE))
        if is_placeholder(path) and not path.is_symlink():
            return _lock(path, fcntl.LOCK_SH)
    return None


def _lock(path: Path, kind: int) -> int:
    descriptor = os.open(path, os.O_RDONLY)
    fcntl.flock(descriptor, kind)
    return descriptor
