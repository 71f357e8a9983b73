"""The Gemini CLI adapter."""

from collections.abc import Mapping
from pathlib import Path

from nightlatch.hosts.adapter import TIMEOUT_SECONDS, Adapter, blocking, parse_output, printed, warning
from nightlatch.hosts.gemini import events, obstacles
from nightlatch.hosts.gemini.obstacles import own_folder
from nightlatch.hosts.gemini.tools import NAME
from nightlatch.hosts.host import Host, JsonObject

__all__ = ["HOST"]

_A_DAY_MILLISECONDS = 86_400_000


class Gemini(Adapter):
    name = NAME
    title = "Gemini CLI"
    settings_file = obstacles.SETTINGS
    guard_event = "BeforeTool"
    shell_tool = "run_shell_command"
    recorded = events.RECORDED
    ignored = events.IGNORED
    layout = obstacles.LAYOUT

    read_event = staticmethod(events.read_event)
    missing_trust = staticmethod(obstacles.missing_trust)
    obstacles = staticmethod(obstacles.find_obstacles)

    def user_settings(self, env: Mapping[str, str]) -> Path:
        return own_folder(env) / "settings.json"

    def refusal(self, message: str) -> str:
        return printed(decision="deny", reason=message)

    def refusal_in(self, output: str) -> str | None:
        match parse_output(output):
            case {"decision": "deny", "reason": reason}:
                return str(reason)
        return None

    def hooks(self, command: str) -> dict[str, JsonObject]:
        command = command.replace("$", "$''")  # Gemini expands variables in its settings, even within quotes
        handler = {"type": "command", "timeout": TIMEOUT_SECONDS * 1000}
        return {
            # A timeout always lets the tool run, so the hook's own deadline is the only one.
            self.guard_event: {**handler, "timeout": _A_DAY_MILLISECONDS, "command": blocking(command)},
            **{name: {**handler, "command": warning(command)} for name in self.recorded},
        }


HOST: Host = Gemini()
