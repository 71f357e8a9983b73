"""`check`: the verdict that a call would get, and why."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nightlatch.cli.terminal import Json, one_line, print_json, say
from nightlatch.model.calls import SHELL, Call
from nightlatch.model.effects import Level
from nightlatch.model.errors import NightlatchError
from nightlatch.model.verdicts import Decision, Verdict

if TYPE_CHECKING:
    from nightlatch.guard.gate import Gate
    from nightlatch.guard.policies import Edition

_EXIT_CODES = {Decision.ALLOW: 0, Decision.DENY: 1, Decision.HOLD: 3}
_STYLES = {Decision.ALLOW: "bold green", Decision.DENY: "bold red", Decision.HOLD: "bold yellow"}


def check(
    command: Annotated[str | None, typer.Argument(help="A shell command, as text. It is never run.")] = None,
    batch: Annotated[
        bool, typer.Option("--batch", help="Read one JSON call a line, and print one verdict a line.")
    ] = False,
    run: Annotated[str, typer.Option(help="Judge it as part of this run, with its taint and totals.")] = "",
    as_json: Json = False,
) -> None:
    """Explain the verdict on a command. Changes nothing."""
    if batch == (command is not None):
        raise NightlatchError("Give either a command in quotes, or --batch.")
    verdict_on, cwd, env = _judge_here(), os.getcwd(), dict(os.environ)

    def judge(call: Call) -> Verdict:
        return verdict_on(replace(call, run=run, cwd=cwd, env=env))

    if command is None:
        for line in filter(bytes.strip, sys.stdin.buffer):
            try:
                verdict = judge(_read_call(line))
            except NightlatchError as error:
                verdict = Verdict(Decision.DENY, Level.L3, "call.malformed", str(error), undoable=False)
            print(json.dumps(_as_json(verdict, with_effects=as_json)), flush=True)
        return
    verdict = judge(Call(SHELL, {"command": command}))
    if as_json:
        print_json(_as_json(verdict, with_effects=True))
    else:
        _explain(verdict)
    raise typer.Exit(_EXIT_CODES[verdict.decision])


def make_call(tool: str, args: dict[str, Any]) -> Call:
    """A host's built-in tool is read as its hook would read it."""
    from nightlatch.hosts.claude_code.tools import translate

    return Call(tool, args) if tool == SHELL else replace(translate(tool, args), agent="")


def _read_call(line: bytes) -> Call:
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise NightlatchError(f"The line is not JSON: {error}") from None
    match fields:
        case {"tool": str(tool), "args": dict(args)}:
            return replace(make_call(tool, args), agent=str(fields.get("agent", "")))
    raise NightlatchError('A call looks like {"tool": "shell", "args": {"command": "ls"}}.')


def _judge_here() -> Callable[[Call], Verdict]:
    from nightlatch.guard.run_socket import inside_run

    if inside_run():
        from nightlatch.guard import socket_channel

        return socket_channel.check
    gate, edition = _gate_and_policy()
    return lambda call: gate.judge.judge(gate.judge.examine(call, edition)).verdict


def _gate_and_policy() -> tuple["Gate", "Edition"]:
    from nightlatch.guard.gate import Gate
    from nightlatch.guard.policies import edition
    from nightlatch.model.places import find_workspace
    from nightlatch.policy.loading import STARTER

    workspace = find_workspace(Path.cwd())
    gate = Gate(workspace or Path.cwd())
    if gate.policies.is_adopted():
        return gate, gate.policies.in_force()
    source = "the policy file" if workspace else "the default policy"
    say((f"No policy has been adopted here, so this uses {source}.", "dim"), stderr=True)
    return gate, gate.policies.in_file() if workspace else edition(STARTER)


def _as_json(verdict: Verdict, *, with_effects: bool) -> object:
    from nightlatch.ledger.calls import effect_fields
    from nightlatch.ledger.redaction import redact

    effects = {"effects": [effect_fields(effect) for effect in verdict.effects]} if with_effects else {}
    return redact(verdict.to_json() | effects)


def _explain(verdict: Verdict) -> None:
    from nightlatch.approvals.cards import HOW_UNDONE
    from nightlatch.ledger.redaction import redact_text

    say(
        (verdict.decision.value, _STYLES[verdict.decision]),
        f"  {verdict.level.label}  ",
        (verdict.rule, "cyan"),
    )
    say(one_line(redact_text(verdict.reason), 1000), "\n")
    width = max((len(effect.level.label) for effect in verdict.effects), default=0)
    for effect in {(effect.rule, effect.summary): effect for effect in verdict.effects}.values():
        say(f"  {effect.level.label:<{width}}  {one_line(redact_text(effect.summary), 200)}")
        say((f"  {'':<{width}}  rule {effect.rule}; undo: {HOW_UNDONE[effect.undo]}", "dim"))
