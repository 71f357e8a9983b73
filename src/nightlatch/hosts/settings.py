"""Nightlatch's hooks within a host's JSON settings, which also hold the user's own."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nightlatch.hosts import comments
from nightlatch.hosts.client import ANYWHERE
from nightlatch.hosts.fields import parse_object
from nightlatch.hosts.host import JsonObject, Layout
from nightlatch.model.errors import NightlatchError

HOOK_SCRIPT = Path(__file__).with_name("hook.py")
PRESET_VARIABLE = "NIGHTLATCH_PRESET_HOOK"
_USUAL = Layout()


def hook_command(host: str, workspace: Path | None, state: Path) -> str:
    """Pins the workspace and the state, so that nothing the agent does to its folder changes the guard."""
    return shlex.join([sys.executable, "-IS", str(HOOK_SCRIPT), host, str(workspace or ANYWHERE), str(state)])


def preset_command(hook: str) -> str:
    """Marked, so that the guard can tell it from an installed hook that sends the same event."""
    return f"{PRESET_VARIABLE}=1 {hook}"


def read_bytes(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise NightlatchError(f"Cannot read {path}: {error.strerror}.") from None


def replace_file(path: Path, data: bytes) -> None:
    """All or nothing, keeping the file's mode and any symlink that leads to it."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_settings(path: Path, layout: Layout = _USUAL) -> JsonObject:
    return parse_settings(read_bytes(path), path, layout)


def parse_settings(data: bytes | None, path: Path, layout: Layout = _USUAL) -> JsonObject:
    """With the handlers in groups, whatever the layout."""
    data = comments.blanked(data) if data and layout.comments else data
    if not data or not data.decode("utf-8-sig", "replace").strip():
        return {}
    settings = parse_object(data, str(path))
    hooks = settings.get("hooks", {})
    if not isinstance(hooks, dict):
        raise NightlatchError(f'In {path}, "hooks" must be an object.')
    for event, groups in hooks.items():
        if layout.flat and not isinstance(groups, list):
            raise NightlatchError(f"In {path}, hooks.{event} must be a list.")
        if layout.flat:
            hooks[event] = [{"hooks": [handler]} for handler in groups]
        elif not isinstance(groups, list) or not all(_is_group(group) for group in groups):
            raise NightlatchError(f'In {path}, hooks.{event} must be a list of objects with a "hooks" list.')
    return settings


def render_settings(settings: JsonObject, like: bytes | None, layout: Layout = _USUAL) -> bytes:
    """With the indentation, line ends and comments of the file that it replaces."""
    if layout.flat:
        hooks = settings.get("hooks", {}).items()
        flat = {event: [each for group in groups for each in group["hooks"]] for event, groups in hooks}
        settings = {"version": 1, **settings, "hooks": flat}
    found = re.search(rb'\n([ \t]+)"', like or b"")
    indent = found[1].decode() if found else "  "
    if like and layout.comments and comments.blanked(like) != like:
        hooks_text = json.dumps(settings.get("hooks", {}), indent=indent).replace("\n", f"\n{indent}")
        return comments.with_value(like, "hooks", hooks_text, indent)
    text = json.dumps(settings, indent=indent, ensure_ascii=False) + "\n"
    # Half a surrogate pair has no UTF-8, and "backslashreplace" writes it as the escape that it came from.
    return text.replace("\n", "\r\n" if b"\r\n" in (like or b"") else "\n").encode(errors="backslashreplace")


def with_hooks(settings: JsonObject, handlers: Mapping[str, JsonObject]) -> JsonObject:
    if all(our_groups(settings, event) == [{"hooks": [handler]}] for event, handler in handlers.items()):
        return settings
    hooks = dict(without_hooks(settings).get("hooks", {}))
    for event, handler in handlers.items():
        hooks[event] = [*hooks.get(event, []), {"hooks": [handler]}]
    return {**settings, "hooks": hooks}


def without_hooks(settings: JsonObject) -> JsonObject:
    """Drops our handlers, and the groups and lists that held nothing else."""
    hooks = {}
    for event, groups in settings.get("hooks", {}).items():
        kept = []
        for group in groups:
            theirs = [handler for handler in group["hooks"] if not is_ours(handler)]
            if theirs or not group["hooks"]:
                kept.append({**group, "hooks": theirs})
        if kept or not groups:
            hooks[event] = kept
    if hooks == settings.get("hooks", {}):
        return settings
    return {**settings, "hooks": hooks} if hooks else {k: v for k, v in settings.items() if k != "hooks"}


def our_groups(settings: JsonObject, event: str) -> list[JsonObject]:
    """The event's groups that hold a handler of ours, each with only those."""
    groups = settings.get("hooks", {}).get(event, [])
    return [{**group, "hooks": ours} for group in groups if (ours := list(filter(is_ours, group["hooks"])))]


def is_ours(handler: Any) -> bool:
    """From any installation, or written by hand: with two handlers, each call would be judged twice."""
    match command_words(handler):
        case [_, "-IS", script, *_]:
            return script.endswith("/nightlatch/hosts/hook.py")
        case [program, "hook", *_]:
            return Path(program).name == "nightlatch"
    return False


def command_words(handler: Any) -> list[str]:
    try:
        return shlex.split(str(handler["command"]))
    except (ValueError, KeyError, TypeError):
        return []


def _is_group(group: Any) -> bool:
    return isinstance(group, dict) and isinstance(group.get("hooks"), list)
