"""Pydantic AI, LangGraph and the OpenAI Agents SDK, through the examples in their page."""

import asyncio
import importlib
import subprocess
import sys
import threading
from contextlib import suppress

import pytest
from support.frameworks import POLICY, LangGraph, OpenAIAgents, PydanticAI
from support.night import NIGHTLATCH

from nightlatch import Denied, Guard, Held
from nightlatch.guard.gate import Gate
from nightlatch.ledger.ledger import Ledger

SMALL = {"order": "small", "amount": 400}
LARGE = {"order": "large", "amount": 600}
CASH = {"order": "cash", "amount": 5, "cash": True}


def opened(kind, night):
    night.adopt(POLICY)
    return kind(night.top)


@pytest.fixture(params=[PydanticAI, LangGraph, OpenAIAgents])
def shop(request, night):
    return opened(request.param, night)


def verdicts(night):
    return [(event["verdict"], event["level"], event["rule"]) for event in night.events("call")]


def test_each_call_gets_the_verdict_of_the_python_api(shop, night):
    assert shop.start(SMALL) is None
    assert (shop.paid, shop.heard) == (["small"], ["refunded small"])
    assert shop.start(CASH) is None
    assert "no-cash" in shop.heard[0]
    assert shop.start(LARGE)
    assert shop.paid == ["small"]

    refund = Guard(".", run="plain").tool(shop.refund_tool())
    refund(**SMALL)
    with pytest.raises(Denied):
        refund(**CASH)
    with pytest.raises(Held):
        refund(**LARGE)
    assert verdicts(night)[:3] == verdicts(night)[3:]


def test_a_hold_survives_a_restart_and_runs_and_spends_once(shop, night):
    state = shop.start(SMALL, LARGE)
    (request,) = night.queue()
    state = shop.resume(state)
    assert state and shop.paid == ["small"] and night.queue() == [request]

    assert night.cli("approve", request, "--yes").code == 0
    assert shop.resume(state) is None
    assert sorted(shop.heard) == ["refunded large", "refunded small"]
    assert shop.resume(state) is None
    assert shop.paid == ["small", "large"]
    spent = [float(amount) for event in night.events("call") for _, amount in event.get("spent", ())]
    assert spent == [400, 600]


def test_a_tool_that_guards_itself_is_judged_once_and_keeps_its_undo(shop, night):
    guard = Guard(".", run="nightly")
    shop.decorator = guard.tool(undo=lambda result, order, *rest, **options: shop.paid.remove(order))
    shop.start(CASH)
    assert "no-cash" in shop.heard[0]
    state = shop.start(SMALL, LARGE)
    assert sorted(verdict for verdict, _, _ in verdicts(night)) == ["allow", "deny", "hold"]
    (request,) = night.queue()
    assert state or request in shop.heard[1]
    assert night.cli("approve", request, "--yes").code == 0
    for _ in range(2):
        assert (shop.resume(state) if state else shop.start(SMALL, LARGE)) is None
    assert shop.paid == ["small", "large"]
    (approved,) = (call for call in night.events("call") if call["verdict"] == "allow" and "request" in call)
    guard.undo(approved["id"])
    assert shop.paid == ["small"]


def test_the_frameworks_own_approval_runs_nothing(shop, night):
    shop.approve_in_the_framework(shop.start(LARGE))
    assert shop.paid == [] and len(night.queue()) == 1


def test_the_model_hears_why_a_person_said_no(shop, night):
    state = shop.start(LARGE)
    night.cli("reject", *night.queue(), "--reason", "Refunded by phone")
    assert shop.resume(state) is None
    assert shop.paid == [] and "Refunded by phone" in shop.heard[0]


def test_without_pausing_the_agent_carries_on_and_asks_again_later(shop, night):
    shop.edit = shop.without_pause
    assert shop.start(LARGE) is None
    (request,) = night.queue()
    assert request in shop.heard[0] and shop.paid == []
    night.cli("approve", request, "--yes")
    shop.start(LARGE)
    shop.start(LARGE)
    assert shop.paid == ["large"]


def test_another_conversation_may_reuse_a_call_id(shop):
    shop.start(SMALL)
    shop.start({**SMALL, "order": "next"})
    assert shop.paid == ["small", "next"]


def test_a_value_that_the_tool_would_convert_does_not_slip_past_a_rule(shop):
    shop.start({**CASH, "cash": "true"})
    assert shop.paid == [] and shop.heard


def test_a_broken_guard_blocks_the_tool(shop, monkeypatch):
    def full(*args, **fields):
        raise OSError("No space left on device")

    monkeypatch.setattr(Ledger, "append", full)
    shop.start(SMALL)
    assert shop.paid == [] and "could not judge" in shop.heard[0]


def test_the_tool_waits_while_the_guard_hangs(shop, night, monkeypatch):
    asked, released, ask = threading.Event(), threading.Event(), Gate.ask

    def hang(*args):
        asked.set()
        released.wait()
        return ask(*args)

    monkeypatch.setattr(Gate, "ask", hang)
    agent = threading.Thread(target=shop.start, args=(SMALL,))
    agent.start()
    assert asked.wait(30)
    agent.join(0.2)
    paid_meanwhile = list(shop.paid)
    released.set()
    agent.join()
    assert (paid_meanwhile, shop.paid) == ([], ["small"])


def test_inside_a_run_a_killed_guard_blocks_the_tool(night, monkeypatch):
    shops = [opened(kind, night) for kind in (PydanticAI, LangGraph, OpenAIAgents)]
    command = [NIGHTLATCH, "run", "--no-confine", "--", "sh", "-c", 'echo "$NIGHTLATCH_SOCKET"; read line']
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        monkeypatch.setenv("NIGHTLATCH_SOCKET", run.stdout.readline().strip())
        for shop in shops:
            shop.start({"order": shop.heading, "amount": 5})
            assert shop.paid == [shop.heading]
        agents = [shop.step(lambda names: asyncio.sleep(0, names)) for shop in shops[::2]]
        graph = own_graph([shops[1].refund_tool()])
        run.kill()
    for shop, names in zip(shops[::2], agents, strict=True):
        shop.calls = [SMALL]
        asyncio.run(names["start"]("go"))
        assert "could not judge" in shop.heard[0]
    assert "could not judge" in graph(asking_for("refund", SMALL))["messages"][-1].text
    assert [len(shop.paid) for shop in shops] == [1, 1, 1]


def own_graph(tools):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    from nightlatch.frameworks.langgraph import GuardMiddleware

    node = ToolNode(tools, wrap_tool_call=GuardMiddleware(Guard(".", run="own")).wrap_tool_call)
    graph = (
        StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools").compile(InMemorySaver())
    )
    return lambda inputs: graph.invoke(inputs, {"configurable": {"thread_id": "1"}})


def asking_for(tool, *calls):
    from langchain_core.messages import AIMessage

    calls = [{"name": tool, "args": args, "id": str(number)} for number, args in enumerate(calls)]
    return {"messages": [AIMessage("", tool_calls=calls)]}


def test_a_tool_node_that_starts_again_does_not_repeat_the_calls_that_ran(night):
    shop = opened(LangGraph, night)
    invoke = own_graph([shop.refund_tool()])
    (interrupt,) = invoke(asking_for("refund", SMALL, LARGE))["__interrupt__"]
    assert night.cli("approve", interrupt.value["request_id"], "--yes").code == 0
    assert [message.text for message in invoke(None)["messages"][1:]] == ["refunded small", "refunded large"]
    assert shop.paid == ["small", "large"]
    assert [verdict for verdict, _, _ in verdicts(night)].count("allow") == 2


def test_a_tool_may_interrupt_the_graph_itself(night):
    from langgraph.types import Command, interrupt

    def colour() -> str:
        """Asks the user."""
        return interrupt("Which colour?")

    night.adopt("rules: [{id: asking, tool: colour, level: L0}]")
    invoke = own_graph([colour])
    invoke(asking_for("colour", {}))
    assert invoke(Command(resume="green"))["messages"][-1].text == "green"


def test_an_openai_tools_own_need_of_approval_stands(night):
    shop = opened(OpenAIAgents, night)
    shop.edit = ("function_tool(refund)", "function_tool(refund, needs_approval=True)")
    state = shop.start(SMALL)
    assert state and shop.paid == []
    shop.approve_in_the_framework(state)
    assert shop.paid == ["small"]


def test_openai_tools_that_cannot_be_guarded_are_rejected(night):
    from agents import Agent, WebSearchTool

    from nightlatch.frameworks.openai_agents import guard_tools

    for tool in (WebSearchTool(), Agent(name="Helper").as_tool("helper", "Helps.")):
        with pytest.raises(TypeError, match=tool.name):
            guard_tools(Guard("."), [tool])


@pytest.mark.parametrize(
    ("module", "package", "extra"),
    [
        ("pydantic_ai", "pydantic_ai", "pydantic-ai"),
        ("langgraph", "langchain.agents.middleware", "langgraph"),
        ("openai_agents", "agents", "openai-agents"),
        ("claude_agent_sdk", "claude_agent_sdk", "claude-agent-sdk"),
    ],
)
def test_a_missing_extra_is_named(monkeypatch, module, package, extra):
    monkeypatch.setitem(sys.modules, package, None)
    for home in ("nightlatch.frameworks", "nightlatch.hosts.frameworks"):
        monkeypatch.delitem(sys.modules, f"{home}.{module}", raising=False)
    with pytest.raises(ImportError, match=rf"pip install '\.\[{extra}\]'"):
        importlib.import_module(f"nightlatch.frameworks.{module}")


@pytest.mark.parametrize("wrapped", [False, True])
def test_an_async_tool_node_finishes_the_calls_beside_a_held_one(night, wrapped):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    from nightlatch.frameworks.langgraph import GuardMiddleware

    night.adopt(POLICY)
    guard, paid = Guard(".", run="own"), []

    async def refund(order: str, amount: float, cash: bool = False) -> str:
        """Refunds an order."""
        await asyncio.sleep(0.5)
        paid.append(order)
        return f"refunded {order}"

    tools = [guard.tool(refund) if wrapped else refund]
    node = ToolNode(tools, awrap_tool_call=GuardMiddleware(guard).awrap_tool_call)
    graph = (
        StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools").compile(InMemorySaver())
    )
    thread = {"configurable": {"thread_id": "1"}}
    asyncio.run(graph.ainvoke(asking_for("refund", SMALL, LARGE), thread))
    assert paid == ["small"]
    assert night.cli("approve", *night.queue(), "--yes").code == 0
    messages = asyncio.run(graph.ainvoke(None, thread))["messages"]
    assert [message.text for message in messages[1:]] == ["refunded small", "refunded large"]
    assert paid == ["small", "large"]


def test_a_call_that_resumes_days_after_its_rejection_hears_of_it(shop, night, later):
    shop.start(SMALL, {**SMALL, "order": "second"})
    state = shop.start({**SMALL, "order": "fraud"})
    night.cli("reject", *night.queue(), "--reason", "A stolen card")
    later(72)
    for _ in range(2):
        assert shop.resume(state) is None
        assert "fraud" not in shop.paid and "A stolen card" in shop.heard[0]
    shop.start(CASH, {**SMALL, "order": "fraud"})
    assert "fraud" in shop.paid


@pytest.mark.parametrize("outer_is_wrapped", [False, True])
def test_a_hold_inside_a_tool_is_told_to_the_model(shop, night, outer_is_wrapped):
    guard = Guard(".", run="nightly")
    night.adopt(
        POLICY.replace("rules:", "rules:\n  - {id: pay, tool: pay, when: args.amount < 50, level: L2}")
    )
    pay = guard.tool(name="pay")(lambda amount: shop.paid.append(amount))

    def refund(order: str, amount: float, cash: bool = False) -> str:
        """Refunds an order."""
        return pay(amount) or "paid"

    shop.decorator = lambda _: guard.tool(refund) if outer_is_wrapped else refund
    assert shop.start({"order": "a", "amount": 60}) is None
    (request,) = night.queue()
    assert request in shop.heard[0] and "inside refund" in shop.heard[0] and shop.paid == []


@pytest.mark.parametrize("stricter", ["agent", "run"])
def test_a_tools_own_guard_does_not_shield_it_from_the_adapters(shop, night, stricter):
    outward = POLICY.replace("level: L2", "level: L2, outward: true")
    night.adopt(outward + "agents: {python: {tools: ['*']}, support: {tools: ['*']}}")
    shop.decorator = Guard(".", run="tools", agent="support").tool
    shop.start(SMALL)
    assert shop.paid == ["small"]
    if stricter == "agent":
        night.adopt(outward + "agents: {python: {advise_only: true}, support: {tools: ['*']}}")
    else:
        Guard(".", run="nightly").tool(name="refund", sensitive=True)(lambda amount, cash: None)(1, False)
    shop.start({**SMALL, "order": "next"})
    assert shop.paid == ["small"] and "the guard that wrapped the tool" in shop.heard[0]


def test_a_tool_that_raises_is_recorded_as_failed(shop, night):
    def refund(order: str, amount: float, cash: bool = False) -> str:
        """Refunds an order."""
        if order == "small":
            raise ConnectionError("The gateway is down")
        return "done"

    shop.decorator = lambda _: refund
    with suppress(ConnectionError):
        shop.start(SMALL)
    shop.start({**SMALL, "order": "next"})
    assert [result["ok"] for result in night.events("result")] == [False, True]


def test_a_call_that_an_openai_guardrail_blocks_is_recorded_as_failed(night):
    from agents import ToolGuardrailFunctionOutput, function_tool, tool_input_guardrail

    @tool_input_guardrail
    def only_small(data):
        if "small" in data.context.tool_arguments:
            return ToolGuardrailFunctionOutput.allow()
        return ToolGuardrailFunctionOutput.reject_content("Not that one")

    shop = opened(OpenAIAgents, night)
    shop.edit = ("[function_tool(refund)]", "[refund]")
    shop.decorator = function_tool(tool_input_guardrails=[only_small])
    shop.start({**SMALL, "order": "other"})
    assert shop.heard == ["Not that one"]
    shop.start(SMALL)
    assert shop.paid == ["small"]
    assert [result["ok"] for result in night.events("result")] == [False, True]


def test_a_hold_in_a_node_that_a_tool_runs_does_not_wait_for_that_tool(night):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    from nightlatch.frameworks.langgraph import GuardMiddleware

    shop = opened(LangGraph, night)
    night.adopt(POLICY.replace("rules:", "rules:\n  - {id: delegating, tool: delegate, level: L0}"))
    wrap = GuardMiddleware(Guard(".", run="own")).awrap_tool_call
    inner = ToolNode([shop.refund_tool()], awrap_tool_call=wrap)

    async def delegate(order: str) -> str:
        """Has another node make the refund."""
        return str(await inner.ainvoke(asking_for("refund", {**LARGE, "order": order})))

    outer = StateGraph(MessagesState).add_node("tools", ToolNode([delegate], awrap_tool_call=wrap))
    graph, calls = outer.add_edge(START, "tools").compile(InMemorySaver()), ({"order": "a"}, {"order": "b"})
    running = graph.ainvoke(asking_for("delegate", *calls), {"configurable": {"thread_id": "1"}})
    assert "__interrupt__" in asyncio.run(asyncio.wait_for(running, 60))
    assert len(night.queue()) == 2


def test_a_call_that_ran_under_its_own_guard_keeps_its_result_once_the_adapter_is_stricter(night):
    shop = opened(PydanticAI, night)
    shop.decorator = Guard(".", run="tools").tool
    state = shop.start(LARGE)
    night.cli("approve", *night.queue(), "--yes")
    shop.resume(state)
    Guard(".", run="nightly").report_usage(tokens=1)
    assert night.cli("stop", "nightly").code == 0
    shop.resume(state)
    assert (shop.paid, shop.heard) == (["large"], ["refunded large"])
