"""The Claude Agent SDK. Its hooks get Claude Code's own events, so that adapter reads them."""

import asyncio
import json
import os
from dataclasses import replace
from typing import Any, Literal

from claude_agent_sdk import HookContext, HookInput, HookJSONOutput, HookMatcher
from claude_agent_sdk.types import HookEvent

from nightlatch.guard import messages
from nightlatch.guard.api import Guard
from nightlatch.guard.calling import Caller, log
from nightlatch.guard.channel import LocalChannel
from nightlatch.guard.receipts import Repeated
from nightlatch.hosts.claude_code.events import read_event
from nightlatch.hosts.client import DEADLINE_SECONDS
from nightlatch.hosts.frameworks.passage import Passage, ToolError, admit, caller_of
from nightlatch.hosts.host import Asked, Paused, Prompted, Ran, cause_of, could_not_judge
from nightlatch.model.calls import Call
from nightlatch.model.errors import Denied, Held


def guard_hooks(guard: Guard, *, pause: bool = True) -> dict[HookEvent, list[HookMatcher]]:
    """For `ClaudeAgentOptions(hooks=...)`. With `pause`, a held call is deferred."""
    hooks = _Hooks(caller_of(guard), pause)
    recorded: tuple[HookEvent, ...] = ("PostToolUse", "PostToolUseFailure", "UserPromptSubmit", "Stop")
    return {
        "PreToolUse": [HookMatcher(hooks=[hooks.answer], timeout=DEADLINE_SECONDS, on_failure="block")],
        **{event: [HookMatcher(hooks=[hooks.answer], timeout=DEADLINE_SECONDS)] for event in recorded},
    }


class _Hooks:
    def __init__(self, caller: Caller, pause: bool) -> None:
        self._caller, self._pause = caller, pause
        self._running: dict[str, Passage] = {}

    async def answer(self, event: HookInput, tool_use_id: str | None, context: HookContext) -> HookJSONOutput:
        try:
            return await asyncio.to_thread(self._answer, event)
        except Exception as error:
            if event["hook_event_name"] == "PreToolUse":
                return _decision("deny", could_not_judge(cause_of(error)))
            log.exception("Nightlatch could not record %s.", event["hook_event_name"])
            return {}

    def _answer(self, fields: Any) -> HookJSONOutput:
        event = read_event(json.dumps(fields).encode(), os.environ)
        match event and event.what:
            case Asked(call):
                return self._ask(replace(call, run=self._caller.channel.run, agent=self._caller.agent))
            case Ran(call, outcome) if passage := self._running.pop(call.id, None):
                if outcome.ok:
                    passage.returned(outcome.output)
                else:
                    passage.failed(ToolError(outcome.output))
            case Prompted(text):
                self._caller.channel.note_task(text)
                if news := messages.news(self._caller.channel.news(self._caller.agent)):
                    return {
                        "hookSpecificOutput": {"hookEventName": "UserPromptSubmit", "additionalContext": news}
                    }
            case Paused():
                self._settle()
        return {}

    def _settle(self) -> None:
        """No hook fires for a call that the SDK's own permissions refuse. A supervised run closes its own."""
        if self._running and isinstance(channel := self._caller.channel, LocalChannel):
            channel.gate.pause_run(channel.run)

    def _ask(self, call: Call) -> HookJSONOutput:
        try:
            self._running[call.id] = admit(self._caller, call)
        except Repeated as repeated:
            return _decision("deny", f"This call has run already, and gave: {repeated.result}")
        except Held as held:
            if call.subagent or not self._pause:
                return _decision("deny", str(held))
            self._settle()  # no Stop follows
            return _decision("defer", str(held))
        except Denied as denied:
            return _decision("deny", str(denied))
        return {}  # "allow" would widen the user's own permissions


def _decision(decision: Literal["deny", "defer"], reason: str) -> HookJSONOutput:
    return {
        "hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": decision,
            "permissionDecisionReason": reason,
        }
    }
