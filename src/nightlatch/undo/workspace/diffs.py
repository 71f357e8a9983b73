"""Differences between points, in words and as a unified diff."""

import difflib
import io
import os
from collections.abc import Iterator

from nightlatch.undo.workspace.git_state import HEAD
from nightlatch.undo.workspace.store import Store
from nightlatch.undo.workspace.trees import Difference, Entry, Kind

MAX_DIFF_BYTES = 500_000


def what_happened(difference: Difference, *, is_git: bool = False) -> str:
    name, before, after = difference
    if before is None or after is None:
        return "added" if after else "deleted"
    if is_git:
        return "moved" if name == HEAD or name.startswith("refs/") else "modified"
    if before.kind is not after.kind and Kind.UNSAVED not in (before.kind, after.kind):
        return "replaced"
    return "mode" if before.value == after.value else "modified"


def unified(store: Store, difference: Difference) -> Iterator[str]:
    path, before, after = difference
    name = os.fsencode(path).decode(errors="backslashreplace")
    name = name if name.isprintable() else repr(name)  # a line break in a name must not forge a header
    what = what_happened(difference)
    if before and after and before.kind is after.kind and before.mode != after.mode:
        yield f"Mode of {name} changed from {before.mode:o} to {after.mode:o}\n"
    if what == "mode":
        return
    old, new = _lines(store, before), _lines(store, after)
    if old is None or new is None:
        yield f"Binary or large file {name} {what}\n"
    elif old == new:
        folder = any(entry and entry.is_folder for entry in (before, after))
        yield f"{'Folder' if folder else 'File'} {name} {what}\n"
    else:
        labels = (f"a/{name}" if before else os.devnull, f"b/{name}" if after else os.devnull)
        for line in difflib.unified_diff(old, new, *labels):
            yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _lines(store: Store, entry: Entry | None) -> list[str] | None:
    """An entry as lines of text, or None if it cannot be shown so."""
    if entry is None or entry.is_folder:
        return []
    if entry.kind is Kind.UNSAVED:
        return None
    data = os.fsencode(f"symlink to {entry.value}\n") if entry.kind is Kind.LINK else store.get(entry.value)
    if len(data) > MAX_DIFF_BYTES or b"\0" in data:
        return None
    return [line.decode(errors="backslashreplace") for line in io.BytesIO(data)]
