"""Writing saved files to disk. Each path is reached one folder at a time, and never through a symlink."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from nightlatch.undo.workspace.reading import SIDECARS
from nightlatch.undo.workspace.trees import ROOT, Difference, Entry, Kind, Trees, is_folder

OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def write_files(trees: Trees, top: Path, current: Entry | None, edits: Sequence[Difference]) -> None:
    """Turns each path from its `before` into its `after`. `current` is what was just saved of `top`."""
    edits = sorted(edits, key=lambda edit: "" if edit.path == ROOT else edit.path)
    for path, now, wanted in reversed(edits):
        if now and not _differ_in_mode_alone(now, wanted):
            if now.kind is Kind.FILE:
                _remove_sidecars(trees, top, current, path)
            with _parent(top, path) as (folder, name):
                if now.is_folder:
                    os.rmdir(name, dir_fd=folder)
                elif wanted is None or wanted.is_folder:
                    os.unlink(name, dir_fd=folder)
    for path, now, wanted in edits:
        if wanted and not _differ_in_mode_alone(now, wanted):
            with _parent(top, path) as (folder, name):
                _create(trees, folder, name, wanted)
    # Modes come last and deepest first, as they may lock a folder.
    for path, now, wanted in reversed(edits):
        if wanted and (is_folder(wanted) or _differ_in_mode_alone(now, wanted)):
            _change_mode(top, path, wanted.mode)


def _differ_in_mode_alone(now: Entry | None, wanted: Entry | None) -> bool:
    return now is not None and wanted is not None and now._replace(mode=wanted.mode) == wanted


def _remove_sidecars(trees: Trees, top: Path, current: Entry | None, path: str) -> None:
    """A database's log was saved as part of it, and would corrupt any other version."""
    for sidecar in (path + suffix for suffix in SIDECARS):
        if os.path.isfile(top / sidecar) and not trees.find(current, sidecar):
            with _parent(top, sidecar) as (folder, name):
                os.unlink(name, dir_fd=folder)


def _create(trees: Trees, folder: int, name: str, entry: Entry) -> None:
    if entry.is_folder:
        os.mkdir(name, entry.mode | stat.S_IRWXU, dir_fd=folder)
        return
    partial = f".nightlatch-{os.urandom(6).hex()}"
    try:
        if entry.kind is Kind.LINK:
            os.symlink(entry.value, partial, dir_fd=folder)
        else:
            with open(
                os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb"
            ) as file:
                file.write(trees.store.get(entry.value))
                file.flush()
                os.fchmod(file.fileno(), entry.mode)
        os.replace(partial, name, src_dir_fd=folder, dst_dir_fd=folder)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(partial, dir_fd=folder)


def _change_mode(top: Path, path: str, mode: int) -> None:
    if path == ROOT:
        top.chmod(mode)
        return
    with _parent(top, path) as (folder, name):
        if not stat.S_ISLNK(os.lstat(name, dir_fd=folder).st_mode):
            os.chmod(name, mode, dir_fd=folder)


@contextmanager
def _parent(top: Path, path: str) -> Iterator[tuple[int, str]]:
    """The folder that holds a path, open and for the moment writable, and the name in it."""
    *folders, name = path.split("/")
    with ExitStack() as cleanup:
        folder = None
        for step in (str(top), *folders):
            folder = os.open(step, OPEN_FOLDER, dir_fd=folder)
            cleanup.callback(os.close, folder)
        assert folder is not None
        status = os.fstat(folder)
        if not status.st_mode & stat.S_IWUSR:
            os.fchmod(folder, status.st_mode | stat.S_IWUSR)
            cleanup.callback(os.fchmod, folder, status.st_mode)
        yield folder, name
