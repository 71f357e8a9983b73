"""Wrapped tools that take what a framework hands them, beside the model's arguments."""

import threading
from dataclasses import dataclass, field
from typing import Annotated

import pytest
from support.frameworks import POLICY, LangGraph, OpenAIAgents, PydanticAI

from nightlatch import Denied, Guard, Held

SMALL = {"order": "small", "amount": 400}
LARGE = {"order": "large", "amount": 600}


def kind_of_context(name):
    from agents import RunContextWrapper
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import InjectedToolCallId
    from langgraph.prebuilt import ToolRuntime
    from pydantic_ai import RunContext

    return {
        "pydantic": (PydanticAI, RunContext),
        "openai": (OpenAIAgents, RunContextWrapper),
        "runtime": (LangGraph, ToolRuntime),
        "config": (LangGraph, RunnableConfig),
        "call id": (LangGraph, Annotated[str, InjectedToolCallId]),
    }[name]


@pytest.fixture(params=["pydantic", "openai", "runtime", "config", "call id"])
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

    def charge_again(result, order, amount, cash):
        shop.paid.remove(order)

    wrapped = shop.guard.tool(refund, undo=charge_again)
    shop.decorator = lambda _: wrapped
    return shop


def test_the_context_is_no_part_of_the_call_or_its_undo(shop, night):
    shop.start(SMALL)
    (call,) = night.events("call")
    assert shop.paid == ["small"] and call["args"] == {**SMALL, "cash": False}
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
    lock: object = field(default_factory=threading.Lock)


def context_for(tenant):
    from agents import RunContextWrapper

    return RunContextWrapper(Deps(tenant))


@pytest.fixture
def refund(night):
    night.adopt(POLICY)
    return Guard(".", run="nightly").tool(name="refund")(lambda ctx, amount, cash=False: ctx.context.tenant)


def test_an_approval_is_for_the_tenant_in_the_context(night, refund):
    with pytest.raises(Held) as held:
        refund(context_for("staging"), 600)
    assert "tenant: staging" in night.cli("show", held.value.request_id).out
    night.cli("approve", held.value.request_id, "--yes")
    with pytest.raises(Held):
        refund(context_for("production"), 600)
    assert refund(context_for("staging"), 600) == "staging"


def test_another_context_does_not_lift_a_rejection(night, refund):
    with pytest.raises(Held) as held:
        refund(context_for("one"), 600)
    night.cli("reject", held.value.request_id, "--reason", "No")
    with pytest.raises(Denied):
        refund(context_for("another"), 600)


def test_an_undo_that_wants_the_context_counts_as_none(night, caplog):
    night.adopt(POLICY)
    undoable = Guard(".").tool(name="refund", undo=lambda result, _ctx, amount=0, cash=False: None)
    undoable(lambda ctx, amount, cash=False: None)(context_for("one"), 5)
    assert "undo" not in night.events("call")[0] and "Leave it out of the undo" in caplog.text
