"""Calls that build paths, list folders and change files."""

import os
import re

from nightlatch.effects.code.reading import methods
from nightlatch.effects.code.reading.library import Call, Handler
from nightlatch.effects.code.reading.values import (
    STAR,
    TO_WILDCARDS,
    Function,
    Items,
    PathText,
    Ref,
    Scope,
    Value,
    flattened,
    join_path,
    options,
    text_of,
)
from nightlatch.effects.inspection import UNKNOWN

FILE = "file"
"""The name of an open file and of what is read from it, whose subject is the path."""
_PATH = ("path", "file", "filename", "name", "src")
_ARCHIVE_SUFFIXES = {"gztar": ".tar.gz", "bztar": ".tar.bz2", "xztar": ".tar.xz", "zstdtar": ".tar.zst"}


def same(call: Call) -> Value:
    return call.value(0)


def home(call: Call) -> Value:
    return text_of(call.reader.environment.names.get("HOME"))


def current_folder(call: Call) -> str:
    return call.actions.inspector.resolve(call.actions.placed(".")) or UNKNOWN


def temp_folder(call: Call) -> Value:
    return call.actions.temp_folder


def own_temp(call: Call) -> Value:
    return call.actions.own_temp


def variable(call: Call) -> Value:
    call.actions.read_variable(text_of(next(iter((*call.args, *call.keywords.values())), None)))
    return methods.mapping_method(call.reader.environment, "get", [*call.args, *call.keywords.values()])


def join(call: Call) -> Value:
    return str(join_path(*call.args))


def concatenate(call: Call) -> Value:
    """Unlike `join`, a later absolute part does not start afresh."""
    return "/".join(map(text_of, flattened(call.args)))


def absolute(call: Call) -> Value:
    path = str(join_path(current_folder(call), *call.args))
    return path if UNKNOWN in path else os.path.normpath(path)


def expand_user(call: Call) -> str:
    path = call.text(0)
    if path.startswith("~") and path[1:2] not in ("", "/"):
        return UNKNOWN
    return text_of(home(call)) + path[1:] if path.startswith("~") else path


def expand_variables(call: Call) -> Value:
    names = call.reader.environment.names
    return re.sub(r"\$\{?(\w+)\}?", lambda found: text_of(names.get(found[1])), call.text(0), count=20)


def parent(call: Call) -> Value:
    return methods.parent(call.text(0))


def base_name(call: Call) -> Value:
    return os.path.basename(call.text(0))


def as_path(handler: Handler) -> Handler:
    return lambda call: PathText(text_of(handler(call)))


def names_in(call: Call) -> Value:
    return Items([STAR])


def entries(call: Call) -> Value:
    return Items([join_path(call.text(0, default="."), STAR)])


def matches(call: Call) -> Value:
    pattern = call.text(0, "pathname").translate(TO_WILDCARDS)
    return Items([os.path.join(call.text(None, "root_dir", "cwd", "base"), pattern)])


def change_folder(call: Call) -> None:
    call.actions.change_folder(call.text(0, *_PATH))


def read(call: Call) -> Value:
    path = call.text(0, *_PATH)
    return Ref(FILE, path, is_secret=call.actions.read(path))


def write(call: Call) -> None:
    call.actions.write(call.text(0, *_PATH))


def open_file(call: Call) -> Value:
    if not re.fullmatch(r"[rbt]*[wax+c][\w+:|-]*", call.text(1, "mode")):
        return read(call)
    write(call)
    return Ref(FILE, call.text(0, *_PATH))


def delete(call: Call) -> None:
    call.actions.delete(call.text(0, *_PATH))


def delete_tree(call: Call) -> None:
    call.actions.delete(call.text(0, *_PATH), is_tree=True)


def delete_each(call: Call) -> None:
    for path in (option for value in flattened(call.args) for option in options(value)):
        if not isinstance(path, Scope | Function | int | None):
            call.actions.delete(text_of(path), is_tree=True)


def delete_matches(call: Call) -> None:
    for pattern in flattened(call.args[:1]):
        call.actions.delete(text_of(pattern).translate(TO_WILDCARDS), is_tree=True)


def empty_folder(call: Call) -> None:
    call.actions.delete(join_path(call.text(0), STAR))


def copy(call: Call) -> None:
    call.actions.copy(call.text(0, "src"), call.text(1, "dst"))


def move(call: Call) -> None:
    call.actions.move(call.text(0, "src"), call.text(1, "dst", "target"))


def extract(call: Call) -> None:
    """A method of an open archive."""
    folder = call.text(int(call.method == "extract"), "path")
    if not (call.callee.name.startswith(FILE) and _unpacked(call, call.callee.subject, folder)):
        call.actions.write(folder)


def unpack_archive(call: Call) -> None:
    folder = call.text(1, "extract_dir")
    if not _unpacked(call, call.text(0, "filename"), folder):
        call.actions.write(folder)


def _unpacked(call: Call, archive: str, folder: str) -> bool:
    placed = call.actions.placed(archive)
    is_known = bool(archive) and UNKNOWN not in placed
    return is_known and call.actions.run_on_files(["tar", "-xf", placed, "-C"], folder or ".")


def make_archive(call: Call) -> None:
    form = call.text(1, "format")
    archive = call.text(0, "base_name") + _ARCHIVE_SUFFIXES.get(form, f".{form}")
    packed = os.path.join(call.text(2, "root_dir", default="."), call.text(3, "base_dir"))
    if not call.actions.run_on_files(["tar", "-cf"], archive, packed):
        call.actions.write(archive)


def make_folder(call: Call) -> None:
    call.actions.run_on_files(["mkdir", "-p", "--"], call.text(0, *_PATH))


def link(call: Call) -> None:
    if not call.actions.run_on_files(["ln", "-s", "--", call.text(0, "src")], call.text(1, "dst")):
        call.actions.write(call.text(1, "dst"))


def change_mode(path_at: int, mode_at: int) -> Handler:
    def handler(call: Call) -> None:
        mode = call.value(mode_at, "mode")
        call.actions.run_on_files(
            ["chmod", f"{mode:o}" if isinstance(mode, int) else "u+x"], call.text(path_at)
        )

    return handler


def change_owner(call: Call) -> None:
    call.actions.run_on_files(["chown", call.text(1, "user", "uid")], call.text(0))
