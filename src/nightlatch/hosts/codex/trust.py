"""Codex skips a workspace's hooks, without a word, until its user trusts both the folder and each hook."""

from collections.abc import Mapping
from pathlib import Path

from nightlatch.hosts.codex.app_server import AppServer, ListedHook, app_server, trust_entries
from nightlatch.hosts.codex.terminals import own_folder
from nightlatch.hosts.host import Finding, Trust
from nightlatch.hosts.settings import is_ours
from nightlatch.model.errors import NightlatchError

_LACK = (
    "Trust is missing: Codex skips these hooks, so nothing is guarded. "
    "Run `nightlatch init --host codex --yes`, or trust the folder in Codex and the hooks in its /hooks."
)
_WORKTREES = "It loads none from a linked git worktree; use the `codex` preset of `nightlatch run` there."


def missing_trust(file: Path, workspace: Path, env: Mapping[str, str]) -> Trust | None:
    def listed(server: AppServer) -> list[ListedHook]:
        hooks = (hook for hook in server.hooks(workspace) if Path(hook.source).resolve() == file.resolve())
        return [hook for hook in hooks if is_ours({"command": hook.command})]

    def grant() -> None:
        with app_server(workspace, env) as server:
            if not listed(server):
                server.merge_into_config("projects", {str(workspace): {"trust_level": "trusted"}})
            if not (hooks := listed(server)):
                raise NightlatchError(
                    f"Codex does not load {file}, even with the folder trusted. {_WORKTREES}"
                )
            server.merge_into_config("hooks.state", trust_entries(hooks))

    with app_server(workspace, env) as server:
        hooks = listed(server)
    if hooks and all(hook.is_live for hook in hooks):
        return None
    what = "Nightlatch's hooks" + ("" if hooks else ", and this folder with all else in its .codex/")
    return Trust(Finding(_LACK, fault=True), f"Trust {what}, in {own_folder(env) / 'config.toml'}?", grant)
