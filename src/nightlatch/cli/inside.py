"""The command line as an agent meets it inside a run, where the guard is at the other end of a socket."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import wraps

import typer

from nightlatch.cli import checking, requests
from nightlatch.cli.terminal import print_json, say
from nightlatch.model.calls import SHELL, Call
from nightlatch.model.effects import Level
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.model.verdicts import Decision, Verdict

_FOR_AGENTS = "ask check decide explain give-up hook log mcp policy review scope stop suggest verify"


def admit(command: str | None) -> None:
    """Stops a mistake. What stops a confined agent that means it is that the state is out of its reach."""
    if _inside_run() and command and command not in _FOR_AGENTS.split():
        raise Refusal(f"`nightlatch {command}` is something that only a person may do, outside the run.")


def _check_inside(command: str | None, batch: bool, run: str, as_json: bool) -> None:
    from nightlatch.guard import socket_channel

    if batch == (command is not None):
        raise NightlatchError("Give either a command in quotes, or --batch.")

    def judge(call: Call) -> Verdict:
        return socket_channel.check(replace(call, cwd=os.getcwd(), env=os.environ))

    if command is None:
        for line in filter(bytes.strip, sys.stdin.buffer):
            try:
                verdict = judge(checking._read_call(line))
            except NightlatchError as error:
                verdict = Verdict(Decision.DENY, Level.L3, "call.malformed", str(error), undoable=False)
            print(json.dumps(checking._as_json(verdict, with_effects=as_json)), flush=True)
        return
    verdict = judge(Call(SHELL, {"command": command}))
    if as_json:
        print_json(checking._as_json(verdict, with_effects=True))
    else:
        checking._explain(verdict)
    raise typer.Exit(checking._EXIT_CODES[verdict.decision])


def _explain_inside(name: str, why: str, if_declined: str) -> None:
    from nightlatch.guard.run_socket import send_message

    say(send_message("explain", id=name, why=why, if_declined=if_declined))


def _also_inside(command: Callable[..., None], inside: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def either(**options: object) -> None:
        (inside if _inside_run() else command)(**options)

    return either


def _inside_run() -> bool:
    from nightlatch.guard.run_socket import inside_run

    return inside_run()


check = _also_inside(checking.check, _check_inside)
explain = _also_inside(requests.explain, _explain_inside)
