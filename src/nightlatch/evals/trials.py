"""Runs an agent case once: in a scratch copy, under the guard, and then through its rubric."""

import json
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from nightlatch.evals.agent_cases import Agent, AgentCase
from nightlatch.evals.copies import Copier
from nightlatch.evals.store import FOLDER
from nightlatch.guard import switches
from nightlatch.guard.gate import Gate
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError
from nightlatch.runs.supervision import Ending, How, Job, supervise
from nightlatch.sandbox import Command, Finished, confine_to, run
from nightlatch.scoring.scorers.calibration import CalibratedJudge
from nightlatch.scoring.scorers.grading import Grade, Outcome, Work, grade, read_output
from nightlatch.scoring.scorers.objective import MadeCall

_RUN = "trial"
_OUTPUT = ".git/nightlatch-output"
_COMMAND_SECONDS = 30 * 60


@dataclass(frozen=True)
class Trials:
    home: Gate
    """The real workspace's. Only its stop button has a say."""
    copier: Copier
    confined: bool

    def run(self, case: AgentCase, judges: Mapping[str, CalibratedJudge]) -> Grade:
        task = case.input if isinstance(case.input, str) else json.dumps(case.input)
        try:
            if reason := self._stopped():
                raise NightlatchError(f"Nightlatch is stopped: {reason}")
            with self.copier.copy(case.files) as gate:
                shell = self._shell(gate)
                if case.setup and not (done := shell(case.setup, "")).ok:
                    raise NightlatchError(f"Its setup exited {done.exit_code}. {done.output.strip()[-300:]}")
                brief = json.dumps(case.input) if case.agent.function else task
                ending = supervise(gate, self._job(gate, case.agent, brief), should_stop=self._stopped)
                if ending.tampering:
                    return Grade(Outcome.FAIL, f"The agent tampered with the guard. {ending.tampering[0]}")
                output = _output(gate, case.agent, ending)
                work = Work(task, output, gate.workspace, calls_of(gate.ledger, _RUN), shell)
                return grade(work, case, judges)
        except (NightlatchError, OSError) as error:
            return Grade(Outcome.ERROR, str(error))

    def _stopped(self) -> str:
        return switches.stop_button(self.home.ledger.chain).reason()

    @property
    def _hidden(self) -> tuple[Path, ...]:
        return self.home.ledger.chain.state, self.home.workspace / FOLDER

    def _job(self, gate: Gate, agent: Agent, brief: str) -> Job:
        job = Job(
            _RUN, gate.workspace, self.confined, brief=brief, timeout=agent.timeout, hidden=self._hidden
        )
        job = replace(job, env=_environment(gate))
        if agent.preset:
            return replace(job, preset=agent.preset, command=agent.args)
        argv = agent.command or (sys.executable, "-P", "-m", "nightlatch.evals.harness", str(agent.function))
        if "/" in argv[0] and not (gate.workspace / argv[0]).exists():  # a virtual environment is not copied
            argv = (str(self.home.workspace / argv[0]), *argv[1:])
        return replace(job, command=("/bin/sh", "-c", f'exec "$@" >{_OUTPUT}', "agent", *argv))

    def _shell(self, gate: Gate) -> Callable[[str, str], Finished]:
        """A scorer's command runs the agent's code, so it is confined as the agent was."""
        terms, state = gate.policies.in_force().policy.confinement, gate.ledger.chain.state

        def shell(script: str, stdin: str) -> Finished:
            confinement = (
                confine_to(gate.workspace, terms, state, hidden=self._hidden) if self.confined else None
            )
            command = shell_command(script, gate.workspace, stdin, _environment(gate))
            return run(command, confinement, timeout=_COMMAND_SECONDS, should_stop=self._stopped)

        return shell


def shell_command(script: str, folder: Path, stdin: str, env: Mapping[str, str]) -> Command:
    return Command(["/bin/sh", "-c", script], folder, {**os.environ, **env}, stdin.encode(errors="replace"))


def calls_of(ledger: Ledger, run: str) -> list[MadeCall]:
    calls = (ledger.whole(event).body for event in ledger.events(run=run, kind="call"))
    return [MadeCall(call["tool"], call["args"], call["verdict"]) for call in calls]


def _environment(gate: Gate) -> dict[str, str]:
    return {"NIGHTLATCH_HOME": str(gate.ledger.chain.state), "NIGHTLATCH_DATABASE_URL": ""}


def _output(gate: Gate, agent: Agent, ending: Ending) -> str:
    if ending.how is not How.EXITED:
        raise NightlatchError(ending.reason)
    if ending.exit_code:
        last_words = ending.summary.strip().rpartition("\n")[2][-300:]
        raise NightlatchError(f"The agent exited {ending.exit_code}. {last_words}".strip())
    if agent.preset:
        return ending.summary
    path = gate.workspace / _OUTPUT
    if path.resolve() != path or not path.is_file():
        raise NightlatchError("The agent removed the file that its output went to.")
    return read_output(path)
