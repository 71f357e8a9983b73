"""What the gate takes from the person's machine before the agent starts, and keeps as it was then."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from nightlatch.model.errors import NightlatchError
from nightlatch.model.places import is_regenerable
from nightlatch.scoring.files import digest, duplicate, seal, vacate, walk
from nightlatch.scoring.paths import matches, name_of
from nightlatch.scoring.shelf import Shelf
from nightlatch.scoring.spec import GateSpec

_LARGEST_SCRIPT = 100_000
_SHELL_START = rb"""#!/bin/sh\n'''exec' "\1" "$0" "$@"\n' '''\n"""


def is_venv(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").is_file()


def borrow(shelf: Shelf, spec: GateSpec, project: Path) -> str:
    """Shelves the carried files and, if there is no `setup` to build them, the installed dependencies."""
    parts = sorted(_parts(spec, project, shelf.folder))
    name = "borrowed-" + digest([str(project), *((p, seal((project / p).resolve())) for p in parts)])[:16]
    shelf.get(name, lambda folder: _copy(project, parts, folder))
    return name


def borrow_as(name: str, shelf: Shelf, spec: GateSpec, project: Path) -> None:
    """For a copy of the project on another machine, under the name that the first one gave it."""
    shelf.get(name, lambda folder: _copy(project, sorted(_parts(spec, project, shelf.folder)), folder))


def hidden_parts(holdout: Path) -> tuple[Path, list[str]]:
    """A folder, and the hidden tests' paths from there."""
    top = holdout if holdout.is_dir() else holdout.parent
    files = [str(file.relative_to(top)) for file in walk(holdout) if file.is_file()]
    parts = [part for part in files if not re.search(r"(^|/)(__pycache__|\.pytest_cache|\.git)/", part)]
    if not parts:
        raise NightlatchError(f"holdout: There are no hidden tests at {holdout}.")
    return top, parts


def hide(shelf: Shelf, holdout: Path) -> str:
    top, parts = hidden_parts(holdout)
    name = "hidden-" + digest([(part, (top / part).read_bytes()) for part in parts])[:16]
    shelf.get(name, lambda folder: _copy(top, parts, folder))
    return name


def hidden_place(part: str, into: str, taken: set[str]) -> str:
    """pytest refuses two test modules of one name in different folders, so such a one is renamed."""
    path = os.path.normpath(os.path.join(into, part))
    name = name_of(path)
    clashes = path not in taken and any(name_of(other) == name for other in taken)
    if clashes and re.fullmatch(r"test_.*\.py|.*_test\.py", name):
        return path.removesuffix(name) + f"test_hidden_{name.removeprefix('test_')}"
    return path


def redirected(text: bytes, original: Path, new: bytes) -> bytes:
    return re.sub(rb"(?<![\w.-])" + re.escape(bytes(original)) + rb"(?![\w.-])", lambda _: new, text)


def relocate(venv: Path, original: Path, new: Path) -> None:
    """A virtual environment's scripts and `.pth` files name the project, and would lead back to it."""
    for file in (*walk(venv / "bin"), *venv.glob("lib/*/site-packages/*.pth")):
        if file.is_symlink() or file.stat().st_size > _LARGEST_SCRIPT or b"\0" in (old := file.read_bytes()):
            continue
        # A #! line can hold neither a space nor a long path, so the shell starts the interpreter.
        old = re.sub(rb"\A#!(%s/\S*python[\d.]*)\n" % re.escape(bytes(original)), _SHELL_START, old)
        file.write_bytes(redirected(old, original, bytes(new)))


def _parts(spec: GateSpec, project: Path, own: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(project):
        for name in [*folders, *files]:
            path = Path(parent, name)
            part, is_folder = str(path.relative_to(project)), name in folders
            installed = is_folder and (name == "node_modules" or is_venv(path))
            wanted = matches(part + "/" * is_folder, spec.carry) or (installed and not spec.setup)
            if wanted and path.exists():
                yield part
            if is_folder and (
                wanted or name == ".git" or path in (own, own.parent) or is_regenerable(str(path))
            ):
                folders.remove(name)


def _copy(top: Path, parts: list[str], folder: Path) -> list[str]:
    for part in parts:
        duplicate(top / part, vacate(folder, part))
    return parts
