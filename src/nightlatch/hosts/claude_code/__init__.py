"""The Claude Code adapter."""

from collections.abc import Mapping
from pathlib import Path

from nightlatch.hosts.adapter import Adapter
from nightlatch.hosts.claude_code import events, obstacles
from nightlatch.hosts.claude_code.obstacles import own_folder
from nightlatch.hosts.claude_code.tools import NAME, translate
from nightlatch.hosts.host import Host

__all__ = ["HOST", "translate"]


class ClaudeCode(Adapter):
    name = NAME
    title = "Claude Code"
    settings_file = obstacles.LOCAL_SETTINGS
    recorded = events.RECORDED
    ignored = events.IGNORED

    read_event = staticmethod(events.read_event)
    obstacles = staticmethod(obstacles.find_obstacles)

    def user_settings(self, env: Mapping[str, str]) -> Path:
        return Path(own_folder(env), "settings.json")


HOST: Host = ClaudeCode()
