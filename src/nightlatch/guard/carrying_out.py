"""Runs an approved command, with the person's credentials, at most once.

The ledger says "running" before the command starts. If nothing follows, the outcome is unknown.
"""

import os
import shutil
import subprocess
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from nightlatch.approvals.git import Push
from nightlatch.approvals.requests import Request, Stage, this_process
from nightlatch.guard.gate import Gate
from nightlatch.guard.judge import Judged
from nightlatch.guard.outside import Outside
from nightlatch.ledger.ledger import new_id
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.calls import Outcome
from nightlatch.model.errors import NightlatchError
from nightlatch.model.faults import crash_point
from nightlatch.model.people import person
from nightlatch.model.places import trusted_path
from nightlatch.model.verdicts import Decision
from nightlatch.undo.actions import Status

_LINES_KEPT = 20


@dataclass(frozen=True)
class CarriedOut:
    action_id: str
    exit_code: int


def carry_out(
    gate: Gate,
    request: Request,
    judged: Judged,
    claim: Callable[[Stage, dict[str, object]], Judged],
    on_output: Callable[[str], None],
) -> CarriedOut:
    call, effects = judged.examined.call, judged.examined.effects
    cwd = call.cwd or str(gate.workspace)
    if not os.path.isdir(cwd):
        raise NightlatchError(f"The command was to run in {cwd}, which is gone.")
    bash = shutil.which("bash", path=trusted_path(str(gate.workspace))) or "/bin/bash"
    rollback = [
        line
        for effect in effects
        if effect.rule == "git.push"
        for line in Push.of(effect, str(gate.workspace)).rollback()
    ]
    saved = gate.recorder.prepare(effects, os.environ)
    action_id = new_id()
    with gate.ledger.transaction():
        judged = claim(Stage.RUNNING, {"action": action_id, "process": this_process()})
        allowed = judged.overruled(Decision.ALLOW, f"Approved by {person()} as request {request.id}.")
        extra = {**saved, "request": request.id, "rollback": rollback}
        gate.judge.record(
            allowed, extra, event_id=action_id, subject=f"action:{action_id}", status=Status.OPEN
        )
    crash_point("approve.before-command")
    env = Outside.environment() if Outside.of(gate.ledger, request.run) else {}
    outcome = run_as_person([bash, "-c", call.args["command"]], cwd, str(gate.workspace), on_output, env)
    crash_point("approve.after-command")
    with gate.ledger.transaction():
        request.note(
            "request.finished", {"exit_code": outcome.exit_code}, Stage.DONE if outcome.ok else Stage.FAILED
        )
        ending = (
            "succeeded."
            if outcome.ok
            else f"failed with exit code {outcome.exit_code}: {outcome.output[-500:]}"
        )
        request.tell(f"was approved, and Nightlatch ran it for you. Do not run it again. It {ending}")
    gate.report(call, outcome, action_id)
    return CarriedOut(action_id, outcome.exit_code or 0)


def run_as_person(
    argv: Sequence[str],
    cwd: str,
    workspace: str,
    on_output: Callable[[str], None],
    env: Mapping[str, str] | None = None,
) -> Outcome:
    last_lines: deque[str] = deque(maxlen=_LINES_KEPT)
    try:
        process = subprocess.Popen(
            argv,
            cwd=cwd,
            env={**os.environ, **(env or {}), "PATH": trusted_path(workspace)},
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
