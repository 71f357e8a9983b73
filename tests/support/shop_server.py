"""A small MCP server of one era only, which writes down every call that reaches it.

    python shop_server.py FOLDER handshake|modern

It lists FOLDER/tools.json, two tools a page, as the file is at that moment.
"""

import json
import sys
from pathlib import Path

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES = {"tools": {}, "resources": {}}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(folder, params):
    name, args = params["name"], params.get("arguments", {})
    with (folder / "calls.jsonl").open("a") as calls:
        print(json.dumps([name, args]), file=calls)
    if name == "crash":
        sys.exit(1)
    if name == "wait":
        send(method="notifications/message", params={"level": "info", "data": "waiting"})
        return None
    if name == "write_file":
        Path(args["path"]).write_text(args["content"])
    return {"content": [{"type": "text", "text": f"{name} done"}]}


def answer(folder, method, params):
    match method:
        case "initialize":
            info = {"name": "shop", "version": "1"}
            return {
                "protocolVersion": params["protocolVersion"],
                "capabilities": CAPABILITIES,
                "serverInfo": info,
            }
        case "server/discover":
            return {"supportedVersions": ["2026-07-28"], "capabilities": CAPABILITIES}
        case "tools/list":
            tools, start = json.loads((folder / "tools.json").read_text()), int(params.get("cursor", 0))
            more = {"nextCursor": str(start + 2)} if tools[start + 2 :] else {}
            return {"tools": tools[start : start + 2], **more}
        case "tools/call":
            return call(folder, params)
    return {"contents": [{"uri": params.get("uri"), "text": "Open all night"}]}


def main(folder, era):
    print("The shop is open.", flush=True)  # as careless servers do
    greeted = False
    for message in map(json.loads, sys.stdin):
        method, params = message.get("method"), message.get("params", {})
        is_stamped = VERSION_KEY in params.get("_meta", {})
        greeted |= method == "initialize"
        if "id" not in message:
            with (folder / "notifications.txt").open("a") as notifications:
                print(method, file=notifications)
        elif not (is_stamped if era == "modern" else greeted and method != "server/discover"):
            send(id=message["id"], error={"code": -32601, "message": "Not in this era"})
        elif (result := answer(folder, method, params)) is not None:
            modern = (
                {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if era == "modern" else {}
            )
            send(id=message["id"], result=result | modern)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
