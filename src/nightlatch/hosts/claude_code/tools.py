"""What each of Claude Code's built-in tools does. A tool with no acts is left for the policy to classify."""

import os
import shlex
from collections.abc import Callable

from nightlatch.hosts.acts import INERT, UNCLASSIFIED, Acts, Args, grep, like, resource, shell_call
from nightlatch.hosts.fields import flag, optional_text, section, text
from nightlatch.model.calls import Act, Call

NAME = "claude-code"

INERT_TOOLS = frozenset(
    {
        # Planning, and talking to the user
        *("AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "ProposeGoal", "ProposeSkills", "TodoWrite"),
        *("EndConversation", "OfferChromeSetup", "PushNotification", "ReadNotifications", "ReportFindings"),
        *("SendUserMessage", "ShowOnboardingRolePicker", "StructuredOutput"),
        # The session's own tasks, subagents and timers, whose calls are judged one by one
        *(
            "BashOutput",
            "KillShell",
            "TaskCreate",
            "TaskGet",
            "TaskList",
            "TaskOutput",
            "TaskStop",
            "TaskUpdate",
        ),
        *(
            "CronDelete",
            "CronList",
            "ListAgents",
            "ScheduleWakeup",
            "Sleep",
            "TeamCreate",
            "TeamDelete",
            "Workflow",
        ),
        # Finding and loading tools
        *("DeferredToolPlaceholder", "Skill", "SlashCommand", "ToolSearch"),
        *("ListMcpResourcesTool", "RefreshMcpTools", "WaitForMcpServers"),
    }
)


def translate(tool_name: str, tool_input: Args) -> Call:
    """Raises NightlatchError when an argument that the verdict depends on is missing or of the wrong type."""
    if tool_name in ("Bash", "PowerShell") or (tool_name == "Monitor" and tool_input.get("ws") is None):
        return _shell_call(tool_name, tool_input)
    if tool_name in INERT_TOOLS:
        return Call(tool_name, tool_input, agent=NAME, acts=INERT)
    acts = READERS[tool_name](tool_input) if tool_name in READERS else UNCLASSIFIED
    return Call(tool_name, tool_input, agent=NAME, acts=acts)


def _shell_call(tool_name: str, args: Args) -> Call:
    command = text(args, "command")
    if tool_name == "PowerShell":  # the same words can mean something else in bash
        command = shlex.join(["pwsh", "-NoProfile", "-Command", command])
    background = flag(args, "run_in_background") or tool_name == "Monitor"
    return shell_call(command, args, NAME, background=background)


def _reads(field: str) -> Callable[[Args], Acts]:
    return lambda args: (Act("read", text(args, field)),)


def _writes(field: str) -> Callable[[Args], Acts]:
    return lambda args: (Act("write", text(args, field)),)


def _inert_for(field: str, *harmless: str) -> Callable[[Args], Acts]:
    """For a tool that acts on the user's account, where only some operations just look."""
    return lambda args: INERT if optional_text(args, field) in harmless else UNCLASSIFIED


def _listing(args: Args) -> Acts:
    return like(["ls"], optional_text(args, "path"))


def _grep(args: Args) -> Acts:
    pattern = "." if args.get("multiline") else optional_text(args, "pattern")
    names_only = optional_text(args, "output_mode") != "content"
    return grep(pattern, optional_text(args, "path"), optional_text(args, "glob"), names_only=names_only)


def _subagent(args: Args) -> Acts:
    """A remote agent's calls fire no hook here."""
    return UNCLASSIFIED if optional_text(args, "isolation") == "remote" else INERT


def _message(args: Args) -> Acts:
    """An address, unlike a teammate's name, leads to another session, which may be unguarded."""
    return UNCLASSIFIED if {":", "/", "["} & set(optional_text(args, "to")) else INERT


def _cron(args: Args) -> Acts:
    return (Act("write", ".claude/scheduled_tasks.json"),) if flag(args, "durable") else INERT


def _enter_worktree(args: Args) -> Acts:
    if optional_text(args, "path"):
        return INERT
    return (Act("write", os.path.join(".claude/worktrees", optional_text(args, "name") or "new")),)


def _exit_worktree(args: Args) -> Acts:
    """Unless told to discard them, the tool refuses to remove a worktree that has changes."""
    return UNCLASSIFIED if flag(args, "discard_changes") and text(args, "action") != "keep" else INERT


def _websocket(args: Args) -> Acts:
    return UNCLASSIFIED if args.get("command") else (Act("fetch", text(section(args, "ws"), "url")),)


READERS: dict[str, Callable[[Args], Acts]] = {
    "Read": _reads("file_path"),
    "NotebookRead": _reads("notebook_path"),
    "LSP": _reads("filePath"),
    "Glob": _listing,
    "LS": _listing,
    "Grep": _grep,
    "Write": _writes("file_path"),
    "Edit": _writes("file_path"),
    "MultiEdit": _writes("file_path"),
    "NotebookEdit": _writes("notebook_path"),
    "WebFetch": lambda args: (Act("fetch", text(args, "url")),),
    "WebSearch": lambda args: (Act("fetch", text(args, "query")),),
    "Monitor": _websocket,
    "ReadMcpResourceTool": resource,
    "ReadMcpResourceDirTool": resource,
    "Agent": _subagent,
    "Task": _subagent,
    "SendMessage": _message,
    "CronCreate": _cron,
    "EnterWorktree": _enter_worktree,
    "ExitWorktree": _exit_worktree,
    "RemoteTrigger": _inert_for("action", "list", "get", "list_runs", "get_run_log"),
    "Artifact": _inert_for(
        "action", "list", "list_assets", "list_types", "read", "status", "unwatch", "watch"
    ),
    "Projects": _inert_for(
        "method",
        "project_info",
        "project_memory_list",
        "project_memory_read",
        "project_read",
        "project_search",
    ),
}
