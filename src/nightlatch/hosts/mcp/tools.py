"""Takes a `tools/call` through the gate, and records how it ended."""

import json
import time
from dataclasses import dataclass

from nightlatch.approvals.previews import Declared
from nightlatch.guard import messages as told
from nightlatch.guard.admission import Answer
from nightlatch.guard.calling import Caller, failing_closed, log
from nightlatch.hosts.frameworks.passage import ToolError
from nightlatch.hosts.frameworks.schemas import as_the_tool_takes
from nightlatch.hosts.host import JsonObject
from nightlatch.hosts.mcp.definitions import Definitions
from nightlatch.hosts.mcp.messages import part
from nightlatch.hosts.mcp.screen import Screen
from nightlatch.hosts.mcp.servers import Server
from nightlatch.model.calls import Call

_INPUT_SECONDS = 900
"""How long an admitted call may wait for the input that its server asked the client for."""


@dataclass(frozen=True, slots=True)
class Admitted:
    call: Call
    answer: Answer


class Tools:
    """`admit` and `finish` block, and may be called from any thread."""

    def __init__(self, caller: Caller, screen: Screen, server: Server) -> None:
        self._caller, self._screen, self._server = caller, screen, server
        self._shown: dict[str, JsonObject] = {}
        self._unfinished: dict[str, tuple[Admitted, float]] = {}
        self._news: list[str] = []

    def note_shown(self, listed: Definitions) -> None:
        """The agent acts on what it was shown, even if the server has since changed its story back."""
        self._shown.update(listed)

    def pin(self, listed: Definitions) -> None:
        try:
            self._screen.pins.note(listed)
        except Exception:  # `admit` tries again, and refuses the call
            log.exception("Nightlatch could not record the server's tools.")

    def admit(self, params: JsonObject, listed: Definitions) -> Admitted:
        """Returns only if the call may run."""
        name = params["name"]
        with failing_closed():
            self._screen.pins.note(listed)
            pin, current = self._screen.pins.get(name), listed.get(name)
            changed = pin is not None and not pin.definition == current == self._shown.get(name, current)
            adopted = pin.definition if pin and pin.is_adopted and not changed else {}
            args = as_the_tool_takes(part(params, "arguments"), part(current or {}, "inputSchema"))
            call = self._caller.call(self._server.in_rules(name), args)
            call, effects = self._screen.question(call, adopted, changed=changed)
        return Admitted(call, self._caller.admit(call, Declared(), effects))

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
        self._unfinished[_leg(params, result.get("requestState"))] = (
            admitted,
            time.monotonic() + _INPUT_SECONDS,
        )
        return True

    def resume(self, params: JsonObject) -> Admitted | None:
        if not (params.get("inputResponses") or params.get("requestState") is not None):
            return None
        admitted, deadline = self._unfinished.pop(_leg(params, params.get("requestState")), (None, 0.0))
        return admitted if time.monotonic() < deadline else None

    def news(self, admitted: Admitted | None = None, *, keep: bool = False) -> str:
        """With `keep`, it is told once more, since not every client shows a server's instructions."""
        try:
            self._news += self._caller.channel.news(self._caller.agent)
        except Exception:
            log.exception("Nightlatch could not look for news.")
        # "Make the same call again" must not come back with the result of having done so.
        used = (
            admitted.answer.verdict.reason.removeprefix("Approved as request ").rstrip(".")
            if admitted
            else ""
        )
        items = [item for item in self._news if not item.startswith(f"Request {used} ")]
        self._news = items if keep else []
        return told.news(items)


def _leg(params: JsonObject, state: object) -> str:
    return json.dumps([params["name"], part(params, "arguments"), state], sort_keys=True)


def _text_of(result: JsonObject) -> str:
    content = result.get("content")
    blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    texts = [
        str(block.get("text") or part(block, "resource").get("text") or json.dumps(block)) for block in blocks
    ]
    return "\n".join(texts) or json.dumps(result.get("structuredContent"))
