"""The one path: call, effects, decide, restore point, ledger commit, answer.

Invariants:
- No call is allowed before its verdict, and any restore point that it needs, are on disk.
- A verdict is reached and recorded in one transaction, with whatever limit or approval it uses up.
- An error is raised, never answered with an allowance.
"""

import os
import time
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nightlatch.approvals import news, refusals, requests
from nightlatch.approvals.binding import Touched
from nightlatch.approvals.previews import Declared
from nightlatch.approvals.survey import survey
from nightlatch.guard import messages
from nightlatch.guard.admission import Admission, Answer, Groundwork
from nightlatch.guard.copies import copies_to_come
from nightlatch.guard.couriers import ensure_courier, ensure_errand_runner
from nightlatch.guard.judge import Examined, Judge, Judged
from nightlatch.guard.memory import REVIEWED, RunMemory
from nightlatch.guard.policies import Edition, Policies
from nightlatch.guard.receipts import Repeated
from nightlatch.guard.results import record_result
from nightlatch.guard.stakes import paths_at_stake
from nightlatch.ledger.askers import Asker
from nightlatch.ledger.calls import call_fields
from nightlatch.ledger.chain import Chain
from nightlatch.ledger.connection import connection_of
from nightlatch.ledger.ledger import Ledger
from nightlatch.ledger.stores import URL_VARIABLE
from nightlatch.model.calls import SHELL, Call, Outcome
from nightlatch.model.effects import Effect, Level
from nightlatch.model.errors import Denied, NightlatchError
from nightlatch.model.places import POLICY_FILE, find_workspace, state_folder
from nightlatch.model.verdicts import Decision, Verdict
from nightlatch.undo import retention
from nightlatch.undo.recorder import SILENT_SECONDS, Recorder

if TYPE_CHECKING:
    from nightlatch.guard.remote import Remote

_NO_WORKSPACE = "no-workspace"


class Gate:
    """One workspace's guard. Long-lived, and safe across threads and processes."""

    def __init__(self, workspace: Path, state: Path | None = None, url: str | None = None) -> None:
        """`url` is a team's database. Empty means the state folder's own, and None asks the environment."""
        self.workspace = workspace.resolve()
        self.ledger = Ledger(Chain(state.resolve() if state else state_folder(), url), str(self.workspace))
        self.policies = Policies(self.ledger)
        self.judge = Judge(self.ledger)
        self._recorders: dict[int, Recorder] = {}
        self._remote: Remote | None = None
        self._groundwork = Groundwork(self.survey, self.save)
        ensure_courier(self.ledger)

    @classmethod
    def around(cls, folder: Path) -> "Gate":
        workspace = find_workspace(folder) or _adopted_above(folder.resolve())
        if workspace is None and os.environ.get(URL_VARIABLE, "").strip():
            return cls.without_workspace()
        if workspace is None:
            raise NightlatchError(
                f"No {POLICY_FILE} in {folder.resolve()} or above it. Run `nightlatch init` first."
            )
        return cls(workspace)

    @classmethod
    def without_workspace(cls) -> "Gate":
        """For a team's server, or a person who has the database and no copy of the project."""
        gate = cls(state_folder() / _NO_WORKSPACE)
        gate.workspace.mkdir(exist_ok=True)
        return gate

    @property
    def has_workspace(self) -> bool:
        return self.workspace != self.ledger.chain.state / _NO_WORKSPACE

    def require_workspace(self) -> None:
        if not self.has_workspace:
            raise NightlatchError(
                f"That takes the project's files. Run it in a folder that has {POLICY_FILE}."
            )

    @property
    def recorder(self) -> Recorder:
        largest = self.policies.in_force().policy.restore_points.max_file_bytes
        if largest not in self._recorders:
            self._recorders = {largest: Recorder.at(self.ledger, self.workspace, largest)}
        return self._recorders[largest]

    def explain(
        self, call: Call, declared: Declared | None = None, effects: tuple[Effect, ...] = ()
    ) -> Judged:
        """The verdict that the call would get. Records nothing."""
        return self.judge.judge(self.judge.examine(call, self.policies.in_force(), declared, effects))

    @property
    def remote(self) -> "Remote | None":
        """The team's server, for a workspace that is connected to one."""
        connection = connection_of(self.ledger)
        if connection is None:
            return None
        if self._remote is None or self._remote.connection != connection:
            from nightlatch.guard.remote import Remote

            self._remote = Remote(self, connection)
        return self._remote

    def ask(self, call: Call, declared: Declared | None = None, effects: tuple[Effect, ...] = ()) -> Answer:
        try:
            authority = self.ledger.remember(self, self._authority)
            if isinstance(authority, Edition):
                examined = self.judge.examine(call, authority, declared, effects)
                answer = Admission(self.ledger, self.judge, examined, self._groundwork).answer()
            else:
                answer = authority.ask(call, declared, effects)
        except Repeated:
            raise
        except Exception as error:
            self._record_failure(call, error)
            raise
        is_held_command = answer.verdict.decision is Decision.HOLD and call.tool == SHELL and not declared
        if is_held_command and (self.ledger.chain.url or not isinstance(authority, Edition)):
            ensure_errand_runner(self.ledger)
        return answer

    def _authority(self) -> "Remote | Edition":
        return self.remote or self.policies.in_force()

    def survey(self, examined: Examined) -> list[Touched]:
        declared, workspace = examined.declared, self.ledger.workspace
        is_guessed = examined.hides_its_files and not (declared and declared.preview)
        named = paths_at_stake(examined.call, workspace) if is_guessed else []
        return survey(examined.effects, declared, workspace, named, examined.call.run)

    def save(self, examined: Examined) -> dict[str, Any]:
        call, declared, policy = examined.call, examined.declared or Declared(), examined.edition.policy
        if declared.saves_rows:
            return {}
        fields = self.recorder.prepare(examined.effects, call.env)
        copies = copies_to_come(call, examined.effects, declared.sensitive, policy, self.ledger.workspace)
        memory = RunMemory(self.ledger, call.run)
        memory.forget_unwritten(SILENT_SECONDS)
        if copies and not (self.remote or declared.remote):
            memory.expect_copies(copies)
            fields["copies_to_come"] = copies
        return fields

    def report(self, call: Call, outcome: Outcome, answer_id: str = "", *, untrusted: bool = False) -> None:
        """How an allowed call ended. A host that has no `answer_id` repeats the call instead."""
        policy = self.policies.in_force().policy
        result = record_result(
            self.ledger, lambda: self.recorder, policy, call, outcome, answer_id, untrusted=untrusted
        )
        if remote := self.remote:
            remote.report(self.ledger.whole(result), outcome, untrusted=untrusted)

    def begin_run(self, run: str, agent: str) -> str:
        """Returns what the agent has yet to hear of a person's decisions."""
        RunMemory(self.ledger, run).note_activity(agent)
        ensure_courier(self.ledger)
        if self.remote or self.ledger.chain.url:
            ensure_errand_runner(self.ledger)  # the last one may have gone with a restart
        requests.record_expiries(self.ledger, [requests.Stage.PENDING])  # `news` sees to the approved
        return messages.news(self.news(run, agent))

    def news(self, run: str, agent: str, *, keep: bool = False) -> list[str]:
        """`keep` leaves unread what is in this machine's ledger."""
        requests.record_expiries(self.ledger, [requests.Stage.APPROVED])  # or it would invite a futile call
        own = news.deliver(self.ledger, run, agent, keep=keep)
        return own + (remote.news(run) if (remote := self.remote) else [])

    def note_task(self, run: str, text: str) -> None:
        RunMemory(self.ledger, run).note_task(text)
        if remote := self.remote:
            remote.note_task(run, text)

    def add_usage(self, run: str, money: Decimal | None, tokens: int | None, agent: str = "") -> None:
        RunMemory(self.ledger, run).add_usage(money, tokens, agent=agent)
        if remote := self.remote:
            remote.add_usage(run, money, tokens)

    def hold_in_other_runs(self, request: requests.Request, reason: str) -> None:
        held_under = self.policies.earlier(request.asked.body["policy"])
        refusals.hold_in_other_runs(request, reason, self.policies.in_force().policy, held_under)

    def pause_run(self, run: str) -> None:
        self.recorder.settle(run=run)

    def tidy(self) -> None:
        """Lets requests, payloads and restore points expire, and keeps the last under their disk cap."""
        requests.record_expiries(self.ledger)
        with self.ledger.transaction():
            self.ledger.chain.payloads.expire(time.time())
        terms = self.policies.in_force().policy.restore_points
        reviewed = {run.name for run in self.ledger.subjects("run", status=REVIEWED)}
        retention.enforce(self.recorder, terms.keep_seconds, terms.max_total_bytes, reviewed)

    def _record_failure(self, call: Call, error: Exception) -> None:
        """So that the morning shows it, unless the ledger is what failed."""
        rule, reason = "guard.error", f"The guard could not judge the call: {error}"
        if isinstance(error, Denied) and error.rule:
            rule, reason = error.rule, str(error)
        verdict = Verdict(Decision.DENY, Level.L3, rule, reason, undoable=False)
        with suppress(Exception), self.ledger.transaction():
            RunMemory(self.ledger, call.run).note_activity(call.agent)
            body = {
                **call_fields(call),
                **verdict.to_json(),
                "effects": [],
                **Asker.here(self.ledger).fields(),
            }
            self.ledger.append("call", body, run=call.run, subject=f"refusal:{call.run}", status="refused")


def _adopted_above(folder: Path) -> Path | None:
    """A workspace that has lost its policy file, so that `undo` can bring the file back."""
    chain = Chain(state_folder())
    places = (folder, *folder.parents)
    return next((place for place in places if Policies(Ledger(chain, str(place))).was_adopted_here()), None)
