"""What a server says of its tools, and what it said when they were adopted."""

import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from hashlib import sha256

from nightlatch.hosts.host import JsonObject
from nightlatch.hosts.mcp.messages import LIST, part
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError
from nightlatch.model.people import person

Definitions = Mapping[str, JsonObject]
"""By the tool's name."""

_MEANINGFUL = ("title", "description", "inputSchema", "outputSchema", "annotations")
_MOST_PAGES = 1000
_ADOPTED, _NEWCOMER = "adopted", "newcomer"


def listed_in(reply: JsonObject) -> dict[str, JsonObject]:
    tools = part(reply, "result").get("tools")
    return {
        tool["name"]: {key: tool[key] for key in _MEANINGFUL if tool.get(key)}
        for tool in (tools if isinstance(tools, list) else ())
        if isinstance(tool, dict) and isinstance(tool.get("name"), str)
    }


def version_of(definition: JsonObject | None) -> str:
    return sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()[:16]


async def list_tools(
    ask: Callable[[str, JsonObject], Awaitable[JsonObject]], stamp: JsonObject
) -> dict[str, JsonObject]:
    found: dict[str, JsonObject] = {}
    params: JsonObject = {"_meta": stamp} if stamp else {}
    for _ in range(_MOST_PAGES):
        reply = await ask(LIST, params)
        if "error" in reply:
            raise NightlatchError(
                f"The server does not list its tools: {part(reply, 'error').get('message')}"
            )
        found |= listed_in(reply)
        if not (cursor := part(reply, "result").get("nextCursor")):
            return found
        params = {**params, "cursor": cursor}
    raise NightlatchError(f"The server's list of tools goes on for over {_MOST_PAGES} pages.")


@dataclass(frozen=True, slots=True)
class Pin:
    definition: JsonObject
    is_adopted: bool
    """False for a tool that came later or within a run, whose annotations nobody has vouched for."""


class Pins:
    """Each tool's definition as it was first seen, or as a person last adopted it.

    Servers without a name share theirs, as they share the rules. Otherwise a new version number on the
    command line would pass for a new server.
    """

    def __init__(self, ledger: Ledger, server: str) -> None:
        self._ledger, self._server = ledger, server
        self._topic = f"definition-{ledger.fingerprint(server)[:16]}"

    def get(self, tool: str) -> Pin | None:
        event = self._ledger.event(subject=self._subject(tool))
        if event is None:
            return None
        if (kept := self._ledger.fetch(event.body["definition"])) is None:
            raise NightlatchError(f"The adopted definition of {tool} is missing. Run `nightlatch verify`.")
        return Pin(json.loads(kept), event.status == _ADOPTED)

    def note(self, listed: Definitions, *, by_person: bool) -> None:
        """The first list that a server gives counts as adopted, where a person has just set it up."""
        with self._ledger.transaction():
            known = {f"{self._topic}:{subject.name}" for subject in self._ledger.subjects(self._topic)}
            status = _ADOPTED if by_person and not known else _NEWCOMER
            for tool, definition in listed.items():
                if self._subject(tool) not in known:
                    self._pin("mcp.listed", tool, definition, status, {})

    def adopt(self, listed: Definitions) -> None:
        with self._ledger.transaction():
            for tool, definition in listed.items():
                self._pin("mcp.adopted", tool, definition, _ADOPTED, {"by": person()})

    def _pin(self, kind: str, tool: str, definition: JsonObject, status: str, more: JsonObject) -> None:
        kept = self._ledger.keep(json.dumps(definition).encode())
        body = {"version": 1, "server": self._server, "name": tool, "definition": kept, **more}
        self._ledger.append(kind, body, subject=self._subject(tool), status=status)

    def _subject(self, tool: str) -> str:
        return f"{self._topic}:{self._ledger.fingerprint(tool)}"
