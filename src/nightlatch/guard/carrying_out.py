"""Runs an approved command, with the person's credentials, at most once.

The ledger says "running" before the command starts. If nothing follows, the outcome is unknown.
"""

import os
import shutil
import subprocess
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nightlatch.approvals.git import Push
from nightlatch.approvals.requests import Request, Stage, this_process
from nightlatch.guard.gate import Gate
from nightlatch.guard.judge import Examined, Judged
from nightlatch.guard.outside import Outside
from nightlatch.ledger.ledger import new_id
from nightlatch.ledger.redaction import redact_text
from nightlatch.ledger.stores import URL_VARIABLE
from nightlatch.model.calls import Call, Outcome
from nightlatch.model.errors import NightlatchError
from nightlatch.model.faults import crash_point
from nightlatch.model.people import TOKEN_VARIABLE
from nightlatch.model.places import trusted_path
from nightlatch.model.verdicts import Decision, Verdict
from nightlatch.undo.actions import Status

_LINES_KEPT = 20
_OUTPUT_KEPT = 2000
_OWN_SECRETS = (TOKEN_VARIABLE, URL_VARIABLE)


@dataclass(frozen=True)
class CarriedOut:
    action_id: str
    exit_code: int


def carry_out(
    gate: Gate,
    request: Request,
    judged: Judged,
    claim: Callable[[Mapping[str, object]], Judged],
    on_output: Callable[[str], None],
) -> CarriedOut:
    call, action_id = judged.examined.call, new_id()
    fields = get_ready(gate, judged.examined)
    with gate.ledger.transaction():
        judged = claim({"action": action_id, "process": this_process()})
        record_start(gate, request, judged, action_id, fields)
    outcome = run_command(gate, call, on_output)
    record_end(request, outcome)
    gate.report(call, outcome, action_id)
    return CarriedOut(action_id, outcome.exit_code or 0)


def get_ready(gate: Gate, examined: Examined) -> dict[str, Any]:
    """Takes the restore point. Returns the fields that the action needs for undo and rollback."""
    workspace = str(gate.workspace)
    if not os.path.isdir(cwd := examined.call.cwd or workspace):
        raise NightlatchError(f"The command was to run in {cwd}, which is gone.")
    pushes = (Push.of(effect, workspace) for effect in examined.effects if effect.rule == "git.push")
    rollback = [line for push in pushes for line in push.rollback()]
    return {**gate.recorder.prepare(examined.effects, os.environ), "rollback": rollback}


def record_start(
    gate: Gate, request: Request, judged: Judged, action_id: str, fields: Mapping[str, Any]
) -> Verdict:
    approval = request.latest("request.approved")
    approvers = " and ".join(approval.body["approvers"] if approval else ())
    allowed = judged.overruled(Decision.ALLOW, f"Approved by {approvers} as request {request.id}.")
    extra = {**fields, "request": request.id}
    gate.judge.record(allowed, extra, event_id=action_id, subject=f"action:{action_id}", status=Status.OPEN)
    return allowed.verdict


def run_command(gate: Gate, call: Call, on_output: Callable[[str], None]) -> Outcome:
    workspace = str(gate.workspace)
    bash = shutil.which("bash", path=trusted_path(workspace)) or "/bin/bash"
    crash_point("approve.before-command")
    env = Outside.environment() if Outside.of(gate.ledger, call.run) else {}
    outcome = run_as_person(
        [bash, "-c", call.args["command"]], call.cwd or workspace, workspace, on_output, env
    )
    crash_point("approve.after-command")
    return outcome


def record_end(request: Request, outcome: Outcome) -> None:
    failure = f"failed with exit code {outcome.exit_code}: {outcome.output[-500:]}"
    body = {"exit_code": outcome.exit_code, "output": redact_text(outcome.output)[-_OUTPUT_KEPT:]}
    with request.ledger.transaction():
        request.note("request.finished", body, Stage.DONE if outcome.ok else Stage.FAILED)
        ending = "succeeded." if outcome.ok else failure
        request.tell(f"was approved, and Nightlatch ran it for you. Do not run it again. It {ending}")


def run_as_person(
    argv: Sequence[str],
    cwd: str,
    workspace: str,
    on_output: Callable[[str], None],
    env: Mapping[str, str] | None = None,
) -> Outcome:
    last_lines: deque[str] = deque(maxlen=_LINES_KEPT)
    inherited = {name: value for name, value in os.environ.items() if name not in _OWN_SECRETS}
    try:
        process = subprocess.Popen(
            argv,
            cwd=cwd,
            env={**inherited, **(env or {}), "PATH": trusted_path(workspace)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
    except (OSError, ValueError) as error:
        on_output(f"It could not start: {error}")
        return Outcome(ok=False, output=str(error), exit_code=127)
    with process:
        for line in process.stdout or ():
            last_lines.append(redact_text(line.rstrip("\n")))
            on_output(last_lines[-1])
    return Outcome(process.returncode == 0, "\n".join(last_lines), process.returncode)
