"""The Cursor adapter, written from its documentation and not tried against the real client."""

from collections.abc import Mapping
from pathlib import Path

from nightlatch.hosts.adapter import (
    TIMEOUT_SECONDS,
    Adapter,
    blocking,
    event_name,
    parse_output,
    printed,
    warning,
)
from nightlatch.hosts.cursor import events
from nightlatch.hosts.host import Finding, Host, JsonObject, Layout

__all__ = ["HOST"]


class Cursor(Adapter):
    name = events.NAME
    title = "Cursor"
    settings_file = ".cursor/hooks.json"
    guard_event = "preToolUse"
    recorded = events.RECORDED
    ignored = events.IGNORED
    layout = Layout(flat=True)

    read_event = staticmethod(events.read_event)

    def assent(self, payload: bytes) -> str:
        """Silence counts as a failure, which blocks."""
        name = event_name(payload)
        if name in events.PERMISSIONS:
            return printed(permission="allow")
        return printed(**{"continue": True}) if name == "beforeSubmitPrompt" else printed()

    def refusal(self, message: str) -> str:
        return printed(permission="deny", user_message=message, agent_message=message)

    def news(self, text: str) -> str:
        return printed(additional_context=text)

    def notice(self, text: str) -> str:
        return printed(user_message=text, **{"continue": True})

    def hooks(self, command: str) -> dict[str, JsonObject]:
        guard = {"command": blocking(command), "timeout": TIMEOUT_SECONDS, "failClosed": True}
        record = {"command": warning(command), "timeout": TIMEOUT_SECONDS}
        return {**dict.fromkeys(events.GUARDED, guard), **dict.fromkeys(self.recorded, record)}

    def shell_event(self, command: str, run: str, cwd: Path) -> bytes:
        event = {"hook_event_name": self.guard_event, "conversation_id": run, "workspace_roots": [str(cwd)]}
        return printed(**event, tool_name="Shell", tool_input={"command": command}).encode()

    def refusal_in(self, output: str) -> str | None:
        match parse_output(output):
            case {"permission": "deny", "agent_message": message}:
                return str(message)
        return None

    def obstacles(self, workspace: Path, env: Mapping[str, str]) -> list[Finding]:
        advice = "Before you rely on it, ask its agent to run `nightlatch resume`, which must be refused."
        return [Finding(f"The Cursor adapter has not been tried against the real client. {advice}")]


HOST: Host = Cursor()
