"""The gate, as the agent's side of a run reaches it."""

import ast
import base64
import pickle
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from nightlatch.approvals.previews import Declared
from nightlatch.guard.admission import Answer
from nightlatch.guard.channel import Arguments, Completion
from nightlatch.guard.receipts import Repeated
from nightlatch.guard.run_socket import request
from nightlatch.model.calls import Call
from nightlatch.model.effects import Effect
from nightlatch.model.errors import Denied
from nightlatch.model.verdicts import Verdict
from nightlatch.policy.settings import Database


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def check(call: Call) -> Verdict:
    """The verdict that the call would get in this run. Records nothing."""
    verdict: Verdict = _adapter(Verdict).validate_python(request("check", call=call))
    return verdict


def read_answer(reply: object) -> Answer:
    answer: Answer = _adapter(Answer).validate_python(reply)
    return answer


class SocketChannel:
    def __init__(self) -> None:
        run, workspace = request("introduce")
        self.run, self.workspace = str(run), Path(workspace)

    def ask(self, call: Call, declared: Declared | None, effects: tuple[Effect, ...]) -> Answer:
        reply = request("ask", call=call, declared=declared, effects=effects)
        if reply.get("repeated") == "":
            raise Denied(
                f"Call {call.id} has already run, and its result could not be kept.", "call.repeated"
            )
        if "repeated" in reply:
            raise Repeated(pickle.loads(base64.b64decode(reply["repeated"])))  # as `finish` sent it
        return read_answer(reply)

    def finish(self, call: Call, answer_id: str, completion: Completion) -> None:
        pickled = b""
        with suppress(Exception):  # pickling runs the result's own code, which may raise anything
            pickled = pickle.dumps(completion.result) if call.id else b""
        request(
            "finish",
            call=replace(call, env={}),
            answer_id=answer_id,
            outcome=completion.outcome,
            untrusted=completion.untrusted,
            pickled=base64.b64encode(pickled).decode(),
            # Only when it matters, since the run may be an older release's, which does not know the field.
            **({"has_returned": True} if completion.has_returned and not completion.outcome.ok else {}),
        )

    def copy_for_undo(self, arguments: Arguments) -> Arguments:
        try:
            copied: Arguments = ast.literal_eval(repr(arguments))
        except (ValueError, SyntaxError):
            raise TypeError("inside a run, an undo can be given only plain data") from None
        return copied

    def keep_for_undo(
        self, answer_id: str, result: object, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        """As literals, since the person's process will load them."""
        request("keep_for_undo", answer_id=answer_id, literal=repr((result, args, kwargs)))

    def save_rows(self, answer_id: str, name: str, url: str, images: bytes) -> None:
        request(
            "save_rows", answer_id=answer_id, name=name, url=url, images=base64.b64encode(images).decode()
        )

    def databases(self) -> Mapping[str, Database]:
        return {name: Database(**fields) for name, fields in request("databases").items()}

    def news(self, agent: str) -> list[str]:
        return list(request("news", agent=agent))

    def note_task(self, text: str) -> None:
        request("note_task", text=text)

    def add_usage(self, money: Decimal | None, tokens: int | None, agent: str = "") -> None:
        request("add_usage", money=None if money is None else str(money), tokens=tokens)
