"""The installed proxy in front of the shop server, with a client that writes its own JSON-RPC."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from support.night import NIGHTLATCH

POLICY = """
rules:
  - {id: looking, tool: [lookup, read_file, wait, crash], level: L0}
  - {id: files, tool: [write_file, move_file, delete_file, upload], level: L1}
  - {id: refunds, tool: refund, when: args.amount > 0, level: L2}
  - {id: no-cash, tool: refund, when: args.cash == true, level: forbidden}
limits:
  - {id: refunds-per-hour, tool: refund, sum: args.amount, per_call: 500, total: 1000, window: 1h}
"""


def tool(name, annotations=None, **properties):
    schema = {"type": "object", "properties": properties}
    return {
        "name": name,
        "description": f"The {name} tool.",
        "inputSchema": schema,
        "annotations": annotations or {},
    }


TOOLS = [
    tool("lookup", {"readOnlyHint": True, "openWorldHint": False}),
    tool("refund", amount={"type": "number"}, cash={"type": "boolean", "default": False}),
    tool("write_file", {"openWorldHint": False}, path={"type": "string"}, content={"type": "string"}),
]


class ShopServer:
    def __init__(self, folder):
        self.folder = folder
        self.offer(TOOLS)

    def offer(self, tools):
        (self.folder / "tools.json").write_text(json.dumps(tools))

    def command(self, era="handshake"):
        return [sys.executable, "-IS", str(Path(__file__).with_name("shop_server.py")), str(self.folder), era]

    @property
    def called(self):
        """The tool and the arguments of each call that reached it."""
        calls = self.folder / "calls.jsonl"
        return [json.loads(line) for line in calls.read_text().splitlines()] if calls.exists() else []

    @contextmanager
    def proxied(self, *options, prefix=()):
        command = [*prefix, NIGHTLATCH, "mcp", *options, "--", *self.command()]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            try:
                yield Wire(process)
            finally:
                process.terminate()


class Wire:
    def __init__(self, process):
        self.process, self._sent = process, 0
        client = {"name": "test", "version": "1"}
        self.greeting = self.ask(
            "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client
        )
        self.send(method="notifications/initialized")

    def write(self, line):
        self.process.stdin.write(line.encode() + b"\n")
        self.process.stdin.flush()

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}))

    def read(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, method, **params):
        self._sent += 1
        self.send(id=self._sent, method=method, params=params)
        reply = self.read()
        assert reply["id"] == self._sent
        return reply["result"]

    def call(self, tool, /, **arguments):
        """What the model is told."""
        result = self.ask("tools/call", name=tool, arguments=arguments)
        text = "\n".join(block["text"] for block in result["content"])
        assert result.get("isError", False) != text.startswith(f"{tool} done")
        return text


def real_client(*arguments, **options):
    """The official client, on the installed proxy."""
    from mcp import Client, StdioServerParameters

    proxy = StdioServerParameters(command=NIGHTLATCH, args=["mcp", *arguments], env=dict(os.environ))
    return Client(proxy, **options)
