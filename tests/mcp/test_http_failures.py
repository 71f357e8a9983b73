"""A server at a URL that fails before, during or after a call."""

import json
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.night import NIGHTLATCH
from support.proxy import Wire
from support.shop_server import answer

JSON, STREAM = "application/json", "text/event-stream"
DECLINED = json.dumps({"jsonrpc": "2.0", "id": "call", "error": {"code": -32000, "message": "No funds"}})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "id" not in message:
            return self.reply(202, JSON, "")
        result = answer(self.server.folder, message["method"], message.get("params", {}))
        usual = 200, JSON, json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result})
        response = self.server.failures.get(message["method"], usual)
        return response and self.reply(*response)

    def do_GET(self):
        self.reply(405, JSON, "")

    def do_DELETE(self):
        self.reply(405, JSON, "")

    def reply(self, status, kind, body):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Mcp-Session-Id", "one")
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture
def server(shop):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.failures = shop.folder, {}
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@contextmanager
def proxied(server):
    command = [NIGHTLATCH, "mcp", "--url", f"http://127.0.0.1:{server.server_port}/mcp"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Wire(process)
        finally:
            process.terminate()


def refund(client):
    client.send(id="call", method="tools/call", params={"name": "refund", "arguments": {"amount": 5}})
    return client.read()["error"]["message"]


def test_a_call_whose_reply_is_lost_has_an_unknown_outcome(night, server):
    lost = [
        None,
        (502, "text/html", "Bad"),
        (202, JSON, ""),
        (200, JSON, '{"jsonr'),
        (200, STREAM, ": hi\n\n"),
    ]
    declined = [(429, "text/plain", "Slow down"), (200, JSON, DECLINED)]
    told = []
    with proxied(server) as client:
        for server.failures["tools/call"] in (*lost, *declined):
            told.append(refund(client))
    assert ["may have taken effect" in text for text in told] == [True] * 5 + [False] * 2
    assert "HTTP 429" in told[-2] and told[-1] == "No funds"
    (run,) = night.report()["runs"]
    assert [action["status"] for action in run["actions"]] == ["outcome unknown"] * 5 + ["failed"] * 2


def test_a_list_that_fails_refuses_the_call_and_leaves_its_approval(night, shop, server):
    with proxied(server) as client:
        client.call("refund", amount=600)
        night.cli("approve", *night.queue(), "--yes")
        server.failures["tools/list"] = 503, "text/plain", "Later"
        assert "HTTP 503" in client.call("refund", amount=600)
        assert "did not run" in client.call("lookup")
        assert not night.queue() and not shop.called
        server.failures.clear()
        assert client.call("refund", amount=600).startswith("refund done")


def test_the_proxy_ends_with_its_session(night, shop, server):
    with proxied(server) as client:
        client.call("lookup")
        server.failures["tools/list"] = 404, "text/plain", "No such session"
        assert refund(client) == "The MCP server has ended."
        assert client.process.wait() == 2
    assert not night.queue() and shop.called == [["lookup", {}]]
