"""Keeps an eye on a working agent: its output, its budget, its hooks and the stop button."""

import time
from collections.abc import Callable
from decimal import Decimal

from nightlatch.guard.memory import RunMemory
from nightlatch.hosts.presets import Progress, Reader
from nightlatch.model.calls import Call
from nightlatch.model.errors import Unavailable
from nightlatch.policy.facts import Facts
from nightlatch.policy.gates import budgets
from nightlatch.runs.leases import reason_to_let_go
from nightlatch.runs.outages import patience, patiently
from nightlatch.runs.supervision.jobs import How
from nightlatch.runs.supervision.run_gate import RunGate

HOOKS_DUE_SECONDS = 60.0
LAST_WORDS_SECONDS = 3.0
"""How long an agent whose budget is spent has to say what is left to do."""
NO_HOOKS = (
    "The agent's hooks never reported in, so nothing was judging its calls and it was stopped. "
    "`nightlatch doctor` names the settings that switch hooks off."
)

_LOOK_SECONDS = 0.25
_LONGEST_LINE = 16 << 20


class Watch:
    def __init__(
        self,
        gate: RunGate,
        reader: Reader | None,
        on_output: Callable[[str], None] | None,
        has_reported: Callable[[], bool],
    ) -> None:
        self._gate, self._reader, self._on_output, self._has_reported = gate, reader, on_output, has_reported
        self._memory = RunMemory(gate.ledger, gate.job.run)
        self.progress = reader.progress if reader else Progress()
        self._recorded = Progress()
        self._unfinished_line = bytearray()
        self._started = self._next_look = self._last_look = time.monotonic()
        self._spent_at: float | None = None
        self.interruption: tuple[How, str] | None = None

    def read(self, output: bytes) -> None:
        self._unfinished_line += output
        if b"\n" in output or len(self._unfinished_line) > _LONGEST_LINE:
            *lines, rest = self._unfinished_line.split(b"\n")
            self._unfinished_line = rest[: _LONGEST_LINE // 2] if len(rest) > _LONGEST_LINE else rest
            for line in lines:
                self._show(bytes(line))

    def should_stop(self) -> bool:
        now = time.monotonic()
        overdue = self.progress.at_work or now - self._started > HOOKS_DUE_SECONDS
        if self._reader and overdue and not self._has_reported():
            self.interruption = (How.NO_HOOKS, NO_HOOKS)
        elif now >= self._next_look:
            self._next_look = now + _LOOK_SECONDS
            self.interruption = self._look(now)
            if self.interruption and self.interruption[0] is How.BUDGET_SPENT:
                self._spent_at = self._spent_at or now
                if now < self._spent_at + LAST_WORDS_SECONDS:
                    self.interruption = None
        return self.interruption is not None

    def obstacle(self) -> tuple[How, str] | None:
        """Why the agent may not work, if anything says so."""
        standing, now = self._memory.standing(), time.time()
        if standing.stopped:
            return How.STOPPED, f"The run was stopped: {standing.stopped}"
        if reason := reason_to_let_go(self._gate.ledger):
            return How.STOPPED, reason
        started = standing.started + standing.idle if standing.started else now
        facts = Facts(now=now, run_started=started, money=standing.money, tokens=standing.tokens)
        policy = self._gate.policies.in_force().policy
        spent = (
            objection.reason.partition(" Stop,")[0] for objection in budgets(Call("", {}), facts, policy)
        )
        reason = next(spent, self._gate.over_budget)
        return (How.BUDGET_SPENT, reason) if reason else None

    def finish(self) -> None:
        if self._unfinished_line:
            self._show(bytes(self._unfinished_line))
        patiently(self._gate.ledger, self._record_usage)

    def _look(self, now: float) -> tuple[How, str] | None:
        try:
            self._record_usage()
            obstacle = self.obstacle()
        except Unavailable:
            if now - self._last_look >= patience(self._gate.ledger):
                raise
            return None
        self._last_look = now
        return obstacle

    def _show(self, line: bytes) -> None:
        text = self._reader.read(line) if self._reader else line.decode(errors="replace")
        if text and self._on_output:
            self._on_output(text)

    def _record_usage(self) -> None:
        money, tokens, recorded = self.progress.money, self.progress.tokens, self._recorded
        more_money = max(Decimal(0), (money or 0) - (recorded.money or Decimal(0)))
        more_tokens = max(0, (tokens or 0) - (recorded.tokens or 0))
        if more_money or more_tokens:
            self._memory.add_usage(more_money or None, more_tokens or None)
            self._recorded = Progress(
                money=(recorded.money or 0) + more_money, tokens=(recorded.tokens or 0) + more_tokens
            )
