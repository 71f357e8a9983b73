"""The files that an `apply_patch` names."""

import re
import shlex
from typing import NamedTuple

from nightlatch.hosts.acts import Acts, absolute
from nightlatch.model.calls import Act
from nightlatch.model.errors import NightlatchError

_HEADER = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): (.+)", re.DOTALL)
_COMMAND = re.compile(
    r"""(?:cd\ +(?P<folder>[\w./][\w./@+-]* | '[\w./][^']*' | "[\w./][^"$`\\]*")\ *&&\ *)?
        apply_?patch\ *<<\ *(?P<quote>['"]?)(?P<end>\w+)(?P=quote)\ *""",
    re.VERBOSE,
)


class ShellPatch(NamedTuple):
    folder: str
    patch: str


def patch_acts(patch: str, cwd: str) -> Acts:
    """Codex takes an indented header for one in some places, so here it is one in all."""
    acts: list[Act] = []
    updated = ""
    for header in filter(None, (_HEADER.match(line.strip()) for line in patch.split("\n"))):
        verb, path = header[1], absolute(cwd, header[2])
        if verb == "Move to" and updated:
            acts += Act("write", path), Act("shell", shlex.join(["mv", "--", updated, path]))
        else:
            acts.append(Act("delete" if verb == "Delete File" else "write", path))
        updated = path if verb == "Update File" else ""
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
