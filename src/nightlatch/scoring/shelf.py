"""Folders that gates keep out of the agent's reach: dependencies, carried files and hidden tests."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nightlatch.model.errors import NightlatchError
from nightlatch.scoring.files import remove, seal
from nightlatch.scoring.results import Record

KEPT_FOR = 30 * 24 * 3600


class _Label(Record):
    version: Literal[1] = 1
    parts: tuple[str, ...]
    seal: str


@dataclass(frozen=True)
class Bundle:
    folder: Path
    parts: tuple[str, ...]
    """Paths below `folder`, each of which goes to the same path in a copy."""


class Shelf:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, name: str, fill: Callable[[Path], list[str]] | None = None) -> Bundle:
        """`fill` makes the bundle if it is absent or has been altered, and returns its parts."""
        with self.locked(name) as place:
            files, label_file = place / "files", place / "label.json"
            with suppress(OSError, ValueError):
                label = _Label.model_validate_json(label_file.read_bytes())
                if label.seal == seal(files):
                    return Bundle(files, label.parts)
            if fill is None:
                raise NightlatchError(
                    f"The files kept in {place} were changed or removed. Start the task anew."
                )
            remove(files)
            files.mkdir()
            parts = tuple(fill(files))
            label_file.write_text(_Label(parts=parts, seal=seal(files)).model_dump_json())
            return Bundle(files, parts)

    @contextmanager
    def locked(self, name: str, *, wait: bool = True) -> Iterator[Path]:
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        with open(self.folder / f"{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            (self.folder / name).mkdir(exist_ok=True)
            os.utime(self.folder / name)
            yield self.folder / name

    def drop_unused(self) -> None:
        for place in self.folder.glob("*"):
            with suppress(OSError):
                if place.is_dir() and place.stat().st_mtime < time.time() - KEPT_FOR:
                    with self.locked(place.name, wait=False):
                        remove(place)
