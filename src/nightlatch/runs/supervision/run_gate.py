"""The gate as one supervised agent meets it: in its own folder, in its role, and under the run's name."""

import os
import time
from collections.abc import Callable
from dataclasses import replace

from nightlatch.approvals.previews import Declared
from nightlatch.effects.analysis import analyse
from nightlatch.effects.scene import Scene
from nightlatch.guard import messages
from nightlatch.guard.admission import Answer
from nightlatch.guard.gate import Gate
from nightlatch.guard.judge import Judge, Judged
from nightlatch.guard.memory import RunMemory
from nightlatch.ledger.ledger import new_id
from nightlatch.model.calls import Call
from nightlatch.model.effects import Effect, Kind
from nightlatch.model.places import is_within
from nightlatch.model.verdicts import Decision
from nightlatch.policy.values import matches_any
from nightlatch.runs.leases import LeasedLedger, put_under
from nightlatch.runs.supervision.jobs import Job
from nightlatch.undo.recorder import Recorder


class RunGate(Gate):
    def __init__(self, gate: Gate, job: Job) -> None:
        super().__init__(gate.workspace, gate.ledger.chain.state, gate.ledger.chain.url)
        if isinstance(gate.ledger, LeasedLedger):
            put_under(self, gate.ledger.lease, gate.ledger.leaving)
        self.judge = Judge(self.ledger, self._effects)
        self.job = job
        self.folder = job.folder.resolve()
        self.analyse: Callable[[Call, Scene], tuple[Effect, ...]] = analyse
        self.over_budget = ""
        """The reason that a call was last refused for it."""
        self._has_called = False
        self._worktree_recorder: Recorder | None = None

    @property
    def recorder(self) -> Recorder:
        if self.folder == self.workspace:
            return super().recorder
        if self._worktree_recorder is None:
            largest = self.policies.in_force().policy.restore_points.max_file_bytes
            self._worktree_recorder = Recorder.at(self.ledger, self.folder, largest)
        return self._worktree_recorder

    def explain(
        self, call: Call, declared: Declared | None = None, effects: tuple[Effect, ...] = ()
    ) -> Judged:
        call = self.own(call)
        effects = effects or self._effects(call)
        judged = self.judge.judge(self.judge.examine(call, self.policies.in_force(), declared, effects))
        objection = self._objection(call, effects)
        return judged.overruled(Decision.DENY, *objection) if objection else judged

    def ask(self, call: Call, declared: Declared | None = None, effects: tuple[Effect, ...] = ()) -> Answer:
        self._has_called = True
        call = self.own(call)
        try:
            effects = effects or self._effects(call)
        except Exception as error:
            self._record_failure(call, error)
            raise
        if objection := self._objection(call, effects):
            return self._refuse(call, declared, effects, *objection)
        answer = super().ask(call, declared, effects)
        if answer.verdict.rule.startswith("budget.") and not answer.allowed:
            self.over_budget = answer.verdict.reason.partition(" Stop,")[0]
        return answer

    def note_task(self, run: str, text: str) -> None:
        """Once it has made a call, an agent could pass off a tool's words as the person's."""
        if self.job.brief is None and not self._has_called:
            super().note_task(run, text)

    def own(self, call: Call) -> Call:
        job = self.job
        return replace(call, run=job.run, agent=job.preset or call.agent, cwd=call.cwd or str(self.folder))

    def _effects(self, call: Call) -> tuple[Effect, ...]:
        standing = RunMemory(self.ledger, call.run).standing()
        scene = self.policies.in_force().policy.scene(
            str(self.folder),
            str(self.ledger.chain.state),
            standing.started or time.time(),
            standing.marked,
            self.job.confined,
            call.env or os.environ,
        )
        return self.analyse(call, scene)

    def _objection(self, call: Call, effects: tuple[Effect, ...]) -> tuple[str, str] | None:
        """A reason and a rule."""
        role = self.job.role
        who = f"The {role.name} role" if role.name else "This role"
        if matches_any(call.tool, role.never_uses):
            return f"{who} may not use {call.tool}.", "role.tool"
        hidden = [os.path.realpath(path) for path in self.job.hidden]
        for effect in (effect for effect in effects if os.path.isabs(effect.target)):
            if any(is_within(effect.target, path) for path in hidden):
                return f"{effect.target} is kept from the agent.", "role.hidden"
            name = os.path.relpath(effect.target, self.folder)
            if name == "." or not is_within(effect.target, str(self.folder)):
                continue
            if effect.kind is Kind.READ and not role.may_read(name):
                return f"{who} may not read {name}.", "role.path"
            if effect.kind in (Kind.WRITE, Kind.DELETE) and not role.may_change(name):
                return f"{who} may not change {name}.", "role.path"
        return None

    def _refuse(
        self, call: Call, declared: Declared | None, effects: tuple[Effect, ...], reason: str, rule: str
    ) -> Answer:
        examined = self.judge.examine(call, self.policies.in_force(), declared, effects)
        with self.ledger.transaction():
            judged = self.judge.judge(examined)
            if judged.verdict.decision is not Decision.DENY:
                judged = judged.overruled(Decision.DENY, reason, rule)
            event = self.judge.record(
                judged, {}, event_id=new_id(), subject=f"refusal:{call.run}", status="refused"
            )
        return Answer(event.id, judged.verdict, messages.denied(judged.verdict))
