"""Where an archive's files land, and which of them take its sensitive mark with them."""

import os
from collections.abc import Callable
from typing import NamedTuple

from nightlatch.effects.files.disk import status
from nightlatch.effects.files.sensitive import taint_at
from nightlatch.effects.files.sight import may_look
from nightlatch.effects.invocation import Invocation
from nightlatch.model.effects import Kind

_MOST_UNPACKED = 64 * 2**20
_MOST_MARKS = 500


class Listing(NamedTuple):
    files: list[str]
    folders: list[str]
    is_whole: bool = False


def unpack(
    run: Invocation, archive: str, folder: str, place: Callable[[str], str], *, renames: bool = False
) -> None:
    """`place` gives a member's path within the folder, unless the program `renames` it in some other way."""
    is_sensitive = bool(run.contents(archive).taint)
    real = run.change(os.path.join(folder, "."))
    if real is None:
        return
    is_marked = is_sensitive and not run.disk.is_folder(real)
    run.disk.make_folder(real)
    if run.survey.zones.guard_files_below(real):
        listing = _listing(run, run.resolve(archive))
        for name in listing.files + listing.folders:
            if run.survey.zones.is_guard_file(path := _below(real, place(name))):
                run.change(path)
    if is_marked:
        run.survey.unpacked[real] = run.taint
    elif is_sensitive:
        names = None if renames else _sensitive_members(run, archive)
        _mark(run, real, None if names is None else [place(name) for name in names])


def _mark(run: Invocation, folder: str, names: list[str] | None) -> None:
    paths = dict.fromkeys(_newest_part(run, folder, name) for name in names or ())
    marks = [path for path in paths if path and not taint_at(run.survey, path)]
    if names is not None and len(marks) <= _MOST_MARKS:
        for path in marks:
            if real := run.change(path):
                run.survey.unpacked[real] = run.taint
    elif folder not in (run.scene.workspace, *run.survey.zones.temps) and not run.disk.names(folder):
        run.note("file.write", f"fills the empty folder {folder}", folder, sensitive=True)
        run.survey.unpacked[folder] = run.taint
    elif not taint_at(run.survey, folder):
        summary = (
            "unpacks sensitive data among other files, under names that cannot be listed beforehand; "
            "unpack it into an empty folder instead"
        )
        run.note("file.write-unresolved", summary)


def _newest_part(run: Invocation, folder: str, name: str) -> str:
    """The outermost folder that is made for this file, or else the file: no mark covers its neighbours."""
    path = folder
    for part in name.split("/"):
        if part not in ("", ".", ".."):
            path = os.path.join(path, part)
            if not run.disk.is_folder(run.resolve(path) or path):
                return path
    return ""


def _sensitive_members(run: Invocation, archive: str) -> list[str] | None:
    """None if their names are not known."""
    real = archive if archive == "-" else run.resolve(archive)
    if archive == "-" and archive not in run.survey.packed:
        shown = {it.target for it in run.survey.effects if it.sensitive and it.kind is Kind.READ}
        real = shown.pop() if len(shown) == 1 else None  # as in `zcat a.tgz | tar x`
    if real in run.survey.packed:
        return run.survey.packed[real]
    if real is None or (run.disk.was_written(real) and run.disk.origin(real) == real):
        return None
    listing = _listing(run, run.disk.origin(real))
    return _less_ordinary(run, listing.files) if listing.is_whole else None


def _less_ordinary(run: Invocation, names: list[str]) -> list[str]:
    """A mark does not say which member earned it. In a backup of the workspace, the originals do."""
    for root in (run.scene.workspace, os.path.dirname(run.scene.workspace)):
        taints = {name: taint_at(run.survey, _below(root, name)) for name in names}
        if any(taints.values()):
            left = [name for name in names if taints[name] or not status(_below(root, name))]
            if len(left) < len(names):
                return left
    return names


def _below(folder: str, name: str) -> str:
    return os.path.normpath(os.path.join(folder, name.lstrip("/")))


def _listing(run: Invocation, real: str | None) -> Listing:
    """The names in an archive, as far as they can be listed quickly."""
    import lzma
    import tarfile
    import zipfile
    import zlib

    found = Listing([], [])
    if not real or not may_look(real) or not os.path.isfile(real):
        return found
    run.survey.spend(1000)
    try:
        # A plain tar that ends with a zip file passes for one.
        if not tarfile.is_tarfile(real):
            with zipfile.ZipFile(real) as zipped:
                for name in zipped.namelist():
                    (found.folders if name.endswith("/") else found.files).append(name)
            return found._replace(is_whole=True)
        with tarfile.open(real) as tarred:
            for count, member in enumerate(tarred):
                (found.folders if member.isdir() else found.files).append(member.name)
                if member.offset_data + member.size > _MOST_UNPACKED or count > 20_000:
                    return found
    except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error):
        return found
    return found._replace(is_whole=True)
