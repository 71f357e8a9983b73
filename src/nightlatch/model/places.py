"""Where things live: the state folder, the workspace, and the parts of it that need no saving."""

import os
from pathlib import Path

import platformdirs

POLICY_FILE = "nightlatch.yaml"
LONGEST_PATH = 4096
WORKTREES = ".worktrees-nightlatch"
"""In the workspace, with a checkout of its repository for each run that has its own."""

REGENERABLE_NAMES = frozenset(
    {
        "__pycache__",
        "bower_components",
        "node_modules",
        ".gradle",
        ".mypy_cache",
        ".next",
        ".nox",
        ".nuxt",
        ".parcel-cache",
        ".pytest_cache",
        ".ruff_cache",
        ".svelte-kit",
        ".tox",
        ".turbo",
    }
)
# Names such as "build", "target" and "env" are used for sources too, so those folders have to prove it.
REGENERABLE_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG")

PLACEHOLDER_DATE = 1_000_000_002
"""Marks the empty file or folder that a sandbox puts where a protected path is absent."""


def state_folder() -> Path:
    return Path(os.environ.get("NIGHTLATCH_HOME") or platformdirs.user_state_dir("nightlatch")).resolve()


def find_workspace(start: Path) -> Path | None:
    """The nearest folder upward that holds a policy file."""
    start = start.resolve()
    return next((folder for folder in (start, *start.parents) if (folder / POLICY_FILE).is_file()), None)


def is_regenerable(folder: str) -> bool:
    """Whether a tool can rebuild this folder, so that restore points leave it out."""
    return os.path.basename(folder) in REGENERABLE_NAMES or any(
        os.path.exists(os.path.join(folder, marker)) for marker in REGENERABLE_MARKERS
    )


def is_within(path: str, folder: str) -> bool:
    """Whether one absolute, normalised path is the other or lies below it."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def worktree_around(path: str, run: str) -> str:
    """The start of the path that names the run's own worktree, if any does."""
    start, own, _ = f"{path}/".partition(f"/{WORKTREES}/{run}/")
    return own and f"{start}{own[:-1]}"


def in_any_run(path: str, worktree: str) -> str:
    """A path in that worktree, spelt alike in every run."""
    return f"{WORKTREES}/RUN{path[len(worktree) :]}" if worktree and is_within(path, worktree) else path


def trusted_path(workspace: str) -> str:
    """This process's PATH without the workspace's folders, where an agent could have put any program."""
    outside = (
        entry
        for entry in os.get_exec_path()
        if os.path.isabs(entry)
        and not any(is_within(path, workspace) for path in (os.path.normpath(entry), os.path.realpath(entry)))
    )
    return os.pathsep.join(outside) or os.defpath
