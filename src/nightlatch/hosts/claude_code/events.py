"""Claude Code's hook events, in the guard's words."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from nightlatch.hosts.acts import INERT, as_text, writes_a_note
from nightlatch.hosts.adapter import decision, unknown_event
from nightlatch.hosts.claude_code.obstacles import own_folder
from nightlatch.hosts.claude_code.tools import translate
from nightlatch.hosts.fields import folder, optional_text, parse_object, section, text
from nightlatch.hosts.host import Asked, Event, Handover, JsonObject, Paused, Prompted, Ran, Started, What
from nightlatch.model.calls import SHELL, Call, Outcome

RECORDED = ("PostToolUse", "PostToolUseFailure", "SessionStart", "UserPromptSubmit", "Stop", "SessionEnd")
IGNORED = (
    "Notification",
    "PermissionDenied",
    "PermissionRequest",
    "PostCompact",
    "PreCompact",
    "StopFailure",
    "SubagentStart",
    "SubagentStop",
)

_NOTES = r"plans/[^/]+|projects/[^/]+/memory/.+|agent-memory/.+"
_NOT_THE_USERS = re.compile(
    r"<(?:task-notification|(?:cross-session|teammate)-message|external-event)[ >]|<channel source="
)
"""The client also submits what subagents, background commands and other sessions say, in such a tag."""
_PROMPTING_MODES = ("acceptEdits", "default", "manual", "plan")


def read_event(payload: bytes, env: Mapping[str, str]) -> Event | None:
    event = parse_object(payload, "the hook's input")
    name = text(event, "hook_event_name")
    # Cursor runs Claude Code's hooks beside its own, which would judge each of its calls a second time.
    if name in IGNORED or "cursor_version" in event:
        return None
    cwd = folder(event, "cwd")
    return Event(text(event, "session_id"), env.get("CLAUDE_PROJECT_DIR") or cwd, _what(name, event, env))


def _what(name: str, event: JsonObject, env: Mapping[str, str]) -> What:
    match name:
        case "PreToolUse":
            return Asked(_call(event, env), handover=_handover(event, env))
        case "PostToolUse":
            call = _call(event, env)
            return Ran(call, _success(call, event.get("tool_response")))
        case "PostToolUseFailure":
            return Ran(_call(event, env), _failure(optional_text(event, "error")))
        case "SessionStart":
            return Started()
        case "UserPromptSubmit":
            return Prompted(_NOT_THE_USERS.split(optional_text(event, "prompt"), 1)[0])
        case "Stop" | "SessionEnd":
            return Paused(can_go_on=name == "Stop")
    raise unknown_event(name)


def _handover(event: JsonObject, env: Mapping[str, str]) -> Handover | None:
    """Only on the session's own word, since one that does not know the answer would run the tool."""
    attended = env.get("CLAUDE_CODE_SESSION_ATTENDED")
    if not event.get("tool_use_id"):
        return None
    if attended == "1" and event.get("permission_mode") in _PROMPTING_MODES:
        return Handover("prompt", partial(decision, "ask"))
    if attended == "0" and env.get("CLAUDE_CODE_ENTRYPOINT") == "sdk-cli" and not event.get("agent_id"):
        return Handover("defer", partial(decision, "defer"))
    return None


def _call(event: JsonObject, env: Mapping[str, str]) -> Call:
    call = translate(text(event, "tool_name"), section(event, "tool_input"))
    return replace(
        call,
        acts=INERT if writes_a_note(call.acts, own_folder(env), _NOTES) else call.acts,
        run=text(event, "session_id"),
        subagent=optional_text(event, "agent_id"),
        id=optional_text(event, "tool_use_id"),
        cwd=text(event, "cwd"),
        env=env,
    )


def _success(call: Call, response: Any) -> Outcome:
    if call.tool == SHELL and isinstance(response, dict) and "stdout" in response:
        output = "\n".join(str(part) for part in (response["stdout"], response.get("stderr")) if part)
        return Outcome(ok=not response.get("interrupted"), output=output)
    return Outcome(ok=True, output=as_text(response))


def _failure(error: str) -> Outcome:
    code = re.match(r"Exit code (\d{1,3})\b", error)
    return Outcome(ok=False, output=error, exit_code=int(code[1]) if code else None)
