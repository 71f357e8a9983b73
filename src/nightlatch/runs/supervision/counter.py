"""What an agent may ask for over the run's socket. All that it sends is a claim.

Invariants:
- Every call belongs to the job's run, and the agent can add only to that run's own actions and requests.
- A command's effects are never taken from the agent, and no claim names a file for the guard to open.
- An MCP tool that is first listed here is remembered, but not adopted.
- What the agent pickled is kept as bytes, and only ever handed back to it.
"""

import ast
import base64
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from pydantic import Field

from nightlatch.approvals.previews import Declared
from nightlatch.approvals.requests import get_request
from nightlatch.guard.admission import Answer
from nightlatch.guard.channel import Completion, LocalChannel
from nightlatch.guard.databases import url_named
from nightlatch.guard.desk import Desk
from nightlatch.guard.receipts import Repeated
from nightlatch.hosts.mcp.definitions import Pin, Pins
from nightlatch.hosts.mcp.screen import LocalScreen, Use
from nightlatch.model.calls import SHELL, Call, Outcome
from nightlatch.model.effects import Effect, Kind
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.model.events import Event
from nightlatch.model.verdicts import Verdict
from nightlatch.policy.settings import without_password
from nightlatch.runs.supervision.jobs import Message
from nightlatch.runs.supervision.run_gate import RunGate

VERBS = (
    "add_usage",
    "ask",
    "check",
    "databases",
    "finish",
    "introduce",
    "keep_for_undo",
    "mcp",
    "mcp_listed",
    "mcp_pin",
    "message",
    "news",
    "note_task",
    "save_rows",
)
_LONGEST_CLAIM = 2000

Text = Annotated[str, Field(max_length=20_000)]


class Counter:
    def __init__(self, gate: RunGate, on_message: Callable[[Message], str] | None) -> None:
        self._gate, self._on_message = gate, on_message
        self._run = gate.job.run
        self._channel = LocalChannel(gate, self._run)

    def introduce(self) -> tuple[str, str]:
        return self._run, str(self._gate.folder)

    def check(self, call: Call) -> Verdict:
        return self._gate.explain(call).verdict

    def ask(self, call: Call, declared: Declared | None, effects: tuple[Effect, ...]) -> object:
        if declared:
            declared = replace(declared, undo=self._undo_place(declared.undo))
        claimed = () if call.tool == SHELL or call.acts or not declared else tuple(map(_as_claim, effects))
        try:
            return self._channel.ask(call, declared, claimed)
        except Repeated as repeated:
            if not isinstance(repeated.result, str):
                raise Refusal(f"Call {call.id} has already run, outside this run's sandbox.") from None
            return {"repeated": repeated.result}

    def mcp(self, server: Text, call: Call, use: Use) -> Answer:
        """The level comes from the rules or an adopted definition. What the proxy saw can only raise it."""
        if call.tool == SHELL or call.acts:
            raise Refusal("A proxied tool is never one of the host's own.")
        return LocalScreen(self._gate, server, self._gate.folder).ask(self._gate.own(call), use)

    def mcp_listed(self, server: Text, listed: dict[Text, dict[str, object]]) -> None:
        Pins(self._gate.ledger, server).note(listed, by_person=False)

    def mcp_pin(self, server: Text, name: Text) -> Pin | None:
        return Pins(self._gate.ledger, server).get(name)

    def finish(
        self,
        call: Call,
        answer_id: str,
        outcome: Outcome,
        untrusted: bool,
        pickled: str,
        has_returned: bool = False,
    ) -> None:
        self._own_call(answer_id)
        completion = Completion(outcome, pickled, untrusted, has_returned)
        self._channel.finish(replace(call, run=self._run), answer_id, completion)

    def keep_for_undo(self, answer_id: str, literal: str) -> None:
        self._own_call(answer_id)
        try:
            result, args, kwargs = ast.literal_eval(literal)
        except (ValueError, TypeError, SyntaxError):
            raise NightlatchError("Inside a run, an undo can be given only plain data.") from None
        self._channel.keep_for_undo(answer_id, result, tuple(args), dict(kwargs))

    def save_rows(self, answer_id: str, name: str, url: str, images: str) -> None:
        """`undo` will write to this URL as the person, so it has to be that of the call which was judged."""
        expected = without_password(url_named(name, self._channel.databases(), self._gate.folder))
        if (
            self._own_call(answer_id).body["args"].get("database") != name
            or without_password(url) != expected
        ):
            raise Refusal(f"These rows are not from the database of call {answer_id}.")
        self._channel.save_rows(answer_id, name, url, base64.b64decode(images))

    def databases(self) -> object:
        return {
            name: entry.model_dump(exclude_defaults=True) for name, entry in self._channel.databases().items()
        }

    def news(self, agent: str) -> list[str]:
        return self._channel.news(self._gate.job.preset or agent)

    def note_task(self, text: str) -> None:
        self._channel.note_task(text)

    def add_usage(
        self,
        money: Annotated[Decimal, Field(ge=0, le=10**15)] | None,
        tokens: Annotated[int, Field(ge=0)] | None,
    ) -> None:
        self._channel.add_usage(money, tokens)

    def message(self, kind: Text, texts: Annotated[dict[Text, Text], Field(max_length=20)]) -> str:
        if kind == "explain":
            return self._explain(texts.get("id", ""), texts.get("why", ""), texts.get("if_declined", ""))
        if self._on_message is None:
            raise NightlatchError(f"This run has no task, so nobody reads `{kind}`. Say it in your summary.")
        return self._on_message(Message(kind, texts))

    def _explain(self, request_id: str, why: str, if_declined: str) -> str:
        if not 0 < max(len(why), len(if_declined)) <= _LONGEST_CLAIM:
            raise NightlatchError(
                f"Give --why, --if-declined or both, each under {_LONGEST_CLAIM} characters."
            )
        request = get_request(self._gate.ledger, request_id)
        if request.run != self._run:
            raise Refusal(f"Request {request.id} belongs to another run.")
        Desk.require_undecided(request)
        request.explain(why, if_declined)
        return f"Added to the card of request {request.id}. Carry on with other work."

    def _own_call(self, answer_id: str) -> Event:
        event = self._gate.ledger.event(id=answer_id)
        if not event or (event.run, event.kind, event.body.get("verdict")) != (self._run, "call", "allow"):
            raise Refusal(f"This run was allowed no call {answer_id[:40]}.")
        return event

    def _undo_place(self, place: Mapping[str, str]) -> Mapping[str, str]:
        """With no digest to match, `undo` has the person read the file before it runs any of it."""
        if not place:
            return {}
        name, module, file = (place.get(key, "") for key in ("name", "module", "file"))
        path = Path(file)
        tail = (*module.split("."), *(("__init__",) if path.stem == "__init__" else ()))
        is_that_module = module == "__main__" or (*path.parent.parts, path.stem)[-len(tail) :] == tail
        is_library = "-packages/" in file or path.is_relative_to(Path(os.__file__).parent)
        if not (path.is_absolute() and path.suffix == ".py" and is_that_module) or is_library or "." in name:
            return {"name": name}
        return {
            "name": name,
            "module": module,
            "file": file,
            "digest": "",
            "python": sys.executable,
        }


def _as_claim(effect: Effect) -> Effect:
    """Only a tool's own word on itself or on a database, with nothing that the guard would act on."""
    is_about_data = effect.kind in (Kind.READ, Kind.DATA) and effect.rule.startswith("data.")
    is_about_itself = (effect.kind, effect.level.label, effect.rule) == (Kind.UNKNOWN, "L3", "tool.unknown")
    if not (is_about_data or is_about_itself) or os.path.isabs(effect.target) or effect.count < 0:
        raise Refusal(f"An agent cannot declare the effect {effect.rule[:40]!r}.")
    return replace(effect, argv=(), cwd="", background=False)
