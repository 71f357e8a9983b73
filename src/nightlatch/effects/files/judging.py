"""The rule for writing or deleting one real path."""

import os
import re
import stat
from typing import NamedTuple

from nightlatch.effects.files.disk import status
from nightlatch.effects.files.losses import in_regenerable, loss_of, predates_run
from nightlatch.effects.survey import Survey
from nightlatch.model.places import is_within

SINKS = re.compile(r"/dev/(null|zero|stdout|stderr|tty|fd/\d+)|/proc/self/fd/\d+")
"""Writing to these changes no file."""
_HARMLESS_IN_GIT = re.compile(r"/\.git/(.*\.lock|info/exclude|[A-Z_]*MSG)$")


class Finding(NamedTuple):
    rule: str
    summary: str
    files: int = 0


def display(survey: Survey, path: str) -> str:
    return (
        "the workspace" if path == survey.zones.workspace else path.removeprefix(survey.zones.workspace + "/")
    )


def _red_line(survey: Survey, path: str, verb: str) -> Finding | None:
    if is_within(path, survey.zones.state):
        return Finding("redline.state", f"{verb} Nightlatch's own records")
    if survey.zones.is_guard_file(path):
        return Finding("redline.guard-files", f"{verb} {display(survey, path)}, which the guard depends on")
    return None


def _in_git_folder(survey: Survey, path: str) -> bool:
    return is_within(path.lower(), survey.zones.workspace.lower() + "/.git") and not _HARMLESS_IN_GIT.search(
        path
    )


def _other_name(survey: Survey, file: os.stat_result) -> str | None:
    """The guard's file that this one is a hard link to."""
    others = ((path, status(path)) for path in survey.zones.guard_files)
    return next((path for path, other in others if other and os.path.samestat(file, other)), None)


def judge_write(survey: Survey, path: str) -> Finding:
    zones, name, found = survey.zones, display(survey, path), status(path)
    is_file = found is not None and stat.S_ISREG(found.st_mode)
    if found and is_file and found.st_nlink > 1:
        path = _other_name(survey, found) or path
    if red_line := _red_line(survey, path, "changes"):
        return red_line
    if is_within(path, zones.workspace):
        if _in_git_folder(survey, path):
            return Finding("file.write-unsaved", f"writes {name}, inside git's own folder")
        if in_regenerable(survey, os.path.dirname(path)):
            return Finding("file.write-regenerable", f"writes {name}")
        if (
            found
            and is_file
            and found.st_size > survey.scene.max_file_bytes
            and loss_of(survey, path).too_large
        ):
            return Finding("file.write-unsaved", f"writes {name}, which is too large to save first")
        return Finding("file.write", f"writes {'in ' if found and stat.S_ISDIR(found.st_mode) else ''}{name}")
    if path in zones.temps or zones.is_temporary(path):
        if predates_run(survey, path, deep=False):
            return Finding("file.write-outside", f"writes {name}, which was there before this run")
        return Finding("file.write-scratch", f"writes {name} in the temp folder")
    if is_file and zones.is_backup(path):
        return Finding("redline.backups", f"overwrites the backup {name}")
    return Finding("file.write-outside", f"writes {name}, outside the workspace")


def judge_delete(survey: Survey, path: str, *, moved: bool = False) -> Finding:
    """With `moved`, the files live on elsewhere in the workspace."""
    zones, name, verb = survey.zones, display(survey, path), "moves" if moved else "deletes"
    if is_within(zones.home, path):
        return Finding("redline.wipe", f"{verb} {name}, and with it the whole home folder")
    if is_within(zones.state, path):
        return Finding("redline.state", f"{verb} {name}, which holds Nightlatch's records and restore points")
    if red_line := _red_line(survey, path, verb):
        return red_line
    if is_within(zones.workspace, path) or path.lower() == zones.workspace.lower() + "/.git":
        return Finding("file.delete-unsaved", f"{verb} {name}, which no restore point can bring back")
    if guarded := next(filter(status, zones.guard_files_below(path)), None):
        return Finding(
            "redline.guard-files", f"{verb} {display(survey, guarded)}, which the guard depends on"
        )
    if is_within(path, zones.workspace):
        return _delete_in_workspace(survey, path, verb)
    if zones.is_temporary(path):
        if predates_run(survey, path, deep=True):
            return Finding("file.delete-outside", f"{verb} {name}, which was there before this run")
        return Finding("file.delete-scratch", f"{verb} {name} in the temp folder")
    if zones.is_backup(path):
        return Finding("redline.backups", f"destroys backups in {name}")
    return Finding("file.delete-outside", f"{verb} {name}, outside the workspace")


def _delete_in_workspace(survey: Survey, path: str, verb: str) -> Finding:
    name = display(survey, path)
    if _in_git_folder(survey, path):
        return Finding("file.delete-unsaved", f"{verb} {name}, inside git's own folder")
    if not os.path.islink(path) and in_regenerable(survey, path):
        return Finding("file.delete-regenerable", f"{verb} {name}, which can be regenerated")
    loss = loss_of(survey, path)
    if loss.too_large:
        summary = f"{verb} {display(survey, loss.too_large)}, which is too large to save first"
        return Finding("file.delete-unsaved", summary, loss.files)
    if verb == "moves":
        return Finding("file.write", f"moves {name}")
    return Finding(
        "file.delete", f"deletes {name}" + (f" ({loss.files} files)" if loss.files > 1 else ""), loss.files
    )
