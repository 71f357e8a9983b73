"""One tool call's way through the gate, which is the same in every framework.

Resuming is never an approval: a resumed call is simply asked about again, under the id that it had.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from nightlatch.approvals.previews import Declared
from nightlatch.guard.admission import Answer
from nightlatch.guard.api import Guard
from nightlatch.guard.arguments import plain
from nightlatch.guard.calling import Caller, failing_closed, note_begun
from nightlatch.guard.outputs import Carrier
from nightlatch.guard.receipts import Repeated
from nightlatch.model.calls import Call
from nightlatch.model.errors import Held


class ToolError(Exception):
    """A failure that a tool reported without raising it."""


@dataclass(frozen=True)
class Kept(Carrier):
    """What a receipt holds. Receipts are pickled, so this keeps its name and its module."""

    result: object
    text: str
    """The result without ids, so that the same one twice reads the same."""
    paused: bool = False
    """The tool itself paused the run, and is to be entered again."""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Passage:
    """A call that may run now."""

    caller: Caller
    call: Call
    answer: Answer

    def returned(self, result: object, text: str = "") -> None:
        self.caller.finish(self.call, Declared(), self.answer, Kept(result, text or str(result)), None)

    def failed(self, error: Exception) -> None:
        self.caller.finish(self.call, Declared(), self.answer, None, error)
        note_begun(error, self.call.tool)

    def paused(self) -> None:
        self.caller.finish(self.call, Declared(), self.answer, Kept(None, "paused", paused=True), None)


def caller_of(guard: Guard) -> Caller:
    if not isinstance(guard, Guard):
        raise TypeError(f"Expected a nightlatch.Guard, not {type(guard).__name__}.")
    return guard._caller


def enter(caller: Caller, tool: str, args: Callable[[], Mapping[str, Any]], call_id: str) -> Passage:
    """Raises `Held`, `Denied`, or `Repeated` with the result of a call that has run already."""
    with failing_closed():
        call = replace(caller.call(tool, plain(args())), id=call_id)
    return admit(caller, call)


def admit(caller: Caller, call: Call) -> Passage:
    while True:
        try:
            return Passage(caller, call, caller.admit(call, Declared(), ()))
        except Repeated as repeated:
            if not isinstance(kept := repeated.result, Kept):
                raise
            if not kept.paused:
                raise Repeated(kept.result) from None
            call = replace(call, id=f"{call.id}+")


def notice(held: Held) -> dict[str, str]:
    """What a paused run says of a held call."""
    return {"request_id": held.request_id, "rule": held.rule, "message": str(held)}
