"""One file has a path in the workspace, and another in each task's worktree."""

import os
from collections.abc import Collection
from pathlib import Path

from nightlatch.model.places import WORKTREES, is_within
from nightlatch.undo.workspace.repository import Repository


def with_twins(paths: Collection[str], workspace: str, run: str) -> frozenset[str]:
    """Each path, and where git would put that file in the workspace and in the run's worktree."""
    repository = Repository.find(Path(workspace)) if paths else None
    if repository is None:
        return frozenset(paths)
    top, worktrees = str(repository.top), os.path.join(workspace, WORKTREES)
    names = {
        os.path.relpath(path, worktrees).partition("/")[2]
        if is_within(path, worktrees)
        else os.path.relpath(path, top)
        for path in paths
        if is_within(path, top)
    }
    twins = (os.path.join(start, name) for start in (top, os.path.join(worktrees, run)) for name in names)
    return frozenset((*paths, *map(os.path.normpath, twins)))
