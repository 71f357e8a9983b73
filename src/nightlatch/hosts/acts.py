"""Translations that several hosts' tools have in common."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from typing import Any

from nightlatch.hosts.fields import optional_text, text
from nightlatch.model.calls import SHELL, Act, Call

Args = Mapping[str, Any]
Acts = tuple[Act, ...]

INERT: Acts = (Act("inert"),)
UNCLASSIFIED: Acts = ()
"""Left for the policy to classify."""

_TIMINGS = frozenset({"durationMs", "durationSeconds", "duration_ms", "totalDurationMs"})


def shell_call(command: str, args: Args, agent: str, *, background: bool = False) -> Call:
    description = optional_text(args, "description")
    kept = {"command": command, **({"description": description} if description else {})}
    return Call(SHELL, kept, agent=agent, background=background)


def like(command: list[str], path: str) -> Acts:
    """The tool does to its path what this command would."""
    word = "~/" + shlex.quote(path[2:]) if f"{path}/".startswith("~/") else shlex.quote(path or ".")
    return (Act("shell", f"{shlex.join(command)} -- {word}"),)


def grep(pattern: str, path: str, glob: str, *, names_only: bool, literal: bool = False) -> Acts:
    """The tool is ripgrep, so what it shows of a sensitive file depends on the same options."""
    options = [*(("--glob", glob) if glob else ()), *(("--files-with-matches",) if names_only else ())]
    return like(["rg", "--hidden", *(("-F",) if literal else ()), "-e", pattern, *options], path)


def resource(args: Args) -> Acts:
    uri = text(args, "uri")
    return (Act("read", uri.removeprefix("file://")) if uri.startswith("file:///") else Act("fetch", uri),)


def absolute(cwd: str, path: str) -> str:
    """For a host that takes `~` for a plain name, and drops `..` before it follows links."""
    return os.path.normpath(os.path.join(cwd, path))


def mcp_name(server: str, tool: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}__{tool}")


def writes_a_note(acts: Acts, folder: str, places: str) -> bool:
    """Agents keep plans and memories with their ordinary file tools, as Markdown in the host's own folder.

    `places` is a pattern for where in that folder.
    """
    match acts:
        case (Act("write", path),) if os.path.isabs(path) and path.endswith(".md") and "\0" not in path:
            name = os.path.relpath(os.path.realpath(path), os.path.realpath(folder))
            return re.fullmatch(rf"(?:{places})\.md", name) is not None
    return False


def as_text(response: Any) -> str:
    """Without timings, so that the same result twice reads the same."""
    match response:
        case None:
            return ""
        case str(words) | {"type": "text", "text": str(words)} | {"file": {"content": str(words)}}:
            return words
        case {"type": "image" | "pdf" as kind}:
            return f"[{kind}]"
        case list():
            return "\n".join(map(as_text, response))
        case dict():
            response = {name: value for name, value in response.items() if name not in _TIMINGS}
    return json.dumps(response, ensure_ascii=False)
