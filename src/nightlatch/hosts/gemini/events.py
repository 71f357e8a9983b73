"""Gemini CLI's hook events, in the guard's words. With no ids, a result is matched by its call."""

import re
from collections.abc import Mapping
from dataclasses import replace

from nightlatch.hosts.acts import INERT, as_text, mcp_name, writes_a_note
from nightlatch.hosts.adapter import SENT_BACK, unknown_event
from nightlatch.hosts.fields import folder, optional_text, parse_object, section, text
from nightlatch.hosts.gemini.obstacles import own_folder
from nightlatch.hosts.gemini.tools import translate
from nightlatch.hosts.host import Asked, Event, JsonObject, Paused, Prompted, Ran, Started, What
from nightlatch.model.calls import SHELL, Call, Outcome

RECORDED = ("AfterTool", "SessionStart", "BeforeAgent", "AfterAgent", "SessionEnd")
IGNORED = ("AfterModel", "BeforeModel", "BeforeToolSelection", "Notification", "PreCompress")

_NOTES = r"tmp/[^/]+/(?:memory/.+|(?:[^/]+/)?plans/[^/]+)"
_SCHEDULING = "wait_for_previous"
"""The client adds this argument to every tool. With it or without, the call is the same."""
_WRAPPER = re.compile(r"\A<untrusted_context>\n|\n</untrusted_context>\Z")
_PROCESS_LINES = ("Background PIDs: ", "Process Group PGID: ")
_EXIT_CODE = re.compile(r"\nExit Code: (\d{1,3})\Z")
_HOOK_CONTEXT = re.compile(r"\A<hook_context>.*?</hook_context>\s*", re.DOTALL)


def read_event(payload: bytes, env: Mapping[str, str]) -> Event | None:
    event = parse_object(payload, "the hook's input")
    name = text(event, "hook_event_name")
    # What sent the agent back returns as a prompt, but it quotes the agent's tests and is not the user's.
    if name in IGNORED or (name == "BeforeAgent" and _prompt(event).startswith(SENT_BACK)):
        return None
    return Event(text(event, "session_id"), folder(event, "cwd"), _what(name, event, env))


def _what(name: str, event: JsonObject, env: Mapping[str, str]) -> What:
    match name:
        case "BeforeTool":
            return Asked(_call(event, env))
        case "AfterTool":
            call = _call(event, env)
            return Ran(call, _outcome(call, section(event, "tool_response")))
        case "SessionStart":
            return Started()
        case "BeforeAgent":
            return Prompted(_prompt(event))
        case "AfterAgent" | "SessionEnd":
            return Paused(can_go_on=name == "AfterAgent")
    raise unknown_event(name)


def _prompt(event: JsonObject) -> str:
    return _HOOK_CONTEXT.sub("", optional_text(event, "prompt"))


def _call(event: JsonObject, env: Mapping[str, str]) -> Call:
    tool = text(event, "tool_name")
    if event.get("mcp_context") is not None:
        context = section(event, "mcp_context")
        tool = mcp_name(text(context, "server_name"), text(context, "tool_name"))
    args = {name: value for name, value in section(event, "tool_input").items() if name != _SCHEDULING}
    call = translate(tool, args, text(event, "cwd"))
    is_note = writes_a_note(call.acts, str(own_folder(env)), _NOTES)
    return replace(call, acts=INERT if is_note else call.acts, run=text(event, "session_id"), env=env)


def _outcome(call: Call, response: JsonObject) -> Outcome:
    content = response.get("llmContent")
    parts = content if isinstance(content, list) else [content]
    texts = (as_text(part.get("text", "[data]") if isinstance(part, dict) else part) for part in parts)
    output = "\n".join(_WRAPPER.sub("", each) for each in texts)
    ok = not response.get("error")
    if call.tool != SHELL:
        return Outcome(ok, output)
    # Process ids would make the same result twice read differently.
    output = "\n".join(line for line in output.split("\n") if not line.startswith(_PROCESS_LINES))
    code = int(found[1]) if (found := _EXIT_CODE.search(output)) else None
    return Outcome(ok and not code, output, code)
