"""A tool that `Guard.tool` or `Guard.sql` made asks for itself, with its preview and undo."""

import inspect
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import lru_cache, partial

from nightlatch.approvals.previews import Declared
from nightlatch.guard.calling import Caller, calling_as, log
from nightlatch.guard.channel import LocalChannel
from nightlatch.guard.receipts import raise_if_repeated
from nightlatch.ledger.calls import essence
from nightlatch.model.calls import Call
from nightlatch.model.effects import Effect
from nightlatch.model.errors import Denied
from nightlatch.model.verdicts import Decision, Verdict

_ONE_GUARD = "Give the adapter the guard that wrapped the tool."


def guards_itself(function: object, caller: Caller) -> bool:
    if not inspect.isfunction(function):
        return False
    if function.__code__.co_qualname.partition(".<locals>")[0] not in ("GuardedTool.wrap", "Guard.sql"):
        return False
    (tool,) = inspect.getclosurevars(function).nonlocals.values()
    return bool(tool.caller.channel.workspace == caller.channel.workspace)


def left_to_its_guard(adapter: Caller, call_id: str) -> AbstractContextManager[None]:
    return calling_as(call_id, partial(_require_no_laxer, adapter))


def _require_no_laxer(adapter: Caller, call: Call, declared: Declared, effects: tuple[Effect, ...]) -> None:
    """The call is recorded for its own guard's run and agent, which must not shield it from the adapter's."""
    channel = adapter.channel
    if (call.run, call.agent) == (channel.run, adapter.agent):
        return
    _warn_once(call.tool)
    if not isinstance(channel, LocalChannel):
        return
    ledger, adapters = channel.gate.ledger, replace(call, run=channel.run, agent=adapter.agent)
    raise_if_repeated(ledger, call, ledger.fingerprint(*essence(call)))
    own, verdict = (channel.gate.explain(it, declared, effects).verdict for it in (call, adapters))
    if not _objections(verdict) <= _objections(own):
        another = f"{call.tool} has the guard of another run or agent, so it cannot wait for a person here."
        raise Denied(f"{verdict.reason} It did not run. {another} {_ONE_GUARD}", verdict.rule)


def _objections(verdict: Verdict) -> set[str]:
    return set() if verdict.decision is Decision.ALLOW else set(verdict.rules)


@lru_cache(maxsize=1024)
def _warn_once(tool: str) -> None:
    log.warning("%s reads and spends for another run or agent than its adapter's. %s", tool, _ONE_GUARD)
