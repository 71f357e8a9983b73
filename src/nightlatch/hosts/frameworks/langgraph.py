"""LangChain and LangGraph. A resumed node starts again from its top, so receipts keep a call to one run."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from nightlatch.guard.api import Guard
from nightlatch.guard.calling import calling_as
from nightlatch.guard.receipts import Repeated
from nightlatch.hosts.frameworks.passage import Passage, ToolError, caller_of, enter, guards_itself, notice
from nightlatch.hosts.frameworks.schemas import as_the_tool_takes
from nightlatch.model.errors import Denied, Held

Reply = ToolMessage | Command[Any]


class GuardMiddleware(AgentMiddleware[Any, Any]):
    """Guards every tool that the agent runs itself. With `pause`, a held call interrupts the graph."""

    def __init__(self, guard: Guard, *, pause: bool = True) -> None:
        super().__init__()
        self._caller, self._pause = caller_of(guard), pause

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Reply]) -> Reply:
        if request.tool is None:  # the node answers that there is no such tool
            return handler(request)
        if self._guards_itself(request):
            try:
                with calling_as(_call_id(request)):
                    return handler(request)
            except (Held, Denied) as outcome:
                return self._instead(request, outcome)
        passage = self._enter(request)
        if not isinstance(passage, Passage):
            return self._instead(request, passage)
        with _recording_errors(passage):
            reply = handler(request)
        _record(passage, reply)
        return reply

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Reply]]
    ) -> Reply:
        if request.tool is None:
            return await handler(request)
        if self._guards_itself(request):
            try:
                with calling_as(_call_id(request)):
                    return await handler(request)
            except (Held, Denied) as outcome:
                return self._instead(request, outcome)
        passage = await asyncio.to_thread(self._enter, request)
        if not isinstance(passage, Passage):
            return self._instead(request, passage)
        with _recording_errors(passage):
            reply = await handler(request)
        await asyncio.to_thread(_record, passage, reply)
        return reply

    def _guards_itself(self, request: ToolCallRequest) -> bool:
        functions = [each for name in ("func", "coroutine") if (each := getattr(request.tool, name, None))]
        return bool(functions) and all(guards_itself(each, self._caller) for each in functions)

    def _enter(self, request: ToolCallRequest) -> Passage | Held | Denied | Repeated:
        try:
            return enter(
                self._caller, request.tool_call["name"], lambda: _arguments(request), _call_id(request)
            )
        except (Held, Denied, Repeated) as outcome:
            return outcome

    def _instead(self, request: ToolCallRequest, outcome: Held | Denied | Repeated) -> Reply:
        call = request.tool_call
        if isinstance(outcome, Repeated):
            reply: Reply = outcome.result
            return reply
        while isinstance(outcome, Held) and self._pause:
            interrupt(notice(outcome))  # returns each resume value so far, and then raises
        return ToolMessage(str(outcome), name=call["name"], tool_call_id=call["id"], status="error")


@contextmanager
def _recording_errors(passage: Passage) -> Iterator[None]:
    try:
        yield
    except GraphBubbleUp:
        passage.paused()
        raise
    except Exception as error:
        passage.failed(error)
        raise


def _record(passage: Passage, reply: Reply) -> None:
    if isinstance(reply, ToolMessage) and reply.status == "error":
        passage.failed(ToolError(reply.text))
    else:
        passage.returned(reply, reply.text if isinstance(reply, ToolMessage) else "")


def _arguments(request: ToolCallRequest) -> Mapping[str, Any]:
    args, schema = request.tool_call["args"], request.tool and request.tool.tool_call_schema
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        schema = schema.model_json_schema()
    return as_the_tool_takes(args, schema) if isinstance(schema, Mapping) else args


def _call_id(request: ToolCallRequest) -> str:
    """With the id of the model's message, since some models number their calls from 0 each time."""
    state = request.state
    messages = state.get("messages", ()) if isinstance(state, Mapping) else getattr(state, "messages", state)
    asking = (
        each
        for each in reversed(messages if isinstance(messages, list) else [])
        if isinstance(each, AIMessage)
    )
    task = request.runtime.config.get("configurable", {}).get("checkpoint_ns")
    scope = next((each.id for each in asking), None) or task
    return f"{scope}/{request.tool_call['id']}" if scope else ""
