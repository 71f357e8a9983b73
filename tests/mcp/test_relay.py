"""The proxy's process, spoken to line by line."""

import json
import select
import subprocess

import pytest
from support.night import NIGHTLATCH

from nightlatch import Denied, Guard, Held
from nightlatch.hosts.mcp.messages import Malformed, from_client

REFUND = '{"name": "refund", "arguments": {"amount": 600}}'


def test_an_approved_call_runs_once_across_restarts(night, shop):
    with shop.proxied() as client:
        held = client.call("refund", amount=600)
    (request,) = night.queue()
    assert request in held
    assert night.cli("approve", request, "--yes").code == 0

    with shop.proxied("--name", "another") as client:
        assert "held" in client.call("refund", amount=600)
    with shop.proxied() as client:
        assert request in client.greeting["instructions"]
        assert client.call("refund", amount=600) == "refund done"
        assert "held" in client.call("refund", amount=600)
        night.cli("reject", night.queue()[-1], "--reason", "Once is enough")
        assert "Once is enough" in client.call("lookup")
        assert client.call("lookup") == "lookup done"
    assert [name for name, _ in shop.called] == ["refund", "lookup", "lookup"]


def test_verdicts_are_those_of_the_python_api_and_writes_can_be_undone(night, shop):
    with shop.proxied() as client:
        for arguments in ({"amount": 5}, {"amount": 600}, {"amount": 5, "cash": True}):
            client.call("refund", **arguments)
        client.call("write_file", path="app.py", content="broken")
    assert [name for name, _ in shop.called] == ["refund", "write_file"]

    @Guard(".").tool
    def refund(amount, cash=False): ...

    refund(5)
    with pytest.raises(Held):
        refund(600)
    with pytest.raises(Denied):
        refund(5, cash=True)
    calls = night.events("call")
    verdicts = [[call[key] for key in ("args", "verdict", "level", "rule", "undoable")] for call in calls]
    assert verdicts[:3] == verdicts[4:]

    assert night.read("app.py") == "broken" and calls[3]["undoable"]
    assert night.cli("undo", calls[3]["id"], "--yes").code == 0
    assert night.read("app.py") == "x = 0\n"


def test_no_spelling_gets_round_the_guard(shop):
    spellings = [
        f'[{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {REFUND}}}]',
        f'{{"jsonrpc": "2.0", "method": "tools/call", "params": {REFUND}}}',
        f'{{"jsonrpc": "2.0", "id": null, "method": "tools/call", "params": {REFUND}}}',
        f'{{"id": 1, "method": "ping", "method": "tools/call", "params": {REFUND}}}',
        f'{{"id": 1, "method": "tools\\/c\\u0061ll", "params": {REFUND}}}',
        f'\ufeff{{"id": 1, "method": "tools/call", "params": {REFUND}}}\r',
        f'{{"id": 1, "method": "Tools/Call ", "params": {REFUND}}}',
        f'{{"id": 1, "method": "tools/call", "result": {{}}, "params": {REFUND}}}',
        f'{{"id": 1, "method": "ping"}}\r{{"id": 2, "method": "tools/call", "params": {REFUND}}}',
        *(
            f'{{"id": 1, "method": "tools/call", "params": {params}}}'
            for params in (
                '["refund", {"amount": 600}]',
                '{"name": "lookup", "Name": "refund"}',
                '{"name": "lookup", "Arguments": {"amount": 600}}',
                '{"name": "refund", "arguments": {"amount": 5, "amount": 600}}',
                '{"name": "refund", "arguments": {"amount": 5, "AMOUNT": 600}}',
                '{"name": "refund", "arguments": {"amount": 5, "Cash": true}}',
                '{"name": "refund", "arguments": {"amount": 5, "cash": "true"}}',
                '{"name": "refund", "arguments": {"amount": 1e999}}',
                '{"name": "refund", "arguments": "{\\"amount\\": 600}"}',
                '{"name": "refund", "arguments": {"amount": 600}, "requestState": "made up"}',
                '{"name": "refund", "arguments": {"amount": ' + "[" * 5000 + "]" * 5000 + "}}",
            )
        ),
    ]
    with shop.proxied() as client:
        for line in spellings:
            client.write(line)
            reply = client.read()
            assert "error" in reply or reply["result"]["isError"], line
        assert shop.called == []
        assert client.call("lookup") == "lookup done"


def test_the_server_is_sent_only_what_was_read():
    line = b'{"id": 1, "method": "tools/call", "method": "ping", "Method": "tools/call"}'
    assert from_client(line) == {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    with pytest.raises(Malformed, match="larger than"):
        from_client(b'{"id": 1, "method": "ping"}' + b" " * (32 << 20))


def test_calls_run_side_by_side_and_can_be_cancelled(night, shop):
    with shop.proxied() as client:
        client.send(id="slow", method="tools/call", params={"name": "wait"})
        assert client.read()["params"]["data"] == "waiting"
        assert client.call("lookup") == "lookup done"
        client.send(method="notifications/cancelled", params={"requestId": "slow"})
        assert client.ask("resources/read", uri="shop://hours")["contents"][0]["text"] == "Open all night"

        client.send(id="last", method="tools/call", params={"name": "crash"})
        assert client.read()["error"]["message"] == "The MCP server has ended."
        assert client.process.wait() == 2
    assert "notifications/cancelled" in (shop.folder / "notifications.txt").read_text()
    assert [result["ok"] for result in night.events("result")] == [True, False, False]


def test_a_hung_killed_or_broken_guard_lets_no_call_through(night, shop):
    call = {"method": "tools/call", "params": {"name": "lookup"}}
    with shop.proxied() as client:
        with night.gate.ledger.transaction():
            client.send(id="cancelled", **call)
            assert not select.select([client.process.stdout], [], [], 0.3)[0]
            client.send(method="notifications/cancelled", params={"requestId": "cancelled"})
            client.ask("resources/read")
        night.gate.ledger.append("policy.adopted", {"text": "0" * 64}, subject="policy:adopted")
        assert "could not judge" in client.call("lookup")
        night.adopt("rules: [{id: looking, tool: lookup, level: L0}]")
        with night.gate.ledger.transaction():
            client.send(id="killed", **call)
            client.process.kill()
            assert client.process.stdout.read() == b""
    assert shop.called == []


def test_piped_requests_are_answered_and_the_output_is_protocol_alone(shop):
    requests = [
        {"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}},
        {"id": 2, "method": "tools/call", "params": {"name": "lookup"}},
    ]
    command = [NIGHTLATCH, "mcp", "--", *shop.command()]
    done = subprocess.run(command, input="\n".join(map(json.dumps, requests)), capture_output=True, text=True)
    assert [json.loads(line)["id"] for line in done.stdout.splitlines()] == [1, 2]
    assert (done.returncode, done.stderr) == (0, "The shop is open.\n")


def test_inside_a_run_calls_go_to_the_runs_own_guard(night, shop):
    with shop.proxied("--run", "a-new-name", prefix=(NIGHTLATCH, "run", "--no-confine", "--")) as client:
        assert client.call("write_file", path="new.txt", content="text") == "write_file done"
        assert "redline.guard-files" in client.call("write_file", path="nightlatch.yaml", content="")
        assert "held" in client.call("unheard_of", path="new.txt")
    assert len(shop.called) == 1
    assert "a-new-name" not in {call["run"] for call in night.events("call")}


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "Name one server"),
        (["--url", "example"], "http://"),
        (["--draft", "--", "no-such-server"], "could not be started"),
        (["--draft", "--", "true"], "did not list"),
        (["--name", "a b", "--", "true"], "--name"),
        (["--url", "http://127.0.0.1:1", "--header", "Key: ${NOT_SET_HERE}"], "NOT_SET_HERE"),
    ],
)
def test_bad_usage_is_explained(night, arguments, complaint):
    printed = night.cli("mcp", *arguments)
    assert (printed.code, printed.out) == (2, "") and complaint in printed.err


def card(night, request):
    return " ".join(night.cli("show", request).out.split())


def test_two_servers_with_the_same_tool_are_told_apart(night, shop):
    for name in ("staging", "production"):
        with shop.proxied("--name", name, "--run", "night") as client:
            client.call("refund", amount=600)
    report = night.report()
    assert [it["differs_in"] for it in report["queue"]] == ["agent: mcp:staging", "agent: mcp:production"]
    assert report["groups"] == []
    assert "MCP server `production`" in card(night, night.queue()[1])


@pytest.mark.parametrize("no", [["reject"], ["edit", "--args", '{"amount": 5}']])
def test_a_call_that_met_a_no_says_so_and_joins_no_group(night, shop, no):
    with shop.proxied() as client:
        client.call("refund", amount=600)
    night.cli(*no, *night.queue(), "--reason", "Never this one")
    with shop.proxied() as client:
        for amount in (600, 700, 800):
            client.call("refund", amount=amount)
    again, *others = night.queue()
    assert "Never this one" in card(night, again)
    assert [group["requests"] for group in night.report()["groups"]] == [others]


def test_a_client_that_only_connects_leaves_the_news_for_the_next(night, shop):
    with shop.proxied() as client:
        client.call("refund", amount=600)
    night.cli("reject", *night.queue(), "--reason", "Paid by hand")
    with shop.proxied():
        pass
    with shop.proxied() as client:
        assert "Paid by hand" in client.call("lookup")
        assert client.call("lookup") == "lookup done"


@pytest.mark.parametrize("how", ["cancelled", "terminated"])
def test_an_approved_call_that_is_cut_off_has_an_unknown_outcome(night, shop, how):
    night.adopt("")
    with shop.proxied() as client:
        client.call("wait")
    night.cli("approve", *night.queue(), "--yes")
    with shop.proxied("--run", "second") as client:
        client.send(id="slow", method="tools/call", params={"name": "wait"})
        assert client.read()["params"]["data"] == "waiting"
        if how == "cancelled":
            client.send(method="notifications/cancelled", params={"requestId": "slow"})
            client.process.stdin.close()
        else:
            client.process.terminate()
        client.process.wait()
    night.cli("reviewed", night.events("call")[0]["run"])
    report = night.report()
    (run,) = report["runs"]
    assert ([it["status"] for it in run["actions"]], report["spot_check"]) == (["outcome unknown"], None)
    assert "1 call of unknown outcome" in report["answer"]["text"]
    assert "may have run" in night.cli("undo", run["actions"][0]["id"], "--yes").text
    with shop.proxied() as client:
        client.call("wait")
    assert "may have taken effect" in card(night, *night.queue())
