"""The Python API."""

import asyncio
import gc
import os
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import copy_context
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar, cast, overload
from uuid import UUID

from nightlatch.approvals.previews import Declared, Preview
from nightlatch.guard.calling import Caller, calling_as, log
from nightlatch.guard.channel import LocalChannel, open_channel
from nightlatch.guard.own_undos import OwnUndos, place_of
from nightlatch.guard.tools import GuardedTool
from nightlatch.ledger.ledger import new_id
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.undo import functions

if TYPE_CHECKING:
    from nightlatch.guard.gate import Gate
    from nightlatch.guard.sql import SqlResult

P = ParamSpec("P")
R = TypeVar("R")


class SqlFunction(Protocol):
    def __call__(self, query: str, params: Mapping[str, Any] | None = None) -> "SqlResult": ...


def _run_name(run: object) -> str:
    """Always text, since the ledger signs it before the database would convert it."""
    if run is None or run is False or run == "":
        return f"run-{new_id()}"
    return run if isinstance(run, str) else str(run)


class Guard:
    """Guards one run of an agent under the policy adopted in a workspace.

    Guards with the same `run`, in any thread or process, share its limits, budget and taint. `task` is what
    the user asked for, so that rules can tell the user's words from an untrusted tool's. It counts for the
    whole run, so never give it a prompt that a model wrote. Inside `nightlatch run`, that run's name and
    workspace stand instead.
    """

    def __init__(
        self,
        workspace: str | os.PathLike[str] = ".",
        *,
        run: str | int | UUID | None = None,
        agent: str = "python",
        task: str = "",
    ) -> None:
        self._channel = open_channel(Path(workspace), _run_name(run))
        self._caller = Caller(self._channel, agent)
        self._undos = OwnUndos()
        if task:
            self._channel.note_task(task)

    @property
    def run(self) -> str:
        return self._channel.run

    @overload
    def tool(
        self,
        function: Callable[P, R],
        /,
        *,
        name: str | None = None,
        preview: Callable[..., Preview | Awaitable[Preview]] | None = None,
        undo: Callable[..., object] | None = None,
        only: str = "",
        sensitive: bool = False,
        untrusted: bool = False,
    ) -> Callable[P, R]: ...

    @overload
    def tool(
        self,
        /,
        *,
        name: str | None = None,
        preview: Callable[..., Preview | Awaitable[Preview]] | None = None,
        undo: Callable[..., object] | None = None,
        only: str = "",
        sensitive: bool = False,
        untrusted: bool = False,
    ) -> Callable[[Callable[P, R]], Callable[P, R]]: ...

    def tool(
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        name: str | None = None,
        preview: Callable[..., Preview | Awaitable[Preview]] | None = None,
        undo: Callable[..., object] | None = None,
        only: str = "",
        sensitive: bool = False,
        untrusted: bool = False,
    ) -> Callable[..., Any]:
        """Wraps a function, sync or async. A call that may not run raises `Held` or `Denied`.

        preview: takes the tool's arguments, changes nothing, and says which items the call would touch.
        undo: takes the tool's result and then its arguments, and reverses the call.
        only: a keyword parameter that is given the items to touch, so that a person can approve some.
        sensitive: once the run has called it, whatever goes outward waits for a person.
        untrusted: its output may hold an attacker's words.
        """

        if isinstance(function, str):
            raise TypeError(f"Give a tool's name by keyword: guard.tool(name={function!r}).")

        def wrap(function: Callable[..., Any]) -> Callable[..., Any]:
            tool_name = name or getattr(function, "__name__", "")
            if not tool_name:
                raise TypeError(f"A {type(function).__name__} has no name for rules to go by. Give it name=.")
            place = place_of(undo) if undo else {}
            declared = Declared(divisible=bool(only), undo=place, sensitive=sensitive, untrusted=untrusted)
            tool = GuardedTool(self._caller, function, tool_name, declared, preview, undo, only)
            self._undos.add(tool)
            return tool.wrap()

        return wrap if function is None else wrap(function)

    def sql(
        self,
        database: str,
        *,
        name: str = "sql",
        critical: Callable[[str, Mapping[str, Any]], bool] | None = None,
        sensitive: bool = False,
        untrusted: bool = False,
    ) -> SqlFunction:
        """A tool that runs one statement on a database, given by its name in the policy or by URL.

        critical: takes a table's name and a row, and says whether changing it needs a person's word.
        """
        from nightlatch.guard.sql import SqlResult, SqlTool

        tool = SqlTool(
            self._caller, name, database, critical, Declared(sensitive=sensitive, untrusted=untrusted)
        )

        def sql(query: str, params: Mapping[str, Any] | None = None) -> SqlResult:
            """Runs one SQL statement. Write parameters as :name, and give their values in params."""
            return tool(query, params)

        sql.__name__ = sql.__qualname__ = name
        return sql

    def call_id(self, call_id: str | int | UUID) -> AbstractContextManager[None]:
        """Names the call made inside the block. Within a run, a repeat returns the first one's result."""
        # Receipts that are already stored know other numbers as numbers.
        return calling_as(str(call_id) if call_id == 0 or isinstance(call_id, UUID) else cast(str, call_id))

    def news(self) -> list[str]:
        """What a person has decided that the agent has not been told yet."""
        return self._channel.news(self._caller.agent)

    def report_usage(self, *, money: float | Decimal | None = None, tokens: int | None = None) -> None:
        """Adds what a model call cost to the run's budget."""
        try:
            cost = None if money is None else Decimal(str(money))
            is_sound = (cost is None or (cost.is_finite() and cost >= 0)) and (tokens is None or tokens >= 0)
        except (ArithmeticError, TypeError):
            is_sound = False
        if not is_sound:
            raise NightlatchError("Usage cannot be negative, and has to be a number.")
        self._channel.add_usage(cost, tokens, self._caller.agent)

    def undo(self, action_id: str) -> None:
        """Takes an action back from inside the program, where every tool's undo function is at hand."""
        self._undo(action_id, self._undos)

    async def undo_async(self, action_id: str) -> None:
        """The same from async code. An async undo function runs on the caller's loop, another in a thread."""
        loop = asyncio.get_running_loop()
        undos = self._undos.adapted(lambda undo: functions.on_loop(undo, loop))
        thread = ThreadPoolExecutor(1)  # not one of the loop's own, for which an undo function may wait
        try:
            await loop.run_in_executor(thread, copy_context().run, self._undo, action_id, undos)
        finally:
            thread.shutdown(wait=False)

    def _undo(self, action_id: str, undos: OwnUndos) -> None:
        if not isinstance(self._channel, LocalChannel):
            raise Refusal(f"Inside a run, only a person can undo: `nightlatch undo {action_id}`.")
        gate = self._channel.gate
        gate.ledger.chain.interruptibly(lambda: self._undo_at(gate, action_id, undos))

    @staticmethod
    def _undo_at(gate: "Gate", action_id: str, undos: OwnUndos) -> None:
        from nightlatch.guard.undoing import UNHEARD, Undoer

        gc.collect()  # or a client that the program has dropped could pass for one that it keeps
        undoer = Undoer(gate, undos, "The program")
        plan = undoer.planner.plan(undoer.planner.actions(action_id), include=())
        if plan.steps:
            undo_id = undoer.apply(plan, log.info)
            if plan.is_unheard:
                log.warning("%s was undone on this machine. %s", action_id, UNHEARD)
            if at_risk := ", ".join(plan.at_risk):
                way_back = f"If that overwrote it, `nightlatch undo {undo_id}` brings the files back."
                log.warning("A tool's undo ran on later work in %s. %s", at_risk, way_back)
        for kept in plan.kept:
            log.warning("Left as it is, unless you run `nightlatch undo %s --all`: %s", action_id, kept)
        if problems := plan.conflicts + plan.beyond:
            raise Refusal("\n".join((f"{action_id} was not wholly undone.", *problems)))
