"""What a Compose file has a service run."""

import os
import shlex
from contextlib import suppress

from nightlatch.effects.inspection import UNKNOWN, Inspector
from nightlatch.effects.programs.arguments import Arguments
from nightlatch.effects.programs.tasks import load

_FILES = [
    f"{name}{override}.{ending}"
    for override in ("", ".override")
    for name in ("docker-compose", "compose")
    for ending in ("yml", "yaml")
]


def service_command(service: str, argv: list[str], given: Arguments, inspector: Inspector) -> list[str]:
    """The service's entry point, then `argv` or else its own command. A later file overrides an earlier."""
    settings: dict[str, object] = {}
    for name in given.values("-f", "--file") or _FILES:
        path = os.path.join(given.last("--project-directory"), name)
        found = load(".yaml", inspector.source(path) or "")
        for key in ("services", service):
            found = found.get(key) if isinstance(found, dict) else None
        settings |= found if isinstance(found, dict) else {}
    entry_point = _words(settings.get("entrypoint"))
    if entry_point and entry_point[0].endswith(".sh"):  # by custom it prepares, and then runs its arguments
        entry_point = []
    return [*entry_point, *(argv or _words(settings.get("command")))]


def _words(command: object) -> list[str]:
    if isinstance(command, list):
        return list(map(str, command))
    with suppress(ValueError):
        return shlex.split(str(command or ""))
    return [UNKNOWN]
