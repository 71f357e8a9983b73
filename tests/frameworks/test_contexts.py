"""Wrapped tools that take what a framework hands them, beside the model's arguments."""

from dataclasses import dataclass

import pytest
from support.frameworks import POLICY, LangGraph, OpenAIAgents, PydanticAI
from support.holds import held

from nightlatch import Guard

SMALL = {"order": "small", "amount": 400}
LARGE = {"order": "large", "amount": 600}


def kind_of_context(name):
    from agents import RunContextWrapper
    from langgraph.prebuilt import ToolRuntime
    from pydantic_ai import RunContext

    return {
        "pydantic": (PydanticAI, RunContext),
        "openai": (OpenAIAgents, RunContextWrapper),
        "runtime": (LangGraph, ToolRuntime),
    }[name]


@pytest.fixture(params=["pydantic", "openai", "runtime"])
def shop(request, night):
    kind, context = kind_of_context(request.param)
    night.adopt(POLICY)
    shop = kind(night.top)
    shop.guard = Guard(".", run="nightly")

    def refund(runtime: context, order: str, amount: float, cash: bool = False) -> str:
        """Refunds an order."""
        assert runtime is not None
        shop.paid.append(order)
        return f"refunded {order}"

    def charge_again(result, runtime, order, amount, cash):
        shop.paid.remove(order)

    wrapped = shop.guard.tool(refund, undo=charge_again)
    shop.decorator = lambda _: wrapped
    return shop


def test_the_conversation_is_no_part_of_the_call_or_its_undo(shop, night):
    shop.start(SMALL)
    (call,) = night.events("call")
    assert shop.paid == ["small"] and call["args"]["runtime"] in ({"context": None}, {"deps": None})
    shop.guard.undo(call["id"])
    assert shop.paid == []


def test_an_approval_is_used_in_another_conversation(shop, night):
    shop.start(LARGE)
    assert night.cli("approve", *night.queue(), "--yes").code == 0
    shop.start(LARGE)
    assert shop.paid == ["large"]


def test_a_rejection_stands_in_another_conversation(shop, night):
    shop.start(LARGE)
    night.cli("reject", *night.queue(), "--reason", "Refunded by phone")
    shop.start(LARGE)
    assert "Refunded by phone" in shop.heard[0]


@dataclass
class Deps:
    tenant: str
    user: int = 1


def context_for(*deps):
    from agents import RunContextWrapper

    return RunContextWrapper(Deps(*deps))


def test_rules_approvals_and_the_undo_see_the_programs_own_part(night):
    night.adopt("rules: [{id: trial, tool: close, when: args.ctx.context.tenant == 'trial', level: L2}]")
    guard, reopened = Guard("."), []
    undoable = guard.tool(name="close", undo=lambda result, ctx: reopened.append(ctx.context))
    close = undoable(lambda ctx: ctx.context.user)
    close(context_for("trial"))
    guard.undo(guard.run)
    assert reopened == [Deps("trial")]
    night.cli("approve", held(close, context_for("paying", 1)), "--yes")
    held(close, context_for("paying", 2))
    assert close(context_for("paying", 1)) == 1


def test_an_approval_is_for_the_user_in_a_graphs_config(night):
    from langgraph.prebuilt import ToolRuntime

    def runtime(user, thread):
        config = {"configurable": {"session_user": user, "thread_id": thread, "run_id": thread}}
        return ToolRuntime(
            state={}, context=None, config=config, stream_writer=print, tool_call_id=thread, store=None
        )

    night.adopt("")
    close = Guard(".").tool(name="close")(lambda runtime: runtime.config["configurable"]["session_user"])
    night.cli("approve", held(close, runtime("one", "a")), "--yes")
    held(close, runtime("another", "b"))
    assert close(runtime("one", "c")) == "one"
