"""The OpenAI Agents SDK. Only `needs_approval` can pause a run, and only the tool's entry is never skipped.

So the first asks and leaves its answer for the second, which asks for itself if it finds none.
"""

import asyncio
import copy
import hashlib
import inspect
import json
from collections.abc import Iterable
from typing import Any

from agents import (
    FunctionTool,
    RunContextWrapper,
    RunState,
    Tool,
    ToolApprovalItem,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
)
from agents.tool import resolve_function_tool_failure_error_function, set_function_tool_failure_error_function
from agents.tool_context import ToolContext

from nightlatch.guard.api import Guard
from nightlatch.guard.calling import Caller
from nightlatch.guard.receipts import Repeated
from nightlatch.hosts.frameworks.own_guards import guards_itself, left_to_its_guard
from nightlatch.hosts.frameworks.passage import Passage, ToolError, caller_of, enter
from nightlatch.hosts.frameworks.schemas import as_the_tool_takes
from nightlatch.model.errors import Denied, Held

_Outcome = Passage | Held | Denied | Repeated


def guard_tools(guard: Guard, tools: Iterable[Tool], *, pause: bool = True) -> list[Tool]:
    """Guarded copies of function tools. With `pause`, a held call is an interruption."""
    caller = caller_of(guard)
    return [
        _left_to_itself(caller, tool)
        if guards_itself(getattr(tool, "__wrapped__", None), caller)
        else _Guarded(caller, tool).copy(pause)
        for tool in map(_function_tool, tools)
    ]


async def release_decided(state: RunState[Any, Any]) -> None:
    """Lets a paused run go on with the held calls that a person has decided. The others stay paused."""
    for item in state.get_interruptions():
        for tool in getattr(item.agent, "tools", ()):
            guarded = getattr(getattr(tool, "on_invoke_tool", None), "__self__", None)
            if isinstance(guarded, _Guarded) and await guarded.releases(item):
                state.approve(item)


def _function_tool(tool: Tool) -> FunctionTool:
    name = getattr(tool, "name", None) or getattr(tool, "__name__", type(tool).__name__)
    if not isinstance(tool, FunctionTool):
        raise TypeError(f"Nightlatch can guard only function tools, and {name} is not one.")
    if getattr(tool, "_is_agent_tool", False):
        raise TypeError(f"{name} is an agent. Guard that agent's own tools, and list it beside these.")
    return tool


def _left_to_itself(caller: Caller, tool: FunctionTool) -> FunctionTool:
    """Its own guard answers when it is too late to pause, so the model is told of a hold."""
    own = resolve_function_tool_failure_error_function(tool)

    def explain(context: RunContextWrapper[Any], error: Exception) -> Any:
        if isinstance(error, Held | Denied):
            return str(error)
        if own is None:
            raise error
        return own(context, error)

    explaining = set_function_tool_failure_error_function(copy.copy(tool), explain)

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        with left_to_its_guard(caller, _key(tool, _parsed(arguments), context.tool_call_id)):
            return await explaining.on_invoke_tool(context, arguments)

    named = copy.copy(tool)
    named.on_invoke_tool = invoke
    return named


class _Guarded:
    def __init__(self, caller: Caller, tool: FunctionTool) -> None:
        self._caller, self._tool = caller, tool
        self._answered: dict[str, _Outcome] = {}

    def copy(self, pause: bool) -> FunctionTool:
        guarded = copy.copy(self._tool)
        guarded.on_invoke_tool = self._invoke
        if pause:
            guarded.needs_approval = self._needs_approval
            if guardrails := guarded.tool_input_guardrails:
                guarded.tool_input_guardrails = list(map(self._watched, guardrails))
        return guarded

    async def _needs_approval(
        self, context: RunContextWrapper[Any], args: dict[str, Any], call_id: str
    ) -> bool:
        own = self._tool.needs_approval
        wanted = own(context, args, call_id) if callable(own) else own
        if await wanted if inspect.isawaitable(wanted) else wanted:
            return True
        return await self._is_held(args, call_id)

    async def releases(self, item: ToolApprovalItem) -> bool:
        """A tool's own need of approval is for the program to meet."""
        if item.name != self._tool.name or self._tool.needs_approval or not item.call_id:
            return False
        args = _parsed(item.arguments)
        return args is None or not await self._is_held(args, item.call_id)

    async def _is_held(self, args: dict[str, Any], call_id: str) -> bool:
        outcome = await self._ask(args, call_id)
        if isinstance(outcome, Held):
            return True
        self._answered[_key(self._tool, args, call_id)] = outcome
        return False

    async def _invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        if (args := _parsed(arguments)) is None:
            return "The call did not run, because its arguments are not a JSON object."
        outcome = await self._ask(args, context.tool_call_id)
        if not isinstance(outcome, Passage):
            return outcome.result if isinstance(outcome, Repeated) else str(outcome)
        errors: list[Exception] = []
        try:
            result = await _noting(errors, self._tool).on_invoke_tool(context, arguments)
        except (Held, Denied) as refusal:
            errors.append(refusal)
        except Exception as error:
            await asyncio.to_thread(outcome.failed, error)
            raise
        if not errors:
            await asyncio.to_thread(outcome.returned, result)
            return result
        await asyncio.to_thread(outcome.failed, errors[0])
        return str(errors[0]) if isinstance(errors[0], Held | Denied) else result

    def _watched(self, guardrail: ToolInputGuardrail[Any]) -> ToolInputGuardrail[Any]:
        """The SDK runs it after `needs_approval`, so it may block a call that is recorded as allowed."""

        async def check(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
            blocks = True
            try:
                output = await guardrail.run(data)
                blocks = output.behavior["type"] != "allow"
                return output
            finally:
                key = _key(self._tool, _parsed(data.context.tool_arguments), data.context.tool_call_id)
                if blocks and isinstance(passage := self._answered.pop(key, None), Passage):
                    blocked = ToolError(f"The guardrail {guardrail.get_name()} kept the tool from starting.")
                    await asyncio.to_thread(passage.failed, blocked)

        return ToolInputGuardrail(check, guardrail.get_name())

    async def _ask(self, args: dict[str, Any], call_id: str) -> _Outcome:
        def taken() -> dict[str, Any]:
            return as_the_tool_takes(args, self._tool.params_json_schema)

        key = _key(self._tool, args, call_id)
        if key in self._answered:
            return self._answered.pop(key)
        try:
            return await asyncio.to_thread(enter, self._caller, self._tool.name, taken, key)
        except (Held, Denied, Repeated) as outcome:
            return outcome


def _noting(errors: list[Exception], tool: FunctionTool) -> FunctionTool:
    """The SDK turns a tool's error into a result, and tells only this hook, which is new in each copy."""
    noting = copy.copy(tool)
    invoker: Any = noting.on_invoke_tool
    if invoker is not tool.on_invoke_tool and (own := getattr(invoker, "_on_handled_error", None)):

        def note(tool: FunctionTool, error: Exception, *rest: object) -> None:
            errors.append(error)
            own(tool, error, *rest)

        invoker._on_handled_error = note
    return noting


def _key(tool: FunctionTool, args: dict[str, Any] | None, call_id: str) -> str:
    """With what is asked for, since some models number their calls from 0 each time."""
    return f"{call_id}/{hashlib.sha256(json.dumps([tool.name, args]).encode()).hexdigest()[:16]}"


def _parsed(arguments: str | None) -> dict[str, Any] | None:
    try:
        args = json.loads(arguments or "{}")
    except (ValueError, RecursionError):
        return None
    return args if isinstance(args, dict) else None
