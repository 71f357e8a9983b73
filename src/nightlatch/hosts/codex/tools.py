"""What each of Codex's built-in tools does. In code mode, each call that a script makes arrives here too."""

from collections.abc import Callable
from dataclasses import replace

from nightlatch.hosts.acts import INERT, UNCLASSIFIED, Acts, Args, absolute, resource, shell_call
from nightlatch.hosts.codex.patches import patch_acts, patch_in
from nightlatch.hosts.fields import text
from nightlatch.model.calls import Act, Call

NAME = "codex"

_AGENT_TOOLS = (
    *("close_agent", "followup_task", "interrupt_agent", "list_agents", "resume_agent", "send_input"),
    *("send_message", "spawn_agent", "wait_agent"),
)
INERT_TOOLS = frozenset(
    {
        # A hook gets a tool's namespace and its name run together.
        *(space + tool for tool in _AGENT_TOOLS for space in ("", "collaboration", "multi_agent_v1")),
        *("clockcurr_time", "clocksleep", "create_goal", "get_goal", "update_goal", "update_plan"),
        *("request_user_input", "request_user_input_async", "message_userrequest_user_input"),
        *("list_agent_models", "list_mcp_resource_templates", "list_mcp_resources", "tool_search"),
        "send_message_to_user_async",
    }
)
READERS: dict[str, Callable[[Args, str], Acts]] = {
    "view_image": lambda args, cwd: (Act("read", absolute(cwd, text(args, "path"))),),
    "read_mcp_resource": lambda args, cwd: resource(args),
}


def translate(tool: str, args: Args, cwd: str) -> Call:
    if tool == "apply_patch":
        return _patch_call(text(args, "command"), cwd)
    if tool == "Bash":
        command = text(args, "command")
        if found := patch_in(command):
            return _patch_call(found.patch, absolute(cwd, found.folder))
        return replace(shell_call(command, args, NAME), cwd=cwd)
    acts = INERT if tool in INERT_TOOLS else READERS[tool](args, cwd) if tool in READERS else UNCLASSIFIED
    return Call(tool, args, agent=NAME, cwd=cwd, acts=acts)


def _patch_call(patch: str, cwd: str) -> Call:
    return Call("apply_patch", {"command": patch.strip()}, agent=NAME, cwd=cwd, acts=patch_acts(patch, cwd))
