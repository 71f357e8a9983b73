"""Puts what is known of a tool, and of the files that its call names, into the gate's terms."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

from nightlatch.approvals.previews import Declared
from nightlatch.guard.admission import Answer
from nightlatch.guard.gate import Gate
from nightlatch.guard.named_files import file_effects, level_of
from nightlatch.guard.paths import Reach
from nightlatch.guard.run_socket import request
from nightlatch.guard.socket_channel import read_answer
from nightlatch.hosts.mcp.definitions import Definitions, Pin, Pins
from nightlatch.hosts.mcp.messages import part
from nightlatch.model.calls import Call
from nightlatch.model.effects import Effect, Level, Undo
from nightlatch.policy import mcp


@dataclass(frozen=True, slots=True)
class Use:
    """What only the proxy can see of a call."""

    name: str
    """The tool's, as its server lists it."""
    changed: str
    """Stands for its definition, if that is not the adopted one."""
    remote: bool
    reading: Reach
    changing: Reach
    """The files that it names, if the tool only reads and if it does not. The policy says which."""


class Screen(Protocol):
    """One server's way to the gate."""

    def note(self, listed: Definitions) -> None: ...

    def pin(self, name: str) -> Pin | None: ...

    def ask(self, call: Call, use: Use) -> Answer: ...


class LocalScreen:
    def __init__(self, gate: Gate, server: str, folder: Path) -> None:
        """`folder` is the workspace, or the worktree of it that the agent is in."""
        self._gate, self._server, self._folder = gate, server, folder
        self._pins = Pins(gate.ledger, server)

    def note(self, listed: Definitions) -> None:
        self._pins.note(listed, by_person=True)

    def pin(self, name: str) -> Pin | None:
        return self._pins.get(name)

    def ask(self, call: Call, use: Use) -> Answer:
        return self._gate.ask(call, Declared(remote=use.remote), self._effects(call, use))

    def _effects(self, call: Call, use: Use) -> tuple[Effect, ...]:
        policy, folder = self._gate.policies.in_force().policy, str(self._folder)
        analyse = partial(self._gate.judge.analyse, policy=policy)
        (own,) = analyse(call)
        is_trusted = self._server in policy.mcp.trust_annotations and not use.changed
        pin = self.pin(use.name) if is_trusted else None
        if pin and pin.is_adopted and not mcp.is_classified(call.tool, policy.rules):
            own = mcp.hinted(call.tool, part(pin.definition, "annotations")) or own
        level = level_of(call, own, policy)
        files = file_effects(call, use.reading if level is Level.L0 else use.changing, analyse)
        if level is Level.L1 and any(effect.undo is Undo.RESTORE_POINT for effect in files):
            own = replace(own, undo=Undo.RESTORE_POINT)
        effects = (
            *((mcp.changed(call.tool, use.changed),) if use.changed else ()),
            own,
            # An approval that named the whole workspace would lapse with the agent's next edit.
            *(effect for effect in files if effect.target != folder or effect.level > Level.L1),
        )
        return tuple(dict.fromkeys(effects))


@dataclass(frozen=True)
class RunScreen:
    """Inside a run. The run's guard answers with a `LocalScreen` of its own."""

    server: str

    def note(self, listed: Definitions) -> None:
        request("mcp_listed", server=self.server, listed=listed)

    def pin(self, name: str) -> Pin | None:
        fields = request("mcp_pin", server=self.server, name=name)
        return Pin(**fields) if fields else None

    def ask(self, call: Call, use: Use) -> Answer:
        return read_answer(request("mcp", server=self.server, call=call, use=use))
