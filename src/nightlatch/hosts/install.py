"""Puts the hooks into a workspace or a user's own settings, and takes them out again."""

import base64
import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nightlatch.hosts import HOSTS, load_host
from nightlatch.hosts.exclusions import Exclusions
from nightlatch.hosts.host import Host, JsonObject
from nightlatch.hosts.settings import (
    hook_command,
    parse_settings,
    read_bytes,
    render_settings,
    replace_file,
    with_hooks,
    without_hooks,
)
from nightlatch.model.errors import NightlatchError


@dataclass(frozen=True, slots=True)
class Receipt:
    """What the settings were before the hooks went in."""

    original: bytes | None
    written: str
    """The digest of the file as it was left. While that holds, the user has changed nothing."""
    made_folder: bool


class Installation:
    def __init__(self, host: Host, workspace: Path | None, state: Path) -> None:
        """With no workspace, for every folder of this user's.

        Raises NightlatchError, with nothing changed, if the settings cannot be understood.
        """
        path = workspace / host.settings_file if workspace else host.user_settings(os.environ)
        if path is None:
            raise NightlatchError(
                f"The {host.title} hooks can be installed only for one workspace at a time."
            )
        self.host, self.workspace, self.path, self._state = host, workspace, path, state
        self._receipt_file = state / "installs" / f"{_digest(os.fsencode(path))[:16]}.json"
        self._current = read_bytes(path)
        self.settings = parse_settings(self._current, path, host.layout)

    @property
    def handlers(self) -> dict[str, JsonObject]:
        return self.host.hooks(hook_command(self.host.name, self.workspace, self._state))

    @property
    def is_hooked(self) -> bool:
        return without_hooks(self.settings) != self.settings

    def install(self) -> bool:
        """Whether anything had to change."""
        amended = self._amended(reverting=False)
        merged = with_hooks(self.settings, self.handlers)
        changed = merged != self.settings
        if changed:
            data = render_settings(merged, self._current, self.host.layout)
            self._save_receipt(Receipt(self._unhooked(), _digest(data), self._made_folder()))
            replace_file(self.path, data)
        for path, text in amended.items():
            replace_file(path, text)
        if self.workspace:
            Exclusions(self.workspace).add(self._names)
        return changed or bool(amended)

    def uninstall(self) -> bool:
        """Whether there were hooks to remove."""
        for path, text in self._amended(reverting=True).items():
            replace_file(path, text) if text else path.unlink()
        if self.is_hooked and (original := self._unhooked()) is not None:
            replace_file(self.path, original)
        elif self.is_hooked:
            self.path.resolve().unlink()
            if self._made_folder():
                with suppress(OSError):  # something else lives there now
                    self.path.parent.rmdir()
        if self.workspace:
            Exclusions(self.workspace).remove(self._names)
        self._receipt_file.unlink(missing_ok=True)
        return self.is_hooked

    @property
    def _names(self) -> list[str]:
        return [self.host.settings_file, *(amendment.file for amendment in self.host.amendments)]

    def _amended(self, *, reverting: bool) -> dict[Path, bytes]:
        """The host's other files that have to change."""
        changes = {}
        for amendment in self.host.amendments if self.workspace else ():
            path = Path(self.workspace or "", amendment.file)
            text = (read_bytes(path) or b"").decode(errors="surrogateescape")
            if (new := amendment.revert(text) if reverting else amendment.apply(text)) != text:
                changes[path] = new.encode(errors="surrogateescape")
        return changes

    def _unhooked(self) -> bytes | None:
        receipt = self._receipt()
        if receipt and self._current and receipt.written == _digest(self._current):
            return receipt.original
        if not self.is_hooked:
            return self._current
        return render_settings(without_hooks(self.settings), self._current, self.host.layout)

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
        replace_file(self._receipt_file, json.dumps(saved).encode())


def find_installations(
    name: str, places: Sequence[Path | None], state: Path
) -> tuple[list[Installation], list[NightlatchError]]:
    """Of one host or, with no name, of all; and what was wrong with the settings that could hold one."""
    found, unreadable = [], []
    for host in map(load_host, [name] if name else HOSTS):
        for place in places:
            path = place / host.settings_file if place else host.user_settings(os.environ)
            try:
                found += [Installation(host, place, state)] if path and _may_be_hooked(path) else []
            except NightlatchError as error:
                unreadable.append(error)
    return [installation for installation in found if installation.is_hooked], unreadable


def _may_be_hooked(path: Path) -> bool:
    """So that a broken file of some other program's is none of our business."""
    return b"nightlatch" in (read_bytes(path) or b"").replace(b"\0", b"")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
