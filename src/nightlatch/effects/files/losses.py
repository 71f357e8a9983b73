"""What would be lost with a file or folder."""

import os
import stat
from dataclasses import dataclass

from nightlatch.effects.files.disk import status
from nightlatch.effects.files.repository import ask_git
from nightlatch.effects.survey import Survey
from nightlatch.model.places import is_regenerable

_BUILD_FOLDERS = frozenset(
    {
        "_build",
        ".build",
        ".cache",
        "bin",
        "build",
        "coverage",
        "dist",
        "htmlcov",
        "obj",
        "out",
        "target",
        "vendor",
    }
)
_BUILD_SUFFIXES = (".pyc", ".pyo", ".o", ".class", ".tsbuildinfo", ".DS_Store")


@dataclass(slots=True)
class Loss:
    files: int = 0
    """Those that no tool can make again."""
    too_large: str = ""
    """One of them that no restore point holds."""


def _folders_down_to(survey: Survey, path: str) -> list[str]:
    folders = []
    while len(path) > len(survey.zones.workspace):
        folders.append(path)
        path = os.path.dirname(path)
    return folders


def in_regenerable(survey: Survey, path: str) -> bool:
    """Whether a workspace path is, or lies in, a folder that restore points leave out."""
    known = survey.regenerable
    for folder in _folders_down_to(survey, path):
        if folder not in known:
            known[folder] = is_regenerable(folder)
        if known[folder]:
            return True
    return False


def _is_build_output(survey: Survey, folder: str) -> bool:
    """A usual name is not enough: git has to ignore it too."""
    parent, name = os.path.split(folder)
    if name not in _BUILD_FOLDERS:
        return name.endswith(".egg-info")
    if folder not in survey.ignored:
        survey.ignored[folder] = ask_git(survey, parent, "check-ignore", "--quiet", "--", name) is not None
    return survey.ignored[folder]


def loss_of(survey: Survey, path: str) -> Loss:
    loss = Loss()
    found = status(survey.disk.origin(path))
    if not found or any(_is_build_output(survey, folder) for folder in _folders_down_to(survey, path)):
        return loss

    def count(file: str, size: int) -> None:
        if not file.endswith(_BUILD_SUFFIXES):
            loss.files += 1
            if size > survey.scene.max_file_bytes:
                loss.too_large = file

    if not stat.S_ISDIR(found.st_mode):
        count(path, found.st_size)
        return loss
    folders = [path]
    for folder in folders:
        for entry in survey.disk.entries(folder):
            if not entry.is_dir(follow_symlinks=False):
                count(entry.path, (status(entry.path) or found).st_size)
            elif not is_regenerable(entry.path) and not _is_build_output(survey, entry.path):
                folders.append(entry.path)
    return loss


def predates_run(survey: Survey, path: str, *, deep: bool) -> bool:
    """Whether a temp file, or with `deep` anything in a temp folder, was there before the run began."""
    paths = [path]
    for current in paths:
        found = status(current)
        if found is None:
            continue
        is_folder = stat.S_ISDIR(found.st_mode)
        # Not the modification time, which archives and `mv` carry over from elsewhere.
        born = getattr(found, "st_birthtime", found.st_ctime) if is_folder else found.st_ctime
        if born < survey.scene.run_started and (deep or not is_folder):
            return True
        if deep and is_folder:
            paths += (entry.path for entry in survey.disk.entries(current))
    return False
