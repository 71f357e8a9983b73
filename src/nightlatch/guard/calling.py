"""The steps around one call of a Python tool, which sync, async and SQL tools share."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeGuard

from nightlatch.approvals.previews import Declared
from nightlatch.guard import messages, receipts
from nightlatch.guard.admission import Answer
from nightlatch.guard.channel import Channel, Completion
from nightlatch.guard.outputs import text_of
from nightlatch.model.calls import Call, Outcome
from nightlatch.model.effects import Effect
from nightlatch.model.errors import Denied, Held
from nightlatch.model.verdicts import Decision
from nightlatch.policy.provenance import UNREAD

log = logging.getLogger("nightlatch")

_UNREAD_WARNING = (
    "The result of %s (%s) cannot be read whole, so every later argument that the task did not give "
    "counts as untrusted. Return its text or a list instead."
)
_BEGUN = "_begun"

Check = Callable[[Call, Declared, tuple[Effect, ...]], None]
_call_id: ContextVar[str] = ContextVar("nightlatch.call_id", default="")
_check: ContextVar[Check | None] = ContextVar("nightlatch.check", default=None)


@contextmanager
def calling_as(call_id: str, check: Check | None = None) -> Iterator[None]:
    """`check` may refuse the call before its own guard is asked."""
    id_token, check_token = _call_id.set(call_id), _check.set(check)
    try:
        yield
    finally:
        _call_id.reset(id_token)
        _check.reset(check_token)


@contextmanager
def failing_closed() -> Iterator[None]:
    try:
        yield
    except (Denied, Held, receipts.Repeated):
        raise
    except Exception as error:
        raise Denied(
            f"Nightlatch could not judge this call, so it did not run: {error}", "guard.error"
        ) from error


def note_begun(error: Exception | None, tool: str) -> None:
    """For a refusal that came out of a tool, from a guarded one that it called."""
    if isinstance(error, Held | Denied):
        error.args = (f"{error}\n{messages.begun(tool)}",)
        setattr(error, _BEGUN, True)


def can_pause(outcome: object) -> TypeGuard[Held]:
    """Not in the middle of a tool, which would never be entered again under its id."""
    return isinstance(outcome, Held) and not hasattr(outcome, _BEGUN)


def require_allowed(answer: Answer) -> None:
    if answer.verdict.decision is Decision.HOLD:
        raise Held(answer.message, answer.id, answer.verdict.rule)
    if not answer.allowed:
        raise Denied(answer.message, answer.verdict.rule)
    if answer.verdict.observed:
        log.warning("%s", answer.verdict.reason)


@dataclass(frozen=True)
class Caller:
    channel: Channel
    agent: str

    def call(self, tool: str, args: dict[str, Any]) -> Call:
        run = self.channel.run
        return Call(tool, args, run=run, agent=self.agent, id=_call_id.get(), cwd=os.getcwd(), env=os.environ)

    def admit(self, call: Call, declared: Declared, effects: tuple[Effect, ...]) -> Answer:
        """Returns only if the call may run."""
        with failing_closed():
            if check := _check.get():
                check(call, declared, effects)
            answer = self.channel.ask(call, declared, effects)
        require_allowed(answer)
        return answer

    def finish(
        self,
        call: Call,
        declared: Declared,
        answer: Answer,
        result: object,
        error: Exception | None,
        *,
        ok: bool = True,
    ) -> None:
        """The tool has run, so a failure to record that must not cost the caller its result."""
        try:
            outcome = Outcome(
                ok=ok and error is None, output=text_of(result) if error is None else repr(error)
            )
            if declared.untrusted and UNREAD in outcome.output:
                log.warning(_UNREAD_WARNING, call.tool, type(result).__name__)
            self.channel.finish(
                call, answer.id, Completion(outcome, result, declared.untrusted, error is None)
            )
        except Exception:
            log.exception("Nightlatch could not record the result of %s (%s).", call.tool, answer.id)
