"""Takes one job from its start to its recorded ending."""

import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from nightlatch.guard.gate import Gate
from nightlatch.guard.memory import RunMemory
from nightlatch.guard.outside import note_start
from nightlatch.guard.run_socket import CONFINED_VARIABLE, SOCKET_VARIABLE, TEAM_VARIABLE
from nightlatch.hosts.presets import Needs, Preset, load_preset, preset_for
from nightlatch.hosts.settings import hook_command
from nightlatch.ledger.stores import URL_VARIABLE
from nightlatch.model.errors import NightlatchError, Unavailable
from nightlatch.model.people import TOKEN_VARIABLE
from nightlatch.policy.values import spell_seconds
from nightlatch.runs.findings import record_ending
from nightlatch.runs.outages import patiently
from nightlatch.runs.supervision.counter import Counter
from nightlatch.runs.supervision.inside_view import InsideView
from nightlatch.runs.supervision.jobs import Ending, How, Job, Message
from nightlatch.runs.supervision.protection import confinement_for
from nightlatch.runs.supervision.run_gate import RunGate
from nightlatch.runs.supervision.switchboard import Switchboard
from nightlatch.runs.supervision.tampering import Seals
from nightlatch.runs.supervision.watch import NO_HOOKS, Watch
from nightlatch.sandbox import Command, CouldNotStart, Finished, Sandbox
from nightlatch.sandbox.secrets import withheld

_SUMMARY_CHARACTERS = 4000
_KEYS_TO_THE_TEAM = (URL_VARIABLE, TOKEN_VARIABLE)
"""With either, an agent could approve its own calls. It needs only the run's socket."""


def supervise(
    gate: Gate,
    job: Job,
    *,
    on_message: Callable[[Message], str] | None = None,
    on_output: Callable[[str], None] | None = None,
    should_stop: Callable[[], object] | None = None,
    meanwhile: Callable[[], None] = lambda: None,
) -> Ending:
    """Returns once nothing of the agent is left.

    `on_output` gets its lines, on another thread. `meanwhile` is called again and again while it works.
    """
    preset = load_preset(job.preset) if job.preset else None
    if not (preset or job.command):
        raise NightlatchError("Give a command to start as the agent.")
    memory = RunMemory(gate.ledger, job.run)
    seals = Seals(gate, job)
    memory.start(job.preset or Path(job.command[0]).name, confined=job.confined)
    note_start(gate.ledger, job.run, job.folder)
    if job.brief and not gate.ledger.count(run=job.run, kind="run.task"):  # later briefs quote agents
        memory.note_task(job.brief)
    ending = Ending(How.STOPPED, reason="The run was interrupted.")
    supervisor = _Supervisor(RunGate(gate, job), preset, on_message, on_output)
    try:
        ending = supervisor.run(should_stop, meanwhile)
    except CouldNotStart as error:
        ending = Ending(How.COULD_NOT_START, reason=str(error))
    finally:
        ending = replace(supervisor.with_observations(ending), tampering=patiently(gate.ledger, seals.broken))
        try:
            patiently(gate.ledger, lambda: record_ending(gate.ledger, job, ending))
        except NightlatchError as error:
            if isinstance(error, Unavailable) and gate.ledger.chain.url:
                raise
            ending = replace(ending, tampering=(*ending.tampering, f"This could not be recorded: {error}"))
    return ending


class _Supervisor:
    def __init__(
        self,
        gate: RunGate,
        preset: Preset | None,
        on_message: Callable[[Message], str] | None,
        on_output: Callable[[str], None] | None,
    ) -> None:
        self._gate, self._job, self._preset = gate, gate.job, preset
        self._switchboard = switchboard = Switchboard(gate, Counter(gate, on_message))
        reader = preset.reader() if preset else None
        self._watch = Watch(gate, reader, on_output, lambda: switchboard.has_reported)
        self._sandbox = Sandbox()
        self._withheld: tuple[str, ...] = ()

    def run(self, should_stop: Callable[[], object] | None, meanwhile: Callable[[], None]) -> Ending:
        job, watch = self._job, self._watch

        def has_to_end() -> object:
            meanwhile()
            return (should_stop and should_stop()) or watch.should_stop()

        if obstacle := watch.obstacle():
            return Ending(obstacle[0], reason=obstacle[1])
        with ExitStack() as stack:
            address = stack.enter_context(self._switchboard.listening())
            command = self._open_sandbox(address, stack)
            process = self._sandbox.start(command)
            try:
                finished = process.wait(job.timeout, has_to_end)
                watch.finish()
                if self._switchboard.has_reported:
                    self._gate.pause_run(job.run)  # while the sandbox's placeholders are still in place
            except NightlatchError as error:
                return Ending(How.STOPPED, process.end().exit_code, f"The guard's state failed: {error}")
        return self._ending(finished)

    def with_observations(self, ending: Ending) -> Ending:
        progress = self._watch.progress
        return replace(
            ending,
            money=progress.money,
            tokens=progress.tokens,
            hooked=self._switchboard.has_reported,
            withheld=self._withheld,
            blocked=self._sandbox.blocked,
        )

    def _open_sandbox(self, address: Path, stack: ExitStack) -> Command:
        gate, job = self._gate, self._job
        argv = list(job.command)
        if self._preset:
            hook = hook_command(self._preset.name, gate.workspace, gate.ledger.chain.state)
            try:
                argv = self._preset.command(hook, job.folder, job.command)
            except NightlatchError as error:
                raise CouldNotStart(str(error)) from error
        env = {name: value for name, value in os.environ.items() if name not in _KEYS_TO_THE_TEAM}
        env |= {**job.env, SOCKET_VARIABLE: str(address)}
        env |= {TEAM_VARIABLE: "1"} if gate.ledger.chain.url else {}
        env |= {CONFINED_VARIABLE: "1"} if job.confined else {}
        known = (self._preset or preset_for(argv[0])) if job.confined else None
        needs = known.needs(env) if known else Needs()
        command = Command(
            argv,
            job.cwd or job.folder,
            {**needs.set_env, **env},
            stdin=(job.brief or "").encode(errors="replace"),
            on_output=self._watch.read,
            streams=(0, 1, 2) if job.brief is None else None,
        )
        confinement = confinement_for(gate, job, needs, address.parent) if job.confined else None
        self._sandbox = stack.enter_context(Sandbox(confinement, [command]))
        if confinement:
            self._withheld = tuple(withheld(env, confinement.passed_env))
            gate.analyse = stack.enter_context(closing(InsideView(self._sandbox))).analyse
        return command

    def _ending(self, finished: Finished) -> Ending:
        progress = self._watch.progress
        summary = (progress.summary or finished.output)[-_SUMMARY_CHARACTERS:]
        how, reason = self._cause(finished)
        resets_at = progress.resets_at if how is How.USAGE_LIMIT else None
        return Ending(how, finished.exit_code, reason, summary, resets_at)

    def _cause(self, finished: Finished) -> tuple[How, str]:
        progress = self._watch.progress
        if finished.stopped:
            return self._watch.interruption or (How.STOPPED, "The run was stopped.")
        if finished.timed_out:
            return How.TIMED_OUT, f"The agent was ended after {spell_seconds(self._job.timeout or 0)}."
        if self._gate.over_budget:
            return How.BUDGET_SPENT, self._gate.over_budget
        if self._preset and not self._switchboard.has_reported and (progress.at_work or finished.ok):
            return How.NO_HOOKS, NO_HOOKS
        if progress.limited:
            return How.USAGE_LIMIT, "The model's provider has reached its usage limit."
        if self._preset and not (progress.at_work or finished.ok):
            said = progress.summary or finished.output.strip().rpartition("\n")[2]
            return (
                How.COULD_NOT_START,
                f"{self._preset.program} ended before its model answered: {said[:300]}",
            )
        return How.EXITED, ""
