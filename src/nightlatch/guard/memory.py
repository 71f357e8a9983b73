"""What the ledger remembers of a run, and that bears on its next call."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from nightlatch.approvals import cautions, grants
from nightlatch.guard import switches
from nightlatch.guard.checkouts import name_in_repository, with_twins
from nightlatch.ledger.ledger import Ledger
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.calls import Call
from nightlatch.model.effects import Effect, Kind
from nightlatch.model.events import Event
from nightlatch.model.people import signed_in
from nightlatch.policy.facts import Grant
from nightlatch.policy.provenance import untrusted_arguments

UNREVIEWED = "unreviewed"
REVIEWED = "reviewed"

_MARKED, _EXPECTED, _NOT_MADE = "marked", "expected", "not made"
_LONGEST_CYCLE = 4
"""A loop over this many different calls still counts as repeating."""
_RECENT_CALLS = 20
_SCHEDULERS = ("CronCreate", "ScheduleWakeup")
"""Claude Code's tools whose `prompt` it submits later."""
_TEXT_KEPT_SECONDS = 30 * 86400


@dataclass(frozen=True)
class Standing:
    started: float | None
    """None for a run that has recorded nothing yet."""
    idle: float
    """Seconds since then in which no agent of a task was at work, which its time budget leaves out."""
    unreviewed: bool
    confined: bool
    stopped: str
    frozen: str
    tainted: str
    copies: frozenset[str]
    expected_copies: frozenset[str]
    """Of calls that have not reported back, and may have written nothing."""
    granted: tuple[grants.Granted, ...]
    cautions: tuple[Event, ...]
    money: Decimal | None
    tokens: int | None

    def grants_at(self, run: str, now: float) -> tuple[Grant, ...]:
        return tuple(it.grant for it in self.granted if it.covers(run, now))

    @property
    def marked(self) -> frozenset[str]:
        expected = self.expected_copies
        return self.copies.union(filter(os.path.isfile, expected)) if expected else self.copies


def marked_at(ledger: Ledger, seq: int) -> Iterator[str]:
    """The copies that there were before that event."""
    for mark in ledger.subjects("copy"):
        earlier = ledger.events(subject=f"copy:{mark.name}", before=seq, newest_first=True)
        status = next((event.status for event in earlier), "")
        if status == _MARKED or (status == mark.status == _EXPECTED and os.path.isfile(mark.name)):
            yield mark.name


class RunMemory:
    def __init__(self, ledger: Ledger, run: str) -> None:
        self._ledger = ledger
        self._run = run

    def standing(self) -> Standing:
        return self._ledger.remember(("standing", self._run), self._look_up)

    def _look_up(self) -> Standing:
        ledger, run = self._ledger, self._run
        subject = ledger.subject("run", run)
        start = ledger.event(subject=f"run:{run}", kind="run.started")
        taint = ledger.event(subject=f"taint:{run}")
        usage = ledger.event(subject=f"usage:{run}")
        idle = ledger.event(subject=f"idle:{run}")
        money, tokens = (usage.body["money"], usage.body["tokens"]) if usage else (None, None)
        marks = ledger.subjects("copy")

        def copies(status: str) -> frozenset[str]:
            return with_twins([mark.name for mark in marks if mark.status == status], ledger.workspace, run)

        return Standing(
            started=subject.opened_at if subject else None,
            idle=idle.body["seconds"] if idle else 0,
            unreviewed=subject is not None and subject.status == UNREVIEWED,
            confined=bool(start and start.body["confined"]),
            stopped=switches.why_stopped(ledger, run),
            frozen=switches.freeze(ledger).reason(),
            tainted=taint.body["source"] if taint else "",
            copies=copies(_MARKED),
            expected_copies=copies(_EXPECTED),
            granted=tuple(grants.unrevoked(ledger)),
            cautions=cautions.standing(ledger),
            money=None if money is None else Decimal(money),
            tokens=tokens,
        )

    def start(self, agent: str, *, confined: bool = False) -> None:
        body = {"agent": agent, "confined": confined} | ({"by": signed_in()} if signed_in() else {})
        self._ledger.append("run.started", body, run=self._run, subject=f"run:{self._run}", status=UNREVIEWED)

    def note_activity(self, agent: str) -> None:
        """Puts the run on the next morning's report, if it is not there yet."""
        standing = self.standing()
        if not standing.unreviewed:
            self.start(agent, confined=standing.confined)

    def note_exposure(self, call: Call, effects: Sequence[Effect], *, sensitive_output: bool) -> None:
        """Taints the run before a call that shows it sensitive data can run, and marks any copies."""
        sensitive = [effect for effect in effects if effect.sensitive]
        if not (sensitive or sensitive_output):
            return
        for effect in sensitive:
            if effect.kind is Kind.WRITE and effect.target:
                self.mark_copy(effect.target)
        source = exposure(call, effects, sensitive_output=sensitive_output)
        if source and not self.standing().tainted:
            subject = f"taint:{self._run}"
            self._ledger.append(
                "run.tainted", {"source": source}, run=self._run, subject=subject, status="tainted"
            )

    def mark_copy(self, path: str) -> None:
        """In a team also by its name, since git takes it to clones that lie anywhere."""
        ledger = self._ledger
        for name in filter(None, (path, ledger.chain.url and name_in_repository(path, ledger.workspace))):
            ledger.append("copy.marked", {}, run=self._run, subject=f"copy:{name}", status=_MARKED)

    def expect_copies(self, paths: Sequence[str]) -> None:
        """Marks them until their call reports back."""
        self._restate_copies(paths, (None, _NOT_MADE), _EXPECTED)

    def forget_expected(self, paths: Sequence[str]) -> None:
        self._restate_copies(paths, (_EXPECTED,), _NOT_MADE)

    def forget_unwritten(self, seconds: float) -> None:
        """The files of calls that have been silent this long, so that a later one of that name is no copy."""
        ledger = self._ledger
        if ledger.chain.url or not self.standing().expected_copies:
            return  # in a team, the file may be on another machine
        for mark in ledger.subjects("copy", status=_EXPECTED):
            places = with_twins([mark.name], ledger.workspace, mark.run)
            if time.time() - mark.latest_at > seconds and not any(map(os.path.lexists, places)):
                self.forget_expected([mark.name])

    def _restate_copies(self, paths: Sequence[str], old: Sequence[str | None], new: str) -> None:
        for path in paths:
            with self._ledger.transaction():
                mark = self._ledger.subject("copy", path)
                if (mark.status if mark else None) in old:
                    kind = "copy.expected" if new == _EXPECTED else "copy.not-made"
                    self._ledger.append(kind, {}, run=self._run, subject=f"copy:{path}", status=new)

    def add_usage(
        self, money: Decimal | None, tokens: int | None, event_id: str = "", *, agent: str = ""
    ) -> None:
        with self._ledger.transaction():
            so_far = self.standing()
            if so_far.started is None:  # a run may spend without ever making a call
                self.start(agent)
            all_money = so_far.money if money is None else (so_far.money or 0) + money
            body = {
                "money": None if all_money is None else str(all_money),
                "tokens": so_far.tokens if tokens is None else (so_far.tokens or 0) + tokens,
            }
            self._ledger.append(
                "run.usage",
                body,
                run=self._run,
                subject=f"usage:{self._run}",
                status="observed",
                event_id=event_id,
            )

    def resume_after(self, worked: float) -> None:
        """Of all the time so far, only these seconds count against the budget."""
        now = time.time()
        body = {"seconds": max(0, now - (self.standing().started or now) - worked)}
        self._ledger.append("run.idle", body, run=self._run, subject=f"idle:{self._run}", status="observed")

    def note_task(self, text: str) -> None:
        """Not a prompt that the agent has scheduled for itself, which comes back as the user's."""
        calls = self._ledger.events(run=self._run, kind="call", containing='"prompt":')
        scheduled = (self._ledger.whole(call) for call in calls if call.body["tool"] in _SCHEDULERS)
        own = (call.body["args"].get("prompt") for call in scheduled)
        if not any(isinstance(it, str) and it.strip() == redact_text(text).strip() for it in own):
            self._keep_text("run.task", text)

    def note_untrusted(self, output: str) -> None:
        self._keep_text("run.untrusted-output", output)

    def untrusted_arguments(self, call: Call) -> frozenset[str]:
        outputs = self._texts("run.untrusted-output")
        return (
            untrusted_arguments(call.args, "\n".join(self._texts("run.task")), outputs)
            if outputs
            else frozenset()
        )

    def repeats(self, fingerprint: str, output: str | None = None) -> int:
        """How many times running this call has given the same output, with no change in between."""
        has_advanced = False
        for result in self._ledger.last_events(self._run, "result", _LONGEST_CYCLE):
            if result.body.get("changes"):
                break
            if result.body.get("of") == fingerprint:
                if has_advanced and result.body.get("is_answer"):
                    break
                return int(result.body["repeats"]) if output in (None, result.body["output"]) else 0
            has_advanced |= "advances" in result.body
        return 0

    def is_new(self, fingerprint: str) -> bool:
        results = self._ledger.events(run=self._run, kind="result", newest_first=True, limit=_RECENT_CALLS)
        return all(result.body.get("of") != fingerprint for result in results)

    def _keep_text(self, kind: str, text: str) -> None:
        with self._ledger.transaction():
            digest = self._ledger.keep(text.encode(errors="replace"), _TEXT_KEPT_SECONDS)
            self._ledger.append(kind, {"text": digest}, run=self._run)

    def _texts(self, kind: str) -> list[str]:
        digests = dict.fromkeys(event.body["text"] for event in self._ledger.events(run=self._run, kind=kind))
        return [text.decode() for digest in digests if (text := self._ledger.fetch(digest))]


def exposure(call: Call, effects: Sequence[Effect], *, sensitive_output: bool) -> str:
    """The sensitive thing that the call shows to the agent, if any."""
    if sensitive_output:
        return f"the output of {call.tool}"
    shown = (effect for effect in effects if effect.sensitive and effect.kind is not Kind.WRITE)
    return next((effect.target or effect.summary for effect in shown), "")
