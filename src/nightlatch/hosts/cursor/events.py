"""Cursor's hook events and tools, in the guard's words."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from nightlatch.hosts.acts import UNCLASSIFIED, Acts, Args, as_text, grep, like, mcp_name, shell_call
from nightlatch.hosts.adapter import unknown_event
from nightlatch.hosts.fields import optional_text, parse_object, section, text, texts
from nightlatch.hosts.host import Asked, Event, JsonObject, Paused, Prompted, Ran, Started, What
from nightlatch.model.calls import SHELL, Act, Call, Outcome
from nightlatch.model.errors import NightlatchError

NAME = "cursor"

GUARDED = ("preToolUse", "beforeMCPExecution")
_OF_A_SESSION = ("sessionStart", "beforeSubmitPrompt", "stop", "sessionEnd")
RECORDED = ("postToolUse", "postToolUseFailure", "afterMCPExecution", *_OF_A_SESSION)
PERMISSIONS = (*GUARDED, "beforeShellExecution", "beforeReadFile", "beforeTabFileRead", "subagentStart")
IGNORED = (
    *("afterAgentResponse", "afterAgentThought", "afterFileEdit", "afterShellExecution", "afterTabFileEdit"),
    *("beforeReadFile", "beforeTabFileRead", "preCompact", "subagentStart", "subagentStop", "workspaceOpen"),
)


def read_event(payload: bytes, env: Mapping[str, str]) -> Event | None:
    event = parse_object(payload, "the hook's input")
    name = text(event, "hook_event_name")
    # An MCP call fires events of its own as well, and only those name its server.
    if name in IGNORED or ("MCP" not in name and optional_text(event, "tool_name").startswith("MCP:")):
        return None
    root = texts(event, "workspace_roots")[0]
    if not os.path.isabs(root):
        raise NightlatchError("the field 'workspace_roots' must hold absolute paths")
    own, parent = text(event, "conversation_id"), optional_text(event, "parent_agent_id")
    run, subagent = (parent, own) if parent and parent != own else (own, "")
    if subagent and name in _OF_A_SESSION:  # its prompt is not the user's, nor is its end the run's
        return None

    def call() -> Call:
        made = _call(name, event)
        cwd = os.path.normpath(os.path.join(root, optional_text(event, "cwd"), made.cwd))
        call_id = optional_text(event, "tool_use_id")
        return replace(made, run=run, agent=NAME, subagent=subagent, id=call_id, cwd=cwd, env=env)

    return Event(run, root, _what(name, event, call))


def _what(name: str, event: JsonObject, call: Callable[[], Call]) -> What:
    match name:
        case "preToolUse" | "beforeMCPExecution" | "beforeShellExecution":
            return Asked(call())
        case "postToolUse":
            made = call()
            # A chat that is taken up again has no `sessionStart`.
            return Ran(made, _outcome(made, as_text(event.get("tool_output"))), takes_news=not made.subagent)
        case "afterMCPExecution":
            return Ran(call(), _mcp_outcome(as_text(event.get("result_json"))))
        case "postToolUseFailure":
            outcome = Outcome(ok=False, output=optional_text(event, "error_message"))
            return Ran(call(), outcome, was_denied=event.get("failure_type") == "permission_denied")
        case "sessionStart":
            return Started()
        case "beforeSubmitPrompt":
            return Prompted(optional_text(event, "prompt"))
        case "stop" | "sessionEnd":
            return Paused()
    raise unknown_event(name)


def _call(name: str, event: JsonObject) -> Call:
    if name == "beforeShellExecution":
        return shell_call(text(event, "command"), {}, NAME)
    tool, given = text(event, "tool_name"), event.get("tool_input")
    is_text = isinstance(given, str)
    args = parse_object(f"{given or {}}".encode(), "tool_input") if is_text else section(event, "tool_input")
    if "MCP" in name:
        return Call(mcp_name(optional_text(event, "mcp_server_name"), tool), args)
    if tool == "Shell":
        folder = optional_text(args, "working_directory") or optional_text(args, "cwd")
        return replace(shell_call(text(args, "command"), args, NAME), cwd=folder)
    return Call(tool, args, acts=_acts(tool, args))


def _acts(tool: str, args: Args) -> Acts:
    """The file tools' arguments are not documented, so one that names no path in a known way is held."""
    path = optional_text(args, "file_path") or optional_text(args, "path")
    match tool:
        case "Read" if path:
            return (Act("read", path),)
        case "Write" if path:
            return (Act("write", path),)
        case "Delete" if path:
            return (Act("delete", path),)
        case "Grep":
            names_only = args.get("output_mode") in ("count", "files_with_matches")
            return grep(
                optional_text(args, "pattern"), path, optional_text(args, "glob"), names_only=names_only
            )
        case "Glob" | "List":
            return like(["ls"], path)
        case "WebFetch" | "WebSearch":
            return (Act("fetch", optional_text(args, "url") or as_text(dict(args))),)
        case "Task":  # its calls may name no parent, so what it is told leaves the run
            return (Act("fetch", "a subagent's work"),)
    return UNCLASSIFIED


def _outcome(call: Call, output: str) -> Outcome:
    with suppress(NightlatchError):
        match parse_object(output.encode(errors="replace"), "tool_output") if call.tool == SHELL else None:
            case {"exitCode": int(code), **rest}:
                streams = [rest[name] for name in ("stdout", "stderr") if name in rest]
                return Outcome(code == 0, as_text(streams or rest), code)
    return Outcome(ok=True, output=output)


def _mcp_outcome(output: str) -> Outcome:
    """The text comes first, unescaped. The rest follows, if there is more, since the agent may read that."""
    with suppress(NightlatchError):
        match parse_object(output.encode(errors="replace"), "result_json"):
            case {"content": list(blocks), **rest} as result:
                has_failed = bool(rest.pop("isError", False))
                is_plain = all(isinstance(it, dict) and it.keys() == {"type", "text"} for it in blocks)
                return Outcome(
                    not has_failed, as_text(blocks if is_plain and not rest else [*blocks, result])
                )
    return Outcome(ok=True, output=output)
