"""What a program's tools need from the gate, whether that is in this process or at the run's socket."""

import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, TypeVar

from nightlatch.approvals.previews import Declared
from nightlatch.guard import receipts
from nightlatch.guard.admission import Answer
from nightlatch.model.calls import Call, Outcome
from nightlatch.model.effects import Effect
from nightlatch.policy.settings import Database
from nightlatch.undo import saved_rows

if TYPE_CHECKING:
    from nightlatch.guard.gate import Gate

P = ParamSpec("P")
R = TypeVar("R")
Arguments = tuple[tuple[Any, ...], dict[str, Any]]


@dataclass(frozen=True, slots=True)
class Completion:
    outcome: Outcome
    result: object = None
    """What a repeat of the call is to return."""
    untrusted: bool = False
    has_returned: bool = False
    """For a call that failed: it returned its failure, and did not raise."""


class Channel(Protocol):
    """One run's way to its gate."""

    run: str
    workspace: Path

    def ask(self, call: Call, declared: Declared | None, effects: tuple[Effect, ...]) -> Answer:
        """Raises `Repeated` for a call whose id has a result already."""

    def finish(self, call: Call, answer_id: str, completion: Completion) -> None: ...

    def copy_for_undo(self, arguments: Arguments) -> Arguments:
        """Raises for those that `keep_for_undo` could not keep."""

    def keep_for_undo(
        self, answer_id: str, result: object, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None: ...

    def save_rows(self, answer_id: str, name: str, url: str, images: bytes) -> None: ...

    def databases(self) -> Mapping[str, Database]: ...

    def news(self, agent: str) -> list[str]: ...

    def note_task(self, text: str) -> None: ...

    def add_usage(self, money: Decimal | None, tokens: int | None, agent: str = "") -> None: ...


def open_channel(folder: Path, run: str) -> Channel:
    """Inside `nightlatch run`, the run's own name and workspace stand, whatever is asked for."""
    from nightlatch.guard.gate import Gate
    from nightlatch.guard.run_socket import inside_run
    from nightlatch.guard.socket_channel import SocketChannel

    return SocketChannel() if inside_run() else LocalChannel(Gate.around(folder), run)


def _interruptible(
    method: "Callable[Concatenate[LocalChannel, P], R]",
) -> "Callable[Concatenate[LocalChannel, P], R]":
    def wrapped(channel: "LocalChannel", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return channel.gate.ledger.chain.interruptibly(lambda: method(channel, *args, **kwargs))

    return wrapped


class LocalChannel:
    def __init__(self, gate: "Gate", run: str) -> None:
        self.gate, self.run, self.workspace = gate, run, gate.workspace

    @_interruptible
    def ask(self, call: Call, declared: Declared | None, effects: tuple[Effect, ...]) -> Answer:
        self.gate.ledger.chain.require_no_write()
        return self.gate.ask(call, declared, effects)

    @_interruptible
    def finish(self, call: Call, answer_id: str, completion: Completion) -> None:
        outcome = completion.outcome
        error = None if outcome.ok or completion.has_returned else _Told(outcome.output)
        receipts.close_receipt(self.gate.ledger, call, completion.result, error)
        self.gate.report(call, outcome, answer_id, untrusted=completion.untrusted)

    def copy_for_undo(self, arguments: Arguments) -> Arguments:
        copied: Arguments = pickle.loads(pickle.dumps(arguments))
        return copied

    @_interruptible
    def keep_for_undo(
        self, answer_id: str, result: object, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        ledger, returned = self.gate.ledger, pickle.dumps((result, args, kwargs))
        with ledger.transaction():
            body = {"returned": ledger.keep(returned, self._keep_seconds)}
            ledger.append("tool.returned", body, run=self.run, subject=f"action:{answer_id}")

    @_interruptible
    def save_rows(self, answer_id: str, name: str, url: str, images: bytes) -> None:
        saved_rows.saver(self.gate.ledger, answer_id, self.run, name, url, self._keep_seconds)(images)

    @_interruptible
    def databases(self) -> Mapping[str, Database]:
        return self.gate.policies.in_force().policy.databases

    @_interruptible
    def news(self, agent: str) -> list[str]:
        return self.gate.news(self.run, agent)

    @_interruptible
    def note_task(self, text: str) -> None:
        self.gate.note_task(self.run, text)

    @_interruptible
    def add_usage(self, money: Decimal | None, tokens: int | None, agent: str = "") -> None:
        self.gate.add_usage(self.run, money, tokens, agent)

    @property
    def _keep_seconds(self) -> float:
        return self.gate.policies.in_force().policy.restore_points.keep_seconds


class _Told(Exception):
    """An error that is known only by its description."""

    def __repr__(self) -> str:
        return str(self)
