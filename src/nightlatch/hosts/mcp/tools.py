"""Takes a `tools/call` through the gate, and records how it ended."""

import json
import os
import re
import time
from dataclasses import dataclass

from nightlatch.approvals.previews import Declared
from nightlatch.guard import messages as told
from nightlatch.guard.admission import Answer
from nightlatch.guard.calling import Caller, failing_closed, log, require_allowed
from nightlatch.guard.channel import LocalChannel
from nightlatch.guard.paths import Reach, reach
from nightlatch.hosts.frameworks.passage import ToolError
from nightlatch.hosts.frameworks.schemas import as_the_tool_takes
from nightlatch.hosts.host import JsonObject
from nightlatch.hosts.mcp.definitions import Definitions, Pin, version_of
from nightlatch.hosts.mcp.messages import part
from nightlatch.hosts.mcp.screen import Screen, Use
from nightlatch.hosts.mcp.servers import Server
from nightlatch.model.calls import Call
from nightlatch.model.errors import NightlatchError

_INPUT_SECONDS = 900
"""How long an admitted call may wait for the input that its server asked the client for."""


@dataclass(frozen=True, slots=True)
class Admitted:
    call: Call
    answer: Answer


class Tools:
    """Whatever reaches the ledger blocks, so the relay calls it from threads."""

    def __init__(self, caller: Caller, screen: Screen, server: Server) -> None:
        self._caller, self._screen, self._server = caller, screen, server
        self._shown: dict[str, JsonObject] = {}
        self._unfinished: dict[str, tuple[Admitted, float]] = {}
        self._kept_news: list[str] = []
        self._overtaken: tuple[str, ...] = ()
        """Approvals that have been used, of which "make the same call again" would be bad advice."""

    def note_shown(self, listed: Definitions) -> None:
        """The agent acts on what it was shown, even if the server has since changed its story back."""
        self._shown.update(listed)

    def pin(self, listed: Definitions) -> None:
        try:
            self._screen.note(listed)
            for name in listed:
                self._pin_of(name)
        except Exception:  # `admit` tries again, and refuses the call
            log.exception("Nightlatch could not record the server's tools.")

    def _pin_of(self, name: str) -> Pin | None:
        """Forgets a showing that agrees with it, so that a later adoption is not held against the agent."""
        pin = self._screen.pin(name)
        if pin and self._shown.get(name) == pin.definition:
            self._shown.pop(name, None)
        return pin

    def admit(self, params: JsonObject, listed: Definitions | NightlatchError) -> Admitted:
        """Returns only if the call may run. `listed` is an error if the server gave no list."""
        name = params["name"]
        with failing_closed():
            if isinstance(listed, NightlatchError):
                if self._screen.pin(name):  # it may have changed, and a person could not see how
                    raise listed
                listed = {}
            self._screen.note(listed)
            pin, current = self._pin_of(name), listed.get(name)
            has_changed = pin is not None and (pin.definition != current or name in self._shown)
            changed = version_of(current) if has_changed else ""
            args = as_the_tool_takes(part(params, "arguments"), part(current or {}, "inputSchema"))
            call = self._caller.call(self._server.in_rules(name), args)
            reading, changing = (self._reach(call, only_reads=way) for way in (True, False))
            answer = self._screen.ask(call, Use(name, changed, not self._server.is_local, reading, changing))
        require_allowed(answer)
        if approval := re.fullmatch(r"Approved as request (\w+)\.", answer.verdict.reason):
            self._overtaken += (f"Request {approval[1]} ",)
        return Admitted(call, answer)

    def _reach(self, call: Call, *, only_reads: bool) -> Reach:
        folders = (os.getcwd(), str(self._caller.channel.workspace), *self._server.folders)
        return (
            reach(call.tool, call.args, folders, only_reads=only_reads) if self._server.is_local else Reach()
        )

    def finish(self, admitted: Admitted, reply: JsonObject) -> None:
        result = part(reply, "result")
        text = _text_of(result) if "result" in reply else str(part(reply, "error").get("message"))
        error = ToolError(text) if "result" not in reply or result.get("isError") else None
        self._caller.finish(admitted.call, Declared(), admitted.answer, text, error)

    def awaits_input(self, params: JsonObject, admitted: Admitted, reply: JsonObject) -> bool:
        """The modern era asks the client for input by ending the request. The next one is the same call."""
        result = part(reply, "result")
        if result.get("resultType") != "input_required":
            return False
        deadline = time.monotonic() + _INPUT_SECONDS
        self._unfinished[_leg(params, result.get("requestState"))] = admitted, deadline
        return True

    def resume(self, params: JsonObject) -> Admitted | None:
        if not (params.get("inputResponses") or params.get("requestState") is not None):
            return None
        admitted, deadline = self._unfinished.pop(_leg(params, params.get("requestState")), (None, 0.0))
        return admitted if time.monotonic() < deadline else None

    def news(self, *, keep: bool = False) -> str:
        """With `keep`, it is told once more, since not every client shows a server's instructions."""
        items, self._kept_news = self._kept_news, []
        channel, agent = self._caller.channel, self._caller.agent
        try:
            if keep and isinstance(channel, LocalChannel) and not channel.gate.remote:
                # A client that only connects, as a health check does, must not use it up.
                return told.news(channel.gate.news(channel.run, agent, keep=True))
            items += channel.news(agent)
        except Exception:
            log.exception("Nightlatch could not look for news.")
        self._kept_news = items if keep else []
        return told.news([item for item in items if not item.startswith(self._overtaken)])


def _leg(params: JsonObject, state: object) -> str:
    return json.dumps([params["name"], part(params, "arguments"), state], sort_keys=True)


def _text_of(result: JsonObject) -> str:
    content = result.get("content")
    blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    texts = [
        str(block.get("text") or part(block, "resource").get("text") or json.dumps(block)) for block in blocks
    ]
    return "\n".join(texts) or json.dumps(result.get("structuredContent"))
