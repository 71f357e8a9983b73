"""The files that an `apply_patch` names."""

import re
import shlex
from typing import NamedTuple

from nightlatch.effects.patches import read_patch
from nightlatch.hosts.acts import Acts, absolute
from nightlatch.model.calls import Act
from nightlatch.model.errors import NightlatchError

_COMMAND = re.compile(
    r"""(?:cd\ +(?P<folder>[\w./][\w./@+-]* | '[\w./][^']*' | "[\w./][^"$`\\]*")\ *&&\ *)?
        apply_?patch\ *<<\ *(?P<quote>['"]?)(?P<end>\w+)(?P=quote)\ *""",
    re.VERBOSE,
)


class ShellPatch(NamedTuple):
    folder: str
    patch: str


def patch_acts(patch: str, cwd: str) -> Acts:
    acts: list[Act] = []
    for file in read_patch(patch):
        path = absolute(cwd, file.path)
        acts.append(Act("delete" if file.deletes else "write", path))
        if file.moved_to:
            destination = absolute(cwd, file.moved_to)
            acts += Act("write", destination), Act("shell", shlex.join(["mv", "--", path, destination]))
    if not acts:
        raise NightlatchError("the patch names no file")
    return tuple(acts)


def patch_in(command: str) -> ShellPatch | None:
    """The patch, if applying it is all that a shell would make of the command.

    Codex applies such a patch itself, and asks a second time before it does.
    """
    first, *lines = command.strip().split("\n")
    found = _COMMAND.fullmatch(first)
    if not (found and lines) or lines[-1] != found["end"] or found["end"] in lines[:-1]:
        return None
    patch = "\n".join(lines[:-1])
    if not found["quote"] and re.search(r"[$`]|\\$", patch, re.MULTILINE):
        return None
    return ShellPatch(shlex.split(found["folder"] or ".")[0], patch)
