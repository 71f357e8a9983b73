"""Codex's hook events, in the guard's words."""

import re
from collections.abc import Mapping
from dataclasses import replace

from nightlatch.hosts.acts import UNCLASSIFIED, as_text
from nightlatch.hosts.adapter import unknown_event
from nightlatch.hosts.codex.tools import translate
from nightlatch.hosts.fields import flag, folder, optional_text, parse_object, section, text
from nightlatch.hosts.host import Asked, Event, JsonObject, Paused, Prompted, Ran, Started, What
from nightlatch.model.calls import SHELL, Call, Outcome

RECORDED = ("PostToolUse", "SessionStart", "UserPromptSubmit", "Stop")
IGNORED = (
    *("Interrupt", "PermissionRequest", "PostCompact", "PostModelRequest", "PreCompact", "PreModelRequest"),
    *("SessionEnd", "SubagentStart", "SubagentStop"),
)

_PATCH_RESULT = re.compile(r"Exit code: (\d{1,3})\nWall time: .*\n(?:Output:\n)?")


def read_event(payload: bytes, env: Mapping[str, str]) -> Event | None:
    event = parse_object(payload, "the hook's input")
    name = text(event, "hook_event_name")
    # A subagent's prompt is its parent's words, which must not vouch for anything as the user's do.
    if name in IGNORED or (name == "UserPromptSubmit" and event.get("agent_id")):
        return None
    project = optional_text(event, "workspace_cwd") or folder(event, "cwd")
    return Event(text(event, "session_id"), project, _what(name, event, env))


def _what(name: str, event: JsonObject, env: Mapping[str, str]) -> What:
    match name:
        case "PreToolUse":
            return Asked(_call(event, env), again=bool(event.get("parent_tool_use_id")))
        case "PostToolUse":
            call = _call(event, env)
            return Ran(call, _outcome(call, event.get("tool_response")))
        case "SessionStart":
            return Started()
        case "UserPromptSubmit":
            return Prompted(optional_text(event, "prompt"))
        case "Stop":
            return Paused(can_go_on=True)
    raise unknown_event(name)


def _call(event: JsonObject, env: Mapping[str, str]) -> Call:
    call = translate(text(event, "tool_name"), section(event, "tool_input"), folder(event, "cwd"))
    return replace(
        call,
        acts=UNCLASSIFIED if flag(event, "tool_target_is_remote") else call.acts,
        run=text(event, "session_id"),
        subagent=optional_text(event, "agent_id"),
        id=optional_text(event, "parent_tool_use_id") or optional_text(event, "tool_use_id"),
        env=env,
    )


def _outcome(call: Call, response: object) -> Outcome:
    """Codex does not say how a command ended, so one that returned counts as having succeeded."""
    match response:
        case str() if call.tool != SHELL and (found := _PATCH_RESULT.match(response)):
            return Outcome(int(found[1]) == 0, response[found.end() :], int(found[1]))
        case {"content": list(content), **rest}:
            return Outcome(not rest.get("isError"), as_text(content))
    return Outcome(ok=True, output=as_text(response))
