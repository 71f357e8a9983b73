"""Each host's hook events, sent straight to a responder. Nothing that they name is ever run."""

import json
import os
import uuid

from nightlatch.hosts import load_host
from nightlatch.hosts.listener import Request
from nightlatch.hosts.responder import Responder


class Hooks:
    def __init__(self, night, host="claude-code", **options):
        self.night, self.host = night, load_host(host)
        self.responder = Responder(lambda request, event: night.gate, **options)

    def event(self, name, **fields):
        folder = str(self.night.workspace)
        session = dict.fromkeys(("session_id", "conversation_id"), self.host.name)
        return {"hook_event_name": name, **session, "cwd": folder, "workspace_roots": [folder], **fields}

    def tool(self, name, args, **fields):
        call = {"tool_name": name, "tool_input": args, "tool_use_id": uuid.uuid4().hex}
        return self.event(self.host.guard_event, **call) | fields

    def send(self, event, hook="", **env):
        return self.responder(Request(self.host.name, hook, os.environ | env, json.dumps(event).encode()))

    def verdict(self, event):
        """As the ledger has it, once the hook's output has been found to agree."""
        refusal = self.host.refusal_in(self.send(event))
        body = self.night.gate.ledger.event(run=self.host.name, kind="call").body
        assert (refusal is None) == (body["verdict"] == "allow"), refusal
        return body["verdict"], body["rule"]
