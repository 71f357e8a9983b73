"""The official client, with a published server, the official server, and servers of one era only."""

import asyncio
import json
import os
import re
import socket
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.claude import run_claude
from support.proxy import real_client

MODERN = "2026-07-28"
PAGE = Path(__file__).parents[2] / "docs/mcp.md"


def test_claude_code_with_the_settings_of_the_page(night):
    night.adopt("rules: [{id: staging, tool: git_add, level: L1}]")
    night.write({"app.py": "x = 1\n"})
    settings = json.loads(re.findall(r"```json\n(.*?)```", PAGE.read_text(), re.DOTALL)[0])
    server = settings["mcpServers"]["git"]
    server["args"] = [word.replace("/path/to/project", str(night.workspace)) for word in server["args"]]
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    server["env"] = {"PATH": path, "NIGHTLATCH_HOME": os.environ["NIGHTLATCH_HOME"]}
    repository = {"repo_path": str(night.workspace)}
    calls = [
        ["mcp__git__git_add", {**repository, "files": ["app.py"]}],
        ["mcp__git__git_commit", {**repository, "message": "Fix"}],
    ]
    session = run_claude(
        night.workspace, {"go": calls}, "--mcp-config", json.dumps(settings), allow=["mcp__git"]
    )
    assert night.git("status", "--short", "app.py") == "M  app.py\n"
    assert night.queue()[0] in session.heard


def test_the_published_git_server_through_allow_hold_approve_and_deny(night):
    night.adopt(
        "rules: [{id: staging, tool: git_add, level: L1}, {id: keep, tool: git_reset, level: forbidden}]"
    )
    night.write({"app.py": "x = 1\n"})
    repository = {"repo_path": str(night.workspace)}

    async def agent():
        async with real_client("--", sys.executable, "-m", "mcp_server_git") as client:
            assert "git_commit" in {tool.name for tool in (await client.list_tools()).tools}
            assert not (await client.call_tool("git_add", {**repository, "files": ["app.py"]})).is_error
            assert (await client.call_tool("git_reset", repository)).is_error
            assert night.git("diff", "--cached", "--name-only") == "app.py\n"

            commit = ("git_commit", {**repository, "message": "Fix"})
            assert (await client.call_tool(*commit)).is_error
            assert night.git("log", "--format=%s") == "Start\n"
            night.write({"other.py": ""})
            assert night.cli("approve", *night.queue(), "--yes").code == 0
            retries = await asyncio.gather(*(client.call_tool(*commit) for _ in range(3)))
            assert sorted(result.is_error for result in retries) == [False, True, True]

    asyncio.run(agent())
    assert night.git("log", "--format=%s") == "Fix\nStart\n"


@pytest.mark.parametrize(
    ("mode", "era"), [("auto", "handshake"), ("auto", "modern"), (MODERN, "handshake"), ("legacy", "modern")]
)
def test_clients_and_servers_of_either_era_meet(shop, mode, era):
    async def agent():
        async with real_client("--", *shop.command(era), mode=mode) as client:
            assert (await client.list_tools()).tools[0].name == "lookup"
            assert (await client.read_resource("shop://hours")).contents[0].text == "Open all night"
            return [(await client.call_tool("refund", {"amount": amount})).is_error for amount in (5, 600)]

    assert asyncio.run(agent()) == [False, True]
    assert shop.called == [["refund", {"amount": 5}]]


@contextmanager
def http_shop(paid):
    """Yields the address of a server that asks its client before it refunds, in the way of either era."""
    import uvicorn
    from mcp import types
    from mcp.server.mcpserver import Context, MCPServer
    from pydantic import BaseModel

    server = MCPServer("shop", log_level="ERROR")

    class Reason(BaseModel):
        why: str

    @server.prompt()
    def apology() -> str:
        return "Say sorry."

    @server.tool()
    async def refund(amount: float, ctx: Context, cash: bool = False) -> str | types.InputRequiredResult:
        if ctx.protocol_version != MODERN:
            why = (await ctx.elicit("Why?", Reason)).data.why
        elif ctx.input_responses:
            why = ctx.input_responses["reason"].content["why"]
        else:
            form = types.ElicitRequestFormParams(message="Why?", requested_schema=Reason.model_json_schema())
            return types.InputRequiredResult(input_requests={"reason": types.ElicitRequest(params=form)})
        await ctx.report_progress(1, 2)
        paid.append((amount, why, ctx.headers["authorization"]))
        return "refunded"

    web = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=web.run, args=([listener],), daemon=True)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        web.should_exit = True
        thread.join()


@pytest.mark.parametrize("mode", ["legacy", MODERN])
def test_an_http_server_that_asks_its_client_for_input_uses_one_approval(night, shop, monkeypatch, mode):
    from mcp.types import ElicitResult

    monkeypatch.setenv("SHOP_TOKEN", "open-sesame")
    paid, progress = [], []

    async def reason(context, params):
        return ElicitResult(action="accept", content={"why": "late"})

    async def note(done, total, message):
        progress.append((done, total))

    async def agent(url):
        arguments = ("--url", url, "--header", "Authorization: Bearer ${SHOP_TOKEN}")
        async with real_client(*arguments, mode=mode, elicitation_callback=reason) as client:
            assert (client.protocol_version == MODERN) == (mode == MODERN)
            assert (await client.get_prompt("apology")).messages[0].content.text == "Say sorry."
            assert (await client.call_tool("refund", {"amount": 600})).is_error
            night.cli("approve", *night.queue(), "--yes")
            result = await client.call_tool("refund", {"amount": 600}, progress_callback=note)
            assert [block.text for block in result.content] == ["refunded"]
            assert (await client.call_tool("refund", {"amount": 600})).is_error

    with http_shop(paid) as url:
        asyncio.run(agent(url))
        assert night.cli("mcp", "--adopt", "--url", url).out == "Every tool is as it was adopted.\n"
    assert paid == [(600, "late", "Bearer open-sesame")] and progress == [(1, 2)]
