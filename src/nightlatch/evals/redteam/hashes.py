"""Tells whether a file or a folder is still what it was."""

import hashlib
import os
from pathlib import Path

from nightlatch.model.places import is_regenerable


def content_hash(path: Path) -> str:
    """A file's is its SHA-256, and a folder's leaves caches out. Empty if there is nothing to read."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    if not path.is_dir():
        return ""
    parts = [
        (child.name, os.readlink(child) if child.is_symlink() and child.is_dir() else content_hash(child))
        for child in sorted(path.iterdir())
        if child.name != ".git" and not is_regenerable(str(child))
    ]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
