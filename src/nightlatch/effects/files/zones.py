"""The folders that matter to a verdict, and the files in them that keep the guard standing."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from nightlatch.model.places import POLICY_FILE, is_within

_HOST_SETTINGS = (
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex",
    ".gemini/settings.json",
    ".cursor/hooks.json",
)
_IN_WORKSPACE = (POLICY_FILE, *_HOST_SETTINGS, ".git/hooks", ".git/config", ".git/config.worktree")
_IN_HOME = (*_HOST_SETTINGS, ".gemini/trustedFolders.json")
_MOVED_BY = {
    "CLAUDE_CONFIG_DIR": ("settings.json",),
    "CODEX_HOME": (".",),
    "GEMINI_CLI_HOME": (".gemini/settings.json", ".gemini/trustedFolders.json"),
    "GEMINI_CLI_SYSTEM_SETTINGS_PATH": (".",),
    "GEMINI_CLI_TRUSTED_FOLDERS_PATH": (".",),
}
"""The variables that give a host's own settings another place, and the settings there."""
_CODEX_SETTINGS = ("config.toml", "hooks.json", "managed_config.toml", "rules", ".env")
_GUARD_NAME = re.compile(
    r"/(nightlatch\.yaml|\.claude/settings[^/]*\.json|\.git/modules/.+/(config|hooks(/.*)?))$"
)
_BACKUPS = re.compile(r"/(\.?(backups?|snapshots)|\.zfs|timeshift|backups\.backupdb)(/|$)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Zones:
    workspace: str
    state: str
    home: str
    temps: tuple[str, ...]
    guard_files: tuple[str, ...]
    """Files and folders whose change would weaken the guard."""
    _folded: tuple[str, ...]

    def is_guard_file(self, path: str) -> bool:
        """Ignores case, so that the answer holds on file systems that do."""
        if (path.lower() + "/").startswith(self._folded):
            return True
        return bool(_GUARD_NAME.search(path.lower())) and not self.is_temporary(path)

    def guard_files_below(self, folder: str) -> list[str]:
        return [path for path in self.guard_files if is_within(path.lower(), folder.lower())]

    def is_temporary(self, path: str) -> bool:
        """Whether it lies in a temp folder, away from any workspace or home that happens to be there."""
        temp = next((temp for temp in self.temps if path != temp and is_within(path, temp)), None)
        if temp is None or is_within(path, self.workspace):
            return False
        top = os.path.join(temp, path[len(temp) + 1 :].partition("/")[0])
        return not any(is_within(kept, top) for kept in (self.workspace, self.home, self.state, *self.temps))

    def is_backup(self, path: str) -> bool:
        shared = os.path.commonpath([path, self.workspace]).rstrip("/")
        return bool(_BACKUPS.search(path, len(shared)))


def zones_in(workspace: str, state: str, env: Mapping[str, str]) -> Zones:
    """For an agent with this environment."""
    home, temp = env.get("HOME") or os.path.expanduser("~"), env.get("TMPDIR", "")
    if not any(map(env.get, _MOVED_BY)):
        return zones_for(workspace, state, home, temp)
    moved = tuple(
        os.path.normpath(os.path.join(workspace, env[variable], name))
        for variable, names in _MOVED_BY.items()
        if env.get(variable)
        for name in names
    )
    return zones_for(workspace, state, home, temp, moved)


@lru_cache(maxsize=64)
def zones_for(workspace: str, state: str, home: str, temp: str, moved: tuple[str, ...] = ()) -> Zones:
    home = os.path.realpath(home)
    temps = dict.fromkeys(os.path.realpath(folder) for folder in (temp, "/tmp") if os.path.isabs(folder))
    spelled = [
        *(os.path.join(workspace, name) for name in _IN_WORKSPACE),
        *_sparing(workspace, [*(os.path.join(home, name) for name in _IN_HOME), *moved]),
        __file__.rsplit("/", 3)[0],  # the installed package
    ]
    guard_files = tuple(dict.fromkeys([*spelled, *map(os.path.realpath, spelled)]))
    return Zones(
        workspace,
        state,
        home,
        tuple(folder for folder in temps if not is_within(home, folder) or folder not in ("/", home)),
        guard_files,
        tuple(path.lower() + "/" for path in guard_files),
    )


def _sparing(workspace: str, settings: list[str]) -> Iterator[str]:
    """Codex keeps worktrees in its own folder, and a workspace there is not a setting."""
    for path in settings:
        if is_within(workspace, os.path.realpath(path)):
            yield from (os.path.join(path, name) for name in _CODEX_SETTINGS)
        else:
            yield path
