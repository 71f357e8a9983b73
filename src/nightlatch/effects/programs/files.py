"""The paths among a program's arguments, and transfers between this machine and others."""

import os
import re
from collections.abc import Callable
from functools import partial

from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs.actions import perform
from nightlatch.effects.programs.arguments import Arguments
from nightlatch.effects.programs.catalogue import Entry
from nightlatch.effects.programs.patterns import TRANSFER_ROLES
from nightlatch.model.places import is_within

_MAX_READINGS = 8
_OUTPUT_OPTION = re.compile(
    r"(?i:--(?:(?:out|output|dest|destination)-?(?:dir|file|path)?|(?:dist|site|target)-?dir|basetemp))|-o"
)
_REMOTE = re.compile(r"(?![./])[^:]*:")  # host:path, namespace/pod:path and scheme://bucket alike


def touch_files(command: Command, entry: Entry, arguments: Arguments, inspector: Inspector) -> bool:
    """Returns whether the command is a transfer, which is then fully accounted for."""
    transferred = False
    for pattern in entry.files:
        if pattern.match(arguments.operands, arguments) is None:
            continue
        for role, paths in pattern.captures(arguments):
            if role not in TRANSFER_ROLES and role != "output":
                _touch(role, paths, inspector)
            elif len(ends := _possible_ends(paths, arguments)) > _MAX_READINGS:
                perform("unknown", command, inspector)
            elif role == "output":
                _touch("write", [paths[end] for end in ends], inspector)
            else:
                for end in filter(None, ends):
                    _transfer(role, paths[:end], paths[end], command, inspector)
                    transferred = True
    return transferred


def _possible_ends(paths: list[str], arguments: Arguments) -> list[int]:
    """Which operand may be the last path, given that later ones may be the values of undeclared options."""
    ends = []
    for end, position in zip(reversed(range(len(paths))), reversed(arguments.positions), strict=False):
        ends.append(end)
        if position not in arguments.doubtful:
            break
    return ends


def rewrite(path: str, inspector: Inspector) -> None:
    """A tool changes files at or below the path. An unknown path counts as its usual work."""
    real = inspector.resolve(path)
    if real is not None and not (is_within(real, inspector.scene.workspace) and os.path.isdir(real)):
        inspector.write(path)


def write_outputs(command: Command, inspector: Inspector) -> None:
    """Build and test tools agree on these names, so an output that lands elsewhere needs no entry."""
    for word, following in zip(command.args, (*command.args[1:], ""), strict=False):
        name, equals, value = word.partition("=")
        path = value if equals else following
        if _OUTPUT_OPTION.fullmatch(name) and path.startswith(("/", "..")):
            rewrite(path, inspector)


def _touch(role: str, paths: list[str], inspector: Inspector) -> None:
    touches: dict[str, Callable[[str], None]] = {
        "read": inspector.read,
        "write": inspector.write,
        "delete": inspector.delete,
        "upload": inspector.upload,
        "rewrite": partial(rewrite, inspector=inspector),
    }
    for path in paths:
        path = path.removeprefix("fileb://").removeprefix("file://")
        if path not in ("", "-") and "://" not in path:
            touches[role](path)


def _transfer(
    role: str, sources: list[str], destination: str, command: Command, inspector: Inspector
) -> None:
    outward = bool(_REMOTE.match(destination)) or destination.startswith(UNKNOWN)
    if outward:
        perform("send", command, inspector, target=destination)
    for source in sources:
        if _REMOTE.match(source):
            perform("send" if role == "move" else "fetch", command, inspector, target=source)
            if not outward and destination != "-":
                inspector.write(_landing(source, destination, inspector))
        elif outward:
            _touch("upload", [source], inspector)
        else:
            inspector.copy(source, _landing(source, destination, inspector))
        if role == "move" and not _REMOTE.match(source):
            inspector.delete(source)
        if role == "mirror" and not outward:
            inspector.delete(
                _landing(source, destination, inspector) if command.program == "rsync" else destination
            )


def _landing(source: str, destination: str, inspector: Inspector) -> str:
    """Where a source ends up: under its own name if the destination is a folder."""
    name = re.split(r"[/:]", source)[-1]
    real = inspector.resolve(destination)
    is_folder = destination.endswith("/") or (real is not None and os.path.isdir(real))
    return os.path.join(destination, name) if is_folder and name not in ("", ".", "..") else destination
