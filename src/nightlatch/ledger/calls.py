"""How a call and its verdict are written into an event, and read back.

Every call comes through here, so an empty field is passed over rather than built and then dropped.
"""

import shlex
from collections.abc import Mapping
from typing import Any

from nightlatch.ledger.redaction import redact_text
from nightlatch.model.calls import SHELL, Act, Call
from nightlatch.model.effects import Effect, Kind, Level, Undo
from nightlatch.model.events import Event
from nightlatch.model.verdicts import Decision, Verdict

_LONGEST_COMMAND = 2000
_QUOTE_IN_QUOTES = shlex.quote("'")[1:-1]


def essence(call: Call) -> tuple[str, object]:
    """What makes two calls the same. An agent words a command's description anew each time."""
    if call.tool == SHELL:
        return SHELL, {name: value for name, value in call.args.items() if name != "description"}
    return call.tool, call.args


def call_fields(call: Call) -> dict[str, Any]:
    fields: dict[str, Any] = {"tool": call.tool, "args": call.args}
    if call.agent:
        fields["agent"] = call.agent
    if call.subagent:
        fields["subagent"] = call.subagent
    if call.id:
        fields["call_id"] = call.id
    if call.cwd:
        fields["cwd"] = call.cwd
    if call.acts:
        fields["acts"] = call.acts
    if call.background:
        fields["background"] = True
    return fields


def read_call(fields: Mapping[str, Any], run: str) -> Call:
    return Call(
        fields["tool"],
        fields["args"],
        run=run,
        agent=fields.get("agent", ""),
        subagent=fields.get("subagent", ""),
        id=fields.get("call_id", ""),
        cwd=fields.get("cwd", ""),
        acts=tuple(Act(*act) for act in fields.get("acts", ())),
        background=fields.get("background", False),
    )


def effect_fields(effect: Effect) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "kind": str(effect.kind),
        "level": effect.level.label,
        "rule": effect.rule,
        "summary": effect.summary,
        "undo": str(effect.undo),
    }
    if effect.target:
        fields["target"] = effect.target
    if effect.argv:  # one string, so that redaction sees `--password` beside its value
        words = effect.argv[:_LONGEST_COMMAND]
        command = shlex.join(words)
        if _QUOTE_IN_QUOTES in command:  # which parts a secret from its name
            command = shlex.join(redact_text(word) if "'" in word else word for word in words)
        fields["command"] = command[:_LONGEST_COMMAND]
    if effect.cwd:
        fields["cwd"] = effect.cwd
    if effect.count:
        fields["count"] = effect.count
    if effect.critical:
        fields["critical"] = True
    if effect.sensitive:
        fields["sensitive"] = True
    if effect.background:
        fields["background"] = True
    return fields


def read_effect(fields: Mapping[str, Any]) -> Effect:
    return Effect(
        Kind(fields["kind"]),
        Level.from_label(fields["level"]),
        fields["rule"],
        fields["summary"],
        Undo(fields["undo"]),
        target=fields.get("target", ""),
        argv=_words(fields.get("command", "")),
        cwd=fields.get("cwd", ""),
        count=fields.get("count", 0),
        critical=fields.get("critical", False),
        sensitive=fields.get("sensitive", False),
        background=fields.get("background", False),
    )


def read_verdict(event: Event) -> Verdict:
    """Its effects are those that the analyser found, before the policy had its say."""
    body = event.body
    return Verdict(
        Decision(body["verdict"]),
        Level.from_label(body["level"]),
        body["rule"],
        body["reason"],
        body["undoable"],
        () if "effects" in body.get("bulky", ()) else tuple(map(read_effect, body["effects"])),
        Decision(body["observed"]) if "observed" in body else None,
    )


def _words(command: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(command))
    except ValueError:  # cut off inside a quotation
        return tuple(command.split())
