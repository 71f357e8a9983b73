"""One agent process for one phase, between two restore points."""

import os
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nightlatch.guard.gate import Gate
from nightlatch.guard.memory import RunMemory
from nightlatch.hosts.presets import load_preset
from nightlatch.model.errors import NightlatchError
from nightlatch.runs import shared_diffs, supervision, voice
from nightlatch.runs.briefs import write_brief
from nightlatch.runs.journal import ORDERS_CHANGED, Journal
from nightlatch.runs.locks import Lock
from nightlatch.runs.moves import KINDS, AgentEnded, AgentStarted, Ending
from nightlatch.runs.site import Site
from nightlatch.runs.supervision import How
from nightlatch.runs.task_file import Orders
from nightlatch.scoring import matches
from nightlatch.scoring.files import vacate
from nightlatch.undo.actions import Doubt, find_actions

USAGE_WAIT_SECONDS = 15 * 60
"""When the provider does not say when its limit lifts."""
_LEAST_WAIT_SECONDS = 2
_ENDINGS = {
    How.STOPPED: Ending.INTERRUPTED,
    How.BUDGET_SPENT: Ending.OVER_BUDGET,
    How.USAGE_LIMIT: Ending.USAGE_LIMIT,
    How.NO_HOOKS: Ending.UNGUARDED,
    How.COULD_NOT_START: Ending.CRASHED,
}


def agent_name(orders: Orders) -> str:
    return orders.task.agent.preset or Path(orders.task.agent.command[0]).name


def require_agent(orders: Orders, folder: Path) -> None:
    agent = orders.task.agent
    program = load_preset(agent.preset).program if agent.preset else agent.command[0]
    if not shutil.which(folder / program if os.sep in program else program, path=_agent_path()):
        raise NightlatchError(
            f"{orders.path}: The agent's program {program!r} is not there, or cannot be run."
        )


@dataclass(frozen=True)
class Turns:
    gate: Gate
    journal: Journal
    site: Site
    confined: bool
    on_output: Callable[[str], None] | None

    def take(self) -> None:
        journal, job = self.journal, self._job()
        before, orders_before = self.site.take(), self._edition_on_disk()
        with Lock(self.gate.ledger, journal.orders.path).beating():
            started = journal.record(AgentStarted(journal.state.phase, before), edition=orders_before)
            for check in journal.orders.workflow.phase(journal.state.phase).gate.verdict:
                if check.file and (self.site.folder / check.file).is_file():
                    vacate(self.site.folder, check.file)  # an earlier verdict was on other work
            worked = sum(event.body.get("seconds", 0) for event in journal.events(KINDS[AgentEnded]))
            RunMemory(self.gate.ledger, journal.run).resume_after(worked)
            ending = supervision.supervise(
                self.gate, job, on_message=self._hear, on_output=self.on_output, meanwhile=self._saver()
            )
        after = self.site.take()
        self._note_changed_orders()
        how, detail = self._read(ending, did_nothing=not self.site.keeper.changed_files(before, after))
        wait = (
            max(_LEAST_WAIT_SECONDS, ending.resets_at - time.time())
            if ending.resets_at
            else USAGE_WAIT_SECONDS
        )
        not_before = time.time() + wait if how is Ending.USAGE_LIMIT else 0
        is_shared = job.preset and ending.hooked and not self.site.worktree
        theirs = self._unaccounted(before, after, started.seq) if is_shared else ()
        self._share_diff(after)
        journal.record(
            AgentEnded(after, how, detail, not_before, theirs),
            said=ending.summary,
            seconds=time.time() - started.at,
        )

    def close_interrupted(self) -> None:
        """What was written after the runner died is a person's, and no rollback takes it."""
        died, theirs = self.site.aftermath(self.journal.state.working_from)
        self._note_changed_orders()
        after = self.site.take()
        self._share_diff(after)
        self.journal.record(
            AgentEnded(after, Ending.INTERRUPTED, "The runner was cut off.", 0, theirs),
            seconds=max(0, died - self.journal.events(KINDS[AgentStarted])[-1].at),
        )

    def _saver(self) -> Callable[[], None]:
        last = time.monotonic()

        def save() -> None:
            nonlocal last
            if time.monotonic() - last > self.site.checkpoint_seconds:
                with suppress(NightlatchError):  # only the point after the agent has to succeed
                    self.site.take()
                last = time.monotonic()

        return save

    def _share_diff(self, after: str) -> None:
        state = self.journal.state
        before = state.shifts[0].before if state.shifts else state.working_from
        shared_diffs.share(self.journal, self.site.points, before, after)

    def _job(self) -> supervision.Job:
        orders, state = self.journal.orders, self.journal.state
        task, phase = orders.task, orders.workflow.phase(state.phase)
        role = orders.workflow.role(phase)
        return supervision.Job(
            self.journal.run,
            self.site.folder,
            self.confined,
            command=(*task.agent.command, *task.agent.args),
            preset=task.agent.preset,
            brief=write_brief(self.journal),
            role=supervision.Role(
                phase.role,
                may_change=lambda path: role.may_change(path) or role.leads_to_own(path),
                may_read=lambda path: not matches(path, role.never_reads),
                never_uses=role.never_uses,
            ),
            timeout=task.agent.timeout,
            hidden=(orders.holdout,) if orders.holdout else (),
            env={"PATH": _agent_path(), "NIGHTLATCH_PHASE": phase.name, "NIGHTLATCH_NOTES": orders.notes},
        )

    def _hear(self, message: supervision.Message) -> str:
        fields: dict[str, object] = {**message.texts, "verb": message.kind}
        if "rejected" in message.texts:
            fields["rejected"] = message.texts["rejected"].splitlines()
        return voice.hear(self.journal, fields)

    def _read(self, ending: supervision.Ending, *, did_nothing: bool) -> tuple[Ending, str]:
        if ending.tampering:
            return Ending.UNGUARDED, " ".join(ending.tampering)
        if reason := voice.reason_for_giving_up(self.journal):
            spent = f" ({ending.reason} Raise it before you resume.)" * (ending.how is How.BUDGET_SPENT)
            return Ending.GAVE_UP, reason + spent
        if ending.how is How.EXITED and ending.exit_code and did_nothing:
            last_line = ending.summary.strip().rpartition("\n")[2][:300]
            return Ending.CRASHED, f"It exited with code {ending.exit_code} and changed nothing. {last_line}"
        return _ENDINGS.get(ending.how, Ending.FINISHED), ending.reason

    def _unaccounted(self, before: str, after: str, since: int) -> tuple[str, ...]:
        """A preset's every call passes the guard, so a change that none of them made is somebody else's."""
        actions = find_actions(self.gate.ledger, run=self.journal.run, after=since)
        made = {
            change.name for action in actions for change in action.changes if change.doubt != Doubt.UNLIKELY
        }
        return tuple(
            change.name for change in self.site.points.changes(before, after) if change.name not in made
        )

    def _note_changed_orders(self) -> None:
        """The run goes by its own copy, but the next one would not."""
        orders, now = self.journal.orders, self._edition_on_disk()
        if now not in (orders.edition, self.journal.events(KINDS[AgentStarted])[-1].body["edition"]):
            self.journal.note(ORDERS_CHANGED, {"file": str(orders.path), "edition": now})

    def _edition_on_disk(self) -> str:
        try:
            return Orders.read(self.journal.orders.path).edition
        except NightlatchError:
            return ""


def _agent_path() -> str:
    """Ends in the folder of our own command, so that the agent can always run `nightlatch ask`."""
    return os.pathsep.join(dict.fromkeys((*os.get_exec_path(), str(Path(sys.executable).parent))))
