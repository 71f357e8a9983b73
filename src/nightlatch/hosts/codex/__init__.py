"""The Codex CLI adapter."""

from collections.abc import Mapping
from pathlib import Path

from nightlatch.hosts.adapter import Adapter
from nightlatch.hosts.codex import events, terminals
from nightlatch.hosts.codex.tools import NAME
from nightlatch.hosts.host import Amendment, Host, Trust

__all__ = ["HOST"]


class Codex(Adapter):
    name = NAME
    title = "Codex"
    settings_file = ".codex/hooks.json"
    recorded = events.RECORDED
    ignored = events.IGNORED
    amendments: tuple[Amendment, ...] = (Amendment(terminals.CONFIG, terminals.forbid, terminals.permit),)

    read_event = staticmethod(events.read_event)
    obstacles = staticmethod(terminals.find_obstacles)

    def missing_trust(self, workspace: Path, env: Mapping[str, str]) -> Trust | None:
        from nightlatch.hosts.codex.trust import missing_trust  # a failing hook loads us without packages

        return missing_trust(workspace / self.settings_file, workspace, env)


HOST: Host = Codex()
