"""Puts the hooks into a workspace, and takes them out again."""

import base64
import hashlib
import json
import os
import re
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nightlatch.hosts.host import Host
from nightlatch.hosts.settings import (
    hook_command,
    parse_settings,
    read_bytes,
    render_settings,
    with_hooks,
    without_hooks,
)
from nightlatch.model.places import trusted_path

EXCLUDE_NOTE = b"# Added by `nightlatch init`: these hooks name paths on this machine.\n"


@dataclass(frozen=True, slots=True)
class Receipt:
    """What the settings were before the hooks went in."""

    original: bytes | None
    written: str
    """The digest of the file as it was left. While that holds, the user has changed nothing."""
    made_folder: bool


class Installation:
    def __init__(self, host: Host, workspace: Path, state: Path) -> None:
        """Raises NightlatchError, with nothing changed, if the settings cannot be understood."""
        self.path = workspace / host.settings_file
        self._host, self._workspace, self._state = host, workspace, state
        self._receipt_file = state / "installs" / f"{_digest(os.fsencode(self.path))[:16]}.json"
        self._current = read_bytes(self.path)
        self._settings = parse_settings(self._current, self.path)

    def install(self) -> bool:
        """Whether anything had to change."""
        command = hook_command(self._host.name, self._workspace, self._state)
        merged = with_hooks(self._settings, self._host.hooks(command))
        changed = merged != self._settings
        if changed:
            data = render_settings(merged, like=self._current)
            self._save_receipt(Receipt(self._unhooked(), _digest(data), self._made_folder()))
            _replace(self.path, data)
        self._hide_from_git()
        return changed

    def uninstall(self) -> bool:
        """Whether there were hooks to remove."""
        hooked = without_hooks(self._settings) != self._settings
        if hooked and (original := self._unhooked()) is not None:
            _replace(self.path, original)
        elif hooked:
            self.path.resolve().unlink()
            if self._made_folder():
                with suppress(OSError):  # something else lives there now
                    self.path.parent.rmdir()
        self._show_to_git()
        self._receipt_file.unlink(missing_ok=True)
        return hooked

    def _unhooked(self) -> bytes | None:
        receipt = self._receipt()
        if receipt and self._current and receipt.written == _digest(self._current):
            return receipt.original
        theirs = without_hooks(self._settings)
        return self._current if theirs == self._settings else render_settings(theirs, like=self._current)

    def _made_folder(self) -> bool:
        receipt = self._receipt()
        return not self.path.parent.exists() or bool(receipt and receipt.made_folder)

    def _receipt(self) -> Receipt | None:
        try:
            saved = json.loads(self._receipt_file.read_bytes())
            original = None if saved["original"] is None else base64.b64decode(saved["original"])
            return Receipt(original, saved["written"], saved["made_folder"])
        except (OSError, ValueError, KeyError):
            return None  # the hooks can still be taken out, though not byte for byte

    def _save_receipt(self, receipt: Receipt) -> None:
        original = None if receipt.original is None else base64.b64encode(receipt.original).decode()
        saved = {
            "version": 1,
            "original": original,
            "written": receipt.written,
            "made_folder": receipt.made_folder,
        }
        self._state.mkdir(mode=0o700, parents=True, exist_ok=True)
        _replace(self._receipt_file, json.dumps(saved).encode())

    def _hide_from_git(self) -> None:
        """Or `git add -A` would commit the hooks, and `git clean` or `git stash -u` would take them away."""
        if (found := self._exclusion()) and self._git("check-ignore", self._host.settings_file) is None:
            exclude_file, entry = found
            lines = read_bytes(exclude_file) or b""
            if entry not in lines:
                _replace(exclude_file, entry + lines)

    def _show_to_git(self) -> None:
        if found := self._exclusion():
            exclude_file, entry = found
            if entry in (lines := read_bytes(exclude_file) or b""):
                _replace(exclude_file, lines.replace(entry, b""))

    def _exclusion(self) -> tuple[Path, bytes] | None:
        """The repository's private ignore file, and our lines for it."""
        exclude_file = self._git("rev-parse", "--git-path", "info/exclude")
        if exclude_file is None:
            return None
        relative = (self._git("rev-parse", "--show-prefix") or "") + self._host.settings_file
        pattern = re.sub(r"[][*?\\]", r"\\\g<0>", relative).replace("\n", "?")
        return self._workspace / exclude_file, EXCLUDE_NOTE + os.fsencode(f"/{pattern}\n")

    def _git(self, *args: str) -> str | None:
        env = {**os.environ, "PATH": trusted_path(str(self._workspace))}
        done = subprocess.run(["git", *args], cwd=self._workspace, env=env, capture_output=True)
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")


def _replace(path: Path, data: bytes) -> None:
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


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
