"""Real frameworks on a model that makes one turn of scripted calls. Each step has a new agent and guard."""

import asyncio
import json
from contextlib import asynccontextmanager

from support.examples import run_examples

POLICY = """
rules:
  - {id: refunds, tool: refund, when: args.amount > 0, level: L2}
  - {id: no-cash, tool: refund, when: args.cash == true, level: forbidden}
limits:
  - {id: refunds-per-hour, tool: refund, sum: args.amount, per_call: 500, total: 1000, window: 1h}
"""


class Shop:
    def __init__(self, folder):
        self.folder = folder
        self.paid = []
        self.heard = []
        """The tool results that the model was last sent."""
        self.edit = ("", "")
        self.decorator = lambda function: function

    def refund_tool(self):
        def refund(order: str, amount: float, cash: bool = False) -> str:
            """Refunds an order."""
            self.paid.append(order)
            return f"refunded {order}"

        return self.decorator(refund)

    def start(self, *calls):
        self.calls = calls
        return self.step(lambda names: names["start"]("go"))

    def resume(self, state):
        return self.step(lambda names: names["resume"](state))

    def step(self, act):
        async def run():
            async with self.assumed() as assumed:
                return await act(run_examples(self.heading, self.edit, refund=self.refund_tool(), **assumed))

        return asyncio.run(run())

    @asynccontextmanager
    async def assumed(self):
        yield {"model": self.model()}

    def numbered(self):
        """As some models do, with ids that begin again in every conversation."""
        return [(f"call_{number}", args) for number, args in enumerate(self.calls)]


class PydanticAI(Shop):
    heading = "Pydantic AI"
    without_pause = ("GuardCapability(guard)", "GuardCapability(guard, pause=False)")

    def model(self):
        from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
        from pydantic_ai.models.function import FunctionModel

        def respond(messages, info):
            if len(messages) == 1:
                return ModelResponse([ToolCallPart("refund", args, name) for name, args in self.numbered()])
            parts = (part for message in messages for part in message.parts)
            self.heard = [str(part.content) for part in parts if isinstance(part, ToolReturnPart)]
            return ModelResponse([TextPart("done")])

        return FunctionModel(respond)

    def approve_in_the_framework(self, state):
        return self.resume(state)


class LangGraph(Shop):
    heading = "LangChain and LangGraph"
    without_pause = ("GuardMiddleware(guard)", "GuardMiddleware(guard, pause=False)")

    def model(self):
        from langchain_core.language_models import BaseChatModel
        from langchain_core.messages import AIMessage
        from langchain_core.outputs import ChatGeneration, ChatResult

        def respond(messages):
            if len(messages) == 1:
                calls = [{"name": "refund", "args": args, "id": name} for name, args in self.numbered()]
                return AIMessage("", tool_calls=calls)
            self.heard = [message.text for message in messages if message.type == "tool"]
            return AIMessage("done")

        class Scripted(BaseChatModel):
            _llm_type = property(lambda self: "scripted")

            def bind_tools(self, tools, **options):
                return self

            def _generate(self, messages, *rest, **options):
                return ChatResult(generations=[ChatGeneration(message=respond(messages))])

        return Scripted()

    @asynccontextmanager
    async def assumed(self):
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

        async with AsyncSqliteSaver.from_conn_string(str(self.folder / "graph.db")) as checkpointer:
            yield {"model": self.model(), "checkpointer": checkpointer}

    def approve_in_the_framework(self, state):
        from langgraph.types import Command

        return self.step(lambda names: names["resume"](state, Command(resume="approve")))


class OpenAIAgents(Shop):
    heading = "OpenAI Agents SDK"
    without_pause = ("[function_tool(refund)]", "[function_tool(refund)], pause=False")

    def model(self):
        from agents import Model, ModelResponse, Usage, set_tracing_disabled
        from agents.testing import assistant_message, function_call

        set_tracing_disabled(True)

        def respond(items):
            if len(items) == 1:
                return [
                    function_call("refund", json.dumps(args), call_id=name) for name, args in self.numbered()
                ]
            self.heard = [item["output"] for item in items if item.get("type") == "function_call_output"]
            return [assistant_message("done")]

        class Scripted(Model):
            stream_response = None

            async def get_response(self, system_instructions, input, *rest, **options):
                return ModelResponse(respond(input), Usage(), None)

        return Scripted()

    def approve_in_the_framework(self, state):
        async def approve(names):
            loaded = await names["RunState"].from_string(names["agent"], state)
            for item in loaded.get_interruptions():
                loaded.approve(item, always_approve=True)
            return await names["start"](loaded)

        return self.step(approve)
