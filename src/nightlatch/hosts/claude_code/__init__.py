"""The Claude Code adapter."""

import json
from pathlib import Path

from nightlatch.hosts.claude_code import events, obstacles
from nightlatch.hosts.claude_code.tools import NAME, translate
from nightlatch.hosts.client import DEADLINE_SECONDS
from nightlatch.hosts.fields import parse_object
from nightlatch.hosts.host import Host, JsonObject, could_not_judge
from nightlatch.model.errors import NightlatchError

__all__ = ["HOST", "translate"]


class ClaudeCode:
    name = NAME
    title = "Claude Code"
    settings_file = obstacles.LOCAL_SETTINGS
    guard_event = "PreToolUse"

    read_event = staticmethod(events.read_event)
    obstacles = staticmethod(obstacles.find_obstacles)

    def refusal(self, message: str) -> str:
        return _output(self.guard_event, permissionDecision="deny", permissionDecisionReason=message)

    def news(self, text: str) -> str:
        return _output("SessionStart", additionalContext=text)

    def failure(self, payload: bytes, cause: str) -> str:
        try:
            name = parse_object(payload, "the event").get("hook_event_name")
        except NightlatchError:
            name = None
        if name in (*events.RECORDED, *events.IGNORED):
            return json.dumps({"systemMessage": f"Nightlatch could not record {name}: {cause}"}) + "\n"
        return self.refusal(could_not_judge(cause))

    def hooks(self, command: str) -> dict[str, JsonObject]:
        handler = {"type": "command", "timeout": DEADLINE_SECONDS + 10}
        block = '{ echo "Nightlatch could not run its hook. Tell the user." >&2; exit 2; }'
        # On the other events, exit 2 would drop the user's prompt or keep the agent from ever stopping.
        return {
            self.guard_event: {**handler, "command": f"{command} || {block}", "onFailure": "block"},
            **{name: {**handler, "command": f"{command} || exit 1"} for name in events.RECORDED},
        }

    def shell_event(self, command: str, run: str, cwd: Path) -> bytes:
        event = {"hook_event_name": self.guard_event, "session_id": run, "cwd": str(cwd)}
        return json.dumps({**event, "tool_name": "Bash", "tool_input": {"command": command}}).encode()

    def refusal_in(self, output: str) -> str | None:
        try:
            answer = json.loads(output)["hookSpecificOutput"]
            return str(answer["permissionDecisionReason"]) if answer["permissionDecision"] == "deny" else None
        except (ValueError, LookupError, TypeError):
            return None


def _output(event: str, **fields: str) -> str:
    return json.dumps({"hookSpecificOutput": {"hookEventName": event, **fields}}) + "\n"


HOST: Host = ClaudeCode()
