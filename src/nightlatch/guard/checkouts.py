"""One file has a path in the workspace, another in each task's worktree, and more in a team's clones."""

import os
from collections.abc import Collection
from pathlib import Path

from nightlatch.model.places import WORKTREES, is_within
from nightlatch.undo.workspace.repository import Repository


def with_twins(paths: Collection[str], workspace: str, run: str) -> frozenset[str]:
    """Each path, and where git would put that file in the workspace and in the run's worktree.

    One that is relative is a name in the repository.
    """
    absolute = set(filter(os.path.isabs, paths))
    repository = Repository.find(Path(workspace)) if paths else None
    if repository is None:
        return frozenset(absolute)
    top = str(repository.top)
    names = {_name(path, top, workspace) for path in absolute if is_within(path, top)} | ({*paths} - absolute)
    starts = (top, os.path.join(workspace, WORKTREES, run))
    return frozenset(
        (*absolute, *(os.path.normpath(os.path.join(it, name)) for it in starts for name in names))
    )


def name_in_repository(path: str, workspace: str) -> str:
    """Empty for a path that is outside it."""
    repository = Repository.find(Path(workspace))
    if repository is None or not is_within(path, str(repository.top)):
        return ""
    return _name(path, str(repository.top), workspace) or "."


def _name(path: str, top: str, workspace: str) -> str:
    worktrees = os.path.join(workspace, WORKTREES)
    if is_within(path, worktrees):
        return os.path.relpath(path, worktrees).partition("/")[2]
    return os.path.relpath(path, top)
