"""The hook dialect that Claude Code set, and that each other host follows in part."""

import json
from collections.abc import Mapping
from pathlib import Path

from nightlatch.hosts.client import DEADLINE_SECONDS
from nightlatch.hosts.fields import parse_object
from nightlatch.hosts.host import Amendment, JsonObject, Layout, Trust, could_not_judge
from nightlatch.model.errors import NightlatchError

TIMEOUT_SECONDS = DEADLINE_SECONDS + 10
SENT_BACK = "You are not done. "
_BLOCK = '{ echo "Nightlatch could not run its hook. Tell the user." >&2; exit 2; }'


class Adapter:
    guard_event = "PreToolUse"
    shell_tool = "Bash"
    recorded: tuple[str, ...] = ()
    """The events that are hooked but have no tool to stop."""
    ignored: tuple[str, ...] = ()
    """Nightlatch installs no hook for these, but a user may point one at it."""
    layout = Layout()
    amendments: tuple[Amendment, ...] = ()

    def user_settings(self, env: Mapping[str, str]) -> Path | None:
        return None

    def assent(self, payload: bytes) -> str:
        return ""

    def refusal(self, message: str) -> str:
        return decision("deny", message)

    def news(self, text: str) -> str:
        return printed(hookSpecificOutput={"hookEventName": "SessionStart", "additionalContext": text})

    def back_to_work(self, text: str) -> str:
        return printed(decision="block", reason=SENT_BACK + text)

    def notice(self, text: str) -> str:
        return printed(systemMessage=text)

    def failure(self, payload: bytes, cause: str) -> str:
        name = event_name(payload)
        if name in (*self.recorded, *self.ignored):
            return self.notice(f"Nightlatch could not record {name}: {cause}")
        return self.refusal(could_not_judge(cause))

    def hooks(self, command: str) -> dict[str, JsonObject]:
        handler = {"type": "command", "timeout": TIMEOUT_SECONDS}
        return {
            self.guard_event: {**handler, "command": blocking(command), "onFailure": "block"},
            **{name: {**handler, "command": warning(command)} for name in self.recorded},
        }

    def shell_event(self, command: str, run: str, cwd: Path) -> bytes:
        event = {"hook_event_name": self.guard_event, "session_id": run, "cwd": str(cwd)}
        return printed(**event, tool_name=self.shell_tool, tool_input={"command": command}).encode()

    def refusal_in(self, output: str) -> str | None:
        match parse_output(output):
            case {"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": reason}}:
                return str(reason)
        return None

    def missing_trust(self, workspace: Path, env: Mapping[str, str]) -> Trust | None:
        return None


def blocking(command: str) -> str:
    """Of all the ways to fail, only exit code 2 with a message stops the tool on every host."""
    return f"{command} || {_BLOCK}"


def warning(command: str) -> str:
    """Where there is no tool, exit code 2 would drop the user's prompt or keep the agent from stopping."""
    return f"{command} || exit 1"


def decision(word: str, reason: str) -> str:
    answer = {"hookEventName": "PreToolUse", "permissionDecision": word, "permissionDecisionReason": reason}
    return printed(hookSpecificOutput=answer)


def printed(**fields: object) -> str:
    return json.dumps(fields) + "\n"


def parse_output(output: str) -> object:
    try:
        return json.loads(output)
    except ValueError:
        return None


def event_name(payload: bytes) -> object:
    try:
        return parse_object(payload, "the event").get("hook_event_name")
    except NightlatchError:
        return None


def unknown_event(name: str) -> NightlatchError:
    return NightlatchError(f"the hook event {name[:80]!r} is not one that Nightlatch knows")
