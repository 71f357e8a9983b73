"""Pydantic AI. The gate wraps the toolset, so it sees arguments after every validator and hook."""

import asyncio
from dataclasses import dataclass
from typing import Any

from pydantic_ai import ApprovalRequired, CallDeferred, RunContext, ToolFailed
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import ModelResponse
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from nightlatch.guard.api import Guard
from nightlatch.guard.calling import Caller, can_pause
from nightlatch.guard.receipts import Repeated
from nightlatch.hosts.frameworks.own_guards import guards_itself, left_to_its_guard
from nightlatch.hosts.frameworks.passage import caller_of, enter, notice
from nightlatch.model.errors import Denied, Held


class GuardCapability(AbstractCapability[Any]):
    """Guards every tool that the agent runs itself. With `pause`, a held call is a deferred one."""

    def __init__(self, guard: Guard, *, pause: bool = True) -> None:
        self._caller, self._pause = caller_of(guard), pause

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _GuardedToolset(toolset, self._caller, self._pause)

    @classmethod
    def get_serialization_name(cls) -> None:
        """A guard cannot be written in an agent's spec."""


@dataclass
class _GuardedToolset(WrapperToolset[Any]):
    caller: Caller
    pause: bool

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        try:
            if not guards_itself(_function_of(tool), self.caller):
                return await self._guarded(name, tool_args, ctx, tool)
            with left_to_its_guard(self.caller, _call_id(ctx)):
                return await super().call_tool(name, tool_args, ctx, tool)
        except (Held, Denied) as outcome:
            if self.pause and can_pause(outcome):
                raise ApprovalRequired(notice(outcome)) from None
            raise ToolFailed(str(outcome)) from None

    async def _guarded(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        try:
            passage = await asyncio.to_thread(enter, self.caller, name, lambda: tool_args, _call_id(ctx))
        except Repeated as repeated:
            return repeated.result
        try:
            result = await super().call_tool(name, tool_args, ctx, tool)
        except (ApprovalRequired, CallDeferred):
            await asyncio.to_thread(passage.paused)
            raise
        except Exception as error:
            await asyncio.to_thread(passage.failed, error)
            raise
        await asyncio.to_thread(passage.returned, result)
        return result


def _function_of(tool: ToolsetTool[Any]) -> object:
    while source := getattr(tool, "source_tool", None):
        tool = source
    schema = getattr(getattr(tool, "call_func", None), "__self__", None)
    return getattr(schema, "function", None)


def _call_id(ctx: RunContext[Any]) -> str:
    """With the time of the model's response, since some models number their calls from 0 each time."""
    response = next((each for each in reversed(ctx.messages) if isinstance(each, ModelResponse)), None)
    return f"{response.timestamp.timestamp()}/{ctx.tool_call_id}" if response and ctx.tool_call_id else ""
