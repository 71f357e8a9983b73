"""Puts what is known of a tool, and of the files that its call names, into the gate's terms."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

from nightlatch.guard import socket_channel
from nightlatch.guard.gate import Gate
from nightlatch.guard.named_files import file_effects, level_of
from nightlatch.guard.paths import Reach, reach
from nightlatch.hosts.host import JsonObject
from nightlatch.hosts.mcp.definitions import Pins, SessionPins
from nightlatch.hosts.mcp.messages import part
from nightlatch.hosts.mcp.servers import Server
from nightlatch.model.calls import Call
from nightlatch.model.effects import Effect, Level, Undo
from nightlatch.model.errors import Denied, NightlatchError
from nightlatch.model.places import state_folder
from nightlatch.model.verdicts import Decision
from nightlatch.policy import mcp

Question = tuple[Call, tuple[Effect, ...]]


class Screen(Protocol):
    @property
    def pins(self) -> Pins | SessionPins: ...

    def question(self, call: Call, adopted: JsonObject, *, changed: bool) -> Question:
        """`adopted` is the tool's definition, if that is the one which was adopted."""


class LocalScreen:
    def __init__(self, gate: Gate, server: Server) -> None:
        self._gate, self._server = gate, server
        self.pins = Pins(gate.ledger, server.name)

    def question(self, call: Call, adopted: JsonObject, *, changed: bool) -> Question:
        policy, workspace = self._gate.policies.in_force().policy, str(self._gate.workspace)
        analyse = partial(self._gate.judge.analyse, policy=policy)
        (own,) = analyse(call)
        if self._server.name in policy.mcp.trust_annotations and not mcp.is_classified(
            call.tool, policy.rules
        ):
            own = mcp.hinted(call.tool, part(adopted, "annotations")) or own
        level = level_of(call, own, policy)
        named = _reach(self._server, call, workspace, only_reads=level is Level.L0)
        files = file_effects(call, named, analyse)
        if level is Level.L1 and any(effect.undo is Undo.RESTORE_POINT for effect in files):
            own = replace(own, undo=Undo.RESTORE_POINT)
        effects = (
            *((mcp.changed(call.tool),) if changed else ()),
            own,
            # An approval that named the whole workspace would lapse with the agent's next edit.
            *(effect for effect in files if effect.target != workspace or effect.level > Level.L1),
        )
        return call, tuple(dict.fromkeys(effects))


class RunScreen:
    """A run's guard takes no effects from the agent's side: it judges a call as a tool, or by its acts.

    So this tries both and asks in the stricter way. What neither can express is refused rather than held.
    """

    def __init__(self, workspace: str, server: Server) -> None:
        self._workspace, self._server = workspace, server
        self.pins: Pins | SessionPins = SessionPins()
        with suppress(NightlatchError, OSError):
            if state_folder().is_dir() and (gate := Gate.around(Path(workspace))).policies.is_adopted():
                self.pins = Pins(gate.ledger, server.name)

    def question(self, call: Call, adopted: JsonObject, *, changed: bool) -> Question:
        if changed:
            effect = mcp.changed(call.tool)
            raise Denied(
                f"Nightlatch refused this call (rule {effect.rule}). It {effect.summary}.", effect.rule
            )
        own = socket_channel.check(call)
        named = _reach(self._server, call, self._workspace, only_reads=own.level is Level.L0)
        possible, likely = replace(call, acts=named.possible), replace(call, acts=named.likely)
        if named.possible and socket_channel.check(possible).level is Level.FORBIDDEN:
            return possible, ()
        by_acts = socket_channel.check(likely)
        if by_acts.decision is Decision.DENY:
            return likely, ()
        if own.decision is not Decision.ALLOW:
            return call, ()
        if own.level > Level.L0 and any(effect.sensitive for effect in by_acts.effects):
            raise Denied(
                "Nightlatch refused this call: it hands a sensitive file to a tool.", "taint.outward"
            )
        return likely, ()


def _reach(server: Server, call: Call, workspace: str, *, only_reads: bool) -> Reach:
    if not server.is_local:
        return Reach()
    return reach(call.tool, call.args, (os.getcwd(), workspace, *server.folders), only_reads=only_reads)
