"""Claude Code's hook events, in the guard's words."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from nightlatch.hosts.claude_code.tools import INERT, translate, writes_a_plan
from nightlatch.hosts.fields import optional_text, parse_object, section, text
from nightlatch.hosts.host import Asked, Event, JsonObject, Paused, Prompted, Ran, Started
from nightlatch.model.calls import SHELL, Call, Outcome
from nightlatch.model.errors import NightlatchError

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
"""Nightlatch installs no hook for these, but a user may point one at it."""

TIMINGS = frozenset({"durationMs", "durationSeconds", "duration_ms", "totalDurationMs"})


def read_event(payload: bytes, env: Mapping[str, str]) -> Event | None:
    event = parse_object(payload, "the hook's input")
    name = text(event, "hook_event_name")
    if name in IGNORED:
        return None
    cwd = text(event, "cwd")
    if not os.path.isabs(cwd):
        raise NightlatchError("the field 'cwd' must be an absolute path")
    return Event(text(event, "session_id"), env.get("CLAUDE_PROJECT_DIR") or cwd, _what(name, event, env))


def _what(name: str, event: JsonObject, env: Mapping[str, str]) -> Asked | Ran | Started | Prompted | Paused:
    match name:
        case "PreToolUse":
            return Asked(_call(event, env))
        case "PostToolUse":
            call = _call(event, env)
            return Ran(call, _success(call, event.get("tool_response")))
        case "PostToolUseFailure":
            return Ran(_call(event, env), _failure(optional_text(event, "error")))
        case "SessionStart":
            return Started()
        case "UserPromptSubmit":
            return Prompted(optional_text(event, "prompt"))
        case "Stop" | "SessionEnd":
            return Paused()
    raise NightlatchError(f"the hook event {name[:80]!r} is not one that Nightlatch knows")


def _call(event: JsonObject, env: Mapping[str, str]) -> Call:
    call = translate(text(event, "tool_name"), section(event, "tool_input"))
    return replace(
        call,
        acts=INERT if writes_a_plan(call, env) else call.acts,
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
    return Outcome(ok=True, output=_as_text(response))


def _failure(error: str) -> Outcome:
    code = re.match(r"Exit code (\d{1,3})\b", error)
    return Outcome(ok=False, output=error, exit_code=int(code[1]) if code else None)


def _as_text(response: Any) -> str:
    """Without timings, so that the same result twice reads the same."""
    match response:
        case None:
            return ""
        case str(words) | {"type": "text", "text": str(words)} | {"file": {"content": str(words)}}:
            return words
        case {"type": "image" | "pdf" as kind}:
            return f"[{kind}]"
        case list():
            return "\n".join(map(_as_text, response))
        case dict():
            response = {name: value for name, value in response.items() if name not in TIMINGS}
    return json.dumps(response, ensure_ascii=False)
