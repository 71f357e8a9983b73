"""Questions for git itself. Only plumbing that runs no hook, filter or monitor may be asked."""

import os
import shutil
import subprocess

from nightlatch.effects.files.sight import may_look
from nightlatch.effects.survey import Survey
from nightlatch.model.places import trusted_path

_SECONDS = 5


def ask_git(survey: Survey, folder: str, *args: str) -> list[str] | None:
    """The NUL-separated answer, or None if git gives none."""
    zones = survey.zones
    git = shutil.which("git", path=trusted_path(zones.workspace)) or shutil.which("git", path=os.defpath)
    if git is None or not may_look(folder):
        return None
    survey.spend(250)
    try:
        answer = subprocess.run(
            [git, "-c", "core.fsmonitor=false", "--no-optional-locks", *args],
            cwd=folder,
            env={"HOME": zones.home, "GIT_NO_LAZY_FETCH": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return [os.fsdecode(item) for item in answer.stdout.split(b"\0") if item]


def top_of_repository(survey: Survey, folder: str) -> str | None:
    while not _is_git_storage(survey, os.path.join(folder, ".git")):
        if folder == "/":
            return None
        folder = os.path.dirname(folder)
    return folder


def _is_git_storage(survey: Survey, path: str) -> bool:
    """Git passes over a `.git` folder with no HEAD, such as the empty ones that sandboxes leave behind."""
    is_bare_folder = os.path.isdir(path) and not os.path.lexists(os.path.join(path, "HEAD"))
    return survey.disk.exists(path) and not is_bare_folder
