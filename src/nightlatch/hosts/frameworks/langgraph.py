"""LangChain and LangGraph. A resumed node starts again from its top, so receipts keep a call to one run."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from nightlatch.guard.api import Guard
from nightlatch.guard.calling import can_pause
from nightlatch.guard.receipts import Repeated
from nightlatch.hosts.frameworks.own_guards import guards_itself, left_to_its_guard
from nightlatch.hosts.frameworks.passage import Passage, ToolError, caller_of, enter, notice
from nightlatch.hosts.frameworks.schemas import as_the_tool_takes
from nightlatch.model.errors import Denied, Held

Reply = ToolMessage | Command[Any]

_enclosing: ContextVar[object] = ContextVar("nightlatch.enclosing", default=None)
"""The call whose tool runs a node of its own. That shares its step, and must not be waited for."""


class GuardMiddleware(AgentMiddleware[Any, Any]):
    """Guards every tool that the agent runs itself. With `pause`, a held call interrupts the graph."""

    def __init__(self, guard: Guard, *, pause: bool = True) -> None:
        super().__init__()
        self._caller, self._pause = caller_of(guard), pause
        self._under_way: dict[asyncio.Future[None], object] = {}
        """The end of each async call, with the step of the graph that it is part of."""

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Reply]) -> Reply:
        if request.tool is None:  # the node answers that there is no such tool
            return handler(request)
        try:
            if self._guards_itself(request):
                with left_to_its_guard(self._caller, _call_id(request)):
                    return handler(request)
            passage = self._enter(request)
            with _recording_errors(passage):
                reply = handler(request)
        except (Held, Denied, Repeated) as outcome:
            return self._instead(request, outcome)
        _record(passage, reply)
        return reply

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Reply]]
    ) -> Reply:
        if request.tool is None:
            return await handler(request)
        async with self._ending_together(request):
            try:
                if self._guards_itself(request):
                    with left_to_its_guard(self._caller, _call_id(request)):
                        return await handler(request)
                passage = await asyncio.to_thread(self._enter, request)
                with _recording_errors(passage):
                    reply = await handler(request)
            except (Held, Denied, Repeated) as outcome:
                return self._instead(request, outcome)
            await asyncio.to_thread(_record, passage, reply)
            return reply

    @asynccontextmanager
    async def _ending_together(self, request: ToolCallRequest) -> AsyncIterator[None]:
        """An async node ends at its first interrupt or error, which would cut off the calls beside it."""
        loop = asyncio.get_running_loop()
        ended, step = loop.create_future(), (loop, _task(request) or object(), _enclosing.get())
        self._under_way[ended], token = step, _enclosing.set(ended)
        try:
            try:
                yield
            finally:
                del self._under_way[ended]
                ended.set_result(None)
                _enclosing.reset(token)
        except Exception:
            while beside := [end for end, its_step in self._under_way.copy().items() if its_step == step]:
                await asyncio.wait(beside)
            raise

    def _guards_itself(self, request: ToolCallRequest) -> bool:
        functions = [each for name in ("func", "coroutine") if (each := getattr(request.tool, name, None))]
        return bool(functions) and all(guards_itself(each, self._caller) for each in functions)

    def _enter(self, request: ToolCallRequest) -> Passage:
        return enter(self._caller, request.tool_call["name"], lambda: _arguments(request), _call_id(request))

    def _instead(self, request: ToolCallRequest, outcome: Held | Denied | Repeated) -> Reply:
        call = request.tool_call
        if isinstance(outcome, Repeated):
            reply: Reply = outcome.result
            return reply
        while self._pause and can_pause(outcome):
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
    scope = next((each.id for each in asking), None) or _task(request)
    return f"{scope}/{request.tool_call['id']}" if scope else ""


def _task(request: ToolCallRequest) -> str | None:
    return request.runtime.config.get("configurable", {}).get("checkpoint_ns")
