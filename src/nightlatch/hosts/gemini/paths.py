"""Which file Gemini CLI takes a path for. It mends what the model wrote, after the hook has seen it."""

import os
import re
from collections import deque
from contextlib import suppress
from urllib.parse import unquote

from nightlatch.hosts.acts import absolute
from nightlatch.model.errors import NightlatchError

_MOST_FOLDERS = 2000
_BROKEN_ESCAPE = re.compile(r"%(?![0-9A-Fa-f]{2})")


def real_spelling(cwd: str, name: str) -> str:
    """Percent escapes are decoded, unless any of them is broken."""
    path = absolute(cwd, name)
    with suppress(UnicodeDecodeError):
        return path if _BROKEN_ESCAPE.search(path) else os.path.normpath(unquote(path, errors="strict"))
    return path


def file_named(cwd: str, name: str) -> str:
    return real_spelling(cwd, _unmarked(cwd, name))


def files_meant(cwd: str, name: str) -> list[str]:
    """Asked to edit a file that is not there, it looks below for one whose path ends the same way."""
    path = file_named(cwd, name)
    if os.path.isabs(name) or os.path.exists(path):
        return [path]
    ending = _unmarked(cwd, name).replace("\\", "/")
    found, folders = [path], deque([cwd])
    for _ in range(_MOST_FOLDERS):
        if not folders:
            return found
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in entries:
                if entry.name == os.path.basename(ending) and entry.path.endswith(ending):
                    found.append(entry.path)
                elif entry.is_dir(follow_symlinks=False) and entry.name not in (".git", "node_modules"):
                    folders.append(entry.path)
    raise NightlatchError(f"there is no {path}; give the file's whole path")


def _unmarked(cwd: str, name: str) -> str:
    """Without NULs, or the `@` that marks a file in a prompt."""
    name = name.replace("\0", "")
    bare = name[1:].lstrip("/\\")
    if not (name.startswith("@") and bare) or os.path.exists(absolute(cwd, name)):
        return name
    top = re.split(r"[/\\]", name)[0]
    return name if top != "@" and os.path.exists(absolute(cwd, top)) else bare
