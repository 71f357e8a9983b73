"""Reads tasks back, for the terminal, the page and the audit. Nothing here moves a task on."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from nightlatch.approvals.requests import Request, Stage, has_asked, unexpired
from nightlatch.approvals.since import overtaken_by_policy
from nightlatch.guard import switches
from nightlatch.guard.gate import Gate
from nightlatch.ledger.ledger import Ledger
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.calls import SHELL
from nightlatch.model.errors import NightlatchError
from nightlatch.model.events import Event, timestamp
from nightlatch.model.text import one_line
from nightlatch.runs import moves, shared_diffs, voice
from nightlatch.runs.homes import at_work, worker_of
from nightlatch.runs.journal import TOPIC, Journal
from nightlatch.runs.moves import KINDS, Need
from nightlatch.runs.reliability import Attempt, Reliability, measure
from nightlatch.runs.results import Judgement, gate_results
from nightlatch.runs.site import Site
from nightlatch.runs.state import Status
from nightlatch.runs.summaries import Decision, PersonCall, Proof, RejectedOption, TaskSummary
from nightlatch.runs.timeline import CALL_LABELS, Moment, moment

_LAST_WORDS = 1000
_CHOICES = {
    Need.PAUSED: {
        "approve {id}": "resume, with fresh retries",
        "redirect {id} --reason TEXT": "resume, with your words in the brief",
        "reject {id} --reason TEXT": "abort, and roll the work back",
    },
    Need.QUESTION: {
        "answer {id} TEXT": "answer it",
        "approve {id}": "say yes",
        "reject {id} --reason TEXT": "say no",
    },
    Need.SCOPE: {
        "approve {id}": "make it part of the task",
        "reject {id} --reason TEXT": "keep it out; a changed file is put back",
    },
    Need.RELEASE: {
        "approve {id}": "release it",
        "redirect {id} --phase PHASE --reason TEXT": "have it reworked from that phase",
        "reject {id} --reason TEXT": "abort, and roll the work back",
    },
}


def task_runs(ledger: Ledger) -> list[str]:
    """Oldest first."""
    return [subject.name for subject in ledger.subjects(TOPIC)]


def current_tasks(gate: Gate, unreviewed: Collection[str]) -> list[TaskSummary]:
    """Those for the morning: an unfinished task stays there, reviewed or not."""
    unfinished = (Status.WAITING, Status.RUNNING)
    tasks = gate.ledger.subjects(TOPIC)
    return [
        summarise(gate, task.name) for task in tasks if task.name in unreviewed or task.status in unfinished
    ]


def open_calls(ledger: Ledger) -> list[PersonCall]:
    unfinished = (
        task for status in (Status.WAITING, Status.RUNNING) for task in ledger.subjects(TOPIC, status=status)
    )
    return sorted(
        (call for task in unfinished for call in _calls(Journal(ledger, task.name))), key=lambda call: call.at
    )


def find_call(ledger: Ledger, name: str) -> PersonCall | None:
    event = ledger.event(id=name)
    return _call(Journal(ledger, event.run), event) if event and event.kind == KINDS[moves.Called] else None


def timeline(ledger: Ledger, run: str) -> list[Moment]:
    return list(filter(None, map(moment, Journal(ledger, run).events())))


def summarise(gate: Gate, run: str) -> TaskSummary:
    ledger = gate.ledger
    live = Journal(ledger, run)
    status, journal = _status(live), live.snapshot()  # the status also goes by who holds the run right now
    state, orders, gates = journal.state, journal.orders, gate_results(journal)
    standing, stale = _standing(journal), is_stale(gate, journal)
    latest = standing[-1].result if standing else None
    ends = journal.events(KINDS[moves.AgentEnded])
    verified = journal.events(KINDS[moves.Verified]) if status is Status.VERIFIED else []
    return TaskSummary(
        run=run,
        file=str(orders.path),
        goal=journal.start.body["goal"],
        workflow=orders.workflow.name,
        route=state.route if orders.workflow.has_routes else "",
        status="stale" if verified and stale else status,
        verified=bool(verified) and not stale,
        stale=stale,
        phase="" if state.outcome else state.phase,
        round=state.round,
        attempts=len(journal.events(KINDS[moves.AgentStarted])),
        failures=sum(not judgement.passed for judgement in gates),
        errors=len(journal.events(KINDS[moves.GateBroke]))
        + sum(e.body["ending"] == moves.Ending.CRASHED for e in ends),
        branch=verified[-1].body["branch"] if verified else "",
        changed=latest.changed if latest and state.shifts else (),
        sign_off=latest.sign_off if latest and state.shifts else (),
        evidence=tuple(proof for judgement in standing for proof in proofs(judgement)),
        agent_said=ends[-1].body.get("said", "").strip()[-_LAST_WORDS:] if ends else "",
        tampering=tuple(
            dict.fromkeys(
                redact_text(item.summary) for g in gates for item in g.result.evidence if item.tampering
            )
        ),
        discarded=tuple(event.id for event in journal.events(KINDS[moves.Discarded])),
        not_rolled_back=tuple(
            dict.fromkeys(
                left for event in journal.events(KINDS[moves.RolledBack]) for left in event.body["left"]
            )
        ),
        calls=tuple(_calls(journal)),
        suggestions=tuple(dict.fromkeys(event.body["text"] for event in journal.events(voice.SUGGESTED))),
        decisions=tuple(map(_decision, journal.events(voice.DECIDED))),
        warnings=journal.warnings,
        on_workers=journal.is_queued,
        worker=worker_of(journal),
        elsewhere=_elsewhere(journal),
        stopped="" if state.outcome else _why_stopped(ledger, run),
        held=tuple(_held(ledger, run)),
        unmade=tuple(unmade(gate, journal)),
    )


def _why_stopped(ledger: Ledger, run: str) -> str:
    for switch, word, command in (
        (switches.stop_button(ledger.chain), "Stopped", "resume"),
        (switches.run_stop(ledger, run), "Stopped", f"resume {run}"),
        (switches.freeze(ledger), "Frozen", "thaw"),
    ):
        if reason := switch.reason():
            return f"{word} ({one_line(reason, 200)}) until `nightlatch {command}`."
    return ""


def _held(ledger: Ledger, run: str) -> Iterator[str]:
    """Also those that an earlier run opened, and that this one asked for again."""
    for subject in ledger.subjects("request", status=Stage.PENDING):
        if has_asked(ledger, run, subject.name) and Request.load(ledger, subject).stage is Stage.PENDING:
            yield subject.name


def unmade(gate: Gate, journal: Journal) -> Iterator[str]:
    """Of a task that has ended. A command takes no agent, and an approval under an earlier policy is void."""
    for request in unexpired(gate.ledger, Stage.APPROVED, run=journal.run) if journal.state.outcome else ():
        is_void = any(overtaken_by_policy(request, gate.policies.in_force().version))
        if request.asked.body["tool"] != SHELL and not is_void:
            yield request.id


def _status(journal: Journal) -> str:
    if journal.is_aborted and not journal.is_here:
        return Status.ABORTED
    if journal.state.status is not Status.RUNNING or at_work(journal):
        return journal.state.status
    if journal.is_queued:
        return "queued"
    was_cut_off = journal.was_cut_off and not isinstance(journal.last_move, moves.SentBack)
    return "interrupted" if was_cut_off else "ready"


def _elsewhere(journal: Journal) -> str:
    return "" if journal.is_here or journal.is_queued else ":".join(filter(None, journal.home))


def is_stale(gate: Gate, journal: Journal) -> bool:
    """Whether work that has passed every gate has changed since. What cannot be compared here has.

    Of files on another machine, the evidence speaks as they were verified.
    """
    state = journal.state
    if state.phase or not journal.is_here:
        return False
    try:
        site = Site.of(gate, journal)
        if site.worktree and state.outcome:
            return bool(site.worktree.tip() != journal.events(KINDS[moves.Verified])[-1].body["commit"])
        return bool(site.changed_since(state.passed[-1].point))
    except NightlatchError:
        return True


def work_diff(gate: Gate, run: str) -> str:
    """From the start to the latest gate or agent."""
    journal = Journal(gate.ledger, run)
    shifts = journal.state.shifts
    return _diff(gate, journal, shifts[0].before, shifts[-1].after) if shifts else ""


def attempt_diff(gate: Gate, name: str) -> str | None:
    """None if no discarded attempt has that id."""
    event = gate.ledger.event(id=name, kind=KINDS[moves.Discarded])
    if event is None:
        return None
    return _diff(gate, Journal(gate.ledger, event.run), event.body["since"], event.body["kept"])


def find_attempt(gate: Gate, name: str) -> tuple[Journal, str]:
    """A discarded attempt's task, and the point that holds its files."""
    event = gate.ledger.event(id=name, kind=KINDS[moves.Discarded])
    if event is None:
        raise NightlatchError(f"There is no discarded attempt {name}. `nightlatch tasks RUN` lists them.")
    return Journal(gate.ledger, event.run), event.body["kept"]


def export_point(gate: Gate, journal: Journal, point: str, folder: Path) -> None:
    if not journal.is_here:
        raise NightlatchError(f"The files of run {journal.run} are in {_elsewhere(journal)}. Do that there.")
    Site.of(gate, journal).points.export(point, folder)


def often_rejected(ledger: Ledger) -> list[RejectedOption]:
    """The options that decisions have turned down more than once, most often first."""
    times: Counter[str] = Counter()
    latest: dict[str, tuple[str, str]] = {}
    for run in task_runs(ledger):
        for decision in map(_decision, map(ledger.whole, ledger.events(run=run, kind=voice.DECIDED))):
            options = {
                " ".join(option.casefold().split()).rstrip("."): option for option in decision.rejected
            }
            times.update(options.keys())
            latest |= {key: (option, decision.why) for key, option in options.items()}
    return [
        RejectedOption(latest[key][0], count, latest[key][1])
        for key, count in times.most_common()
        if count > 1
    ]


def reliability(ledger: Ledger) -> dict[str, Reliability]:
    """By workflow. A gate that was only run again is not another attempt."""
    attempts: defaultdict[str, list[Attempt]] = defaultdict(list)
    for run in task_runs(ledger):
        journal, repeated = Journal(ledger, run), False
        for _, move in journal.moves():
            if isinstance(move, moves.GatePassed | moves.GateFailed) and not repeated:
                attempts[journal.orders.workflow.name].append(
                    Attempt(move.phase, isinstance(move, moves.GatePassed))
                )
            repeated = isinstance(move, moves.Rechecked)
    return {name: measure(recorded) for name, recorded in attempts.items()}


def _standing(journal: Journal) -> list[Judgement]:
    gates = gate_results(journal, since_redo=True)
    latest = {judgement.phase: judgement for judgement in gates}
    passed = [latest[checkpoint.phase] for checkpoint in journal.state.passed]
    return passed + [judgement for judgement in gates[-1:] if not judgement.passed]


def proofs(judgement: Judgement) -> Iterator[Proof]:
    for item in judgement.result.evidence:
        summary, findings = redact_text(item.summary), tuple(map(redact_text, item.findings))
        yield Proof(
            judgement.phase, item.check, item.status, item.rung, summary, findings, judgement.result.tree
        )


def _calls(journal: Journal) -> list[PersonCall]:
    names = {call.call for call in journal.state.calls}
    return [_call(journal, event) for event in journal.events(KINDS[moves.Called]) if event.id in names]


def _call(journal: Journal, event: Event) -> PersonCall:
    need, text, path = Need(event.body["need"]), event.body["text"], event.body["path"]
    return PersonCall(
        id=event.id,
        run=event.run,
        need=need,
        tool=f"task.{need}",
        args={
            "run": event.run,
            "task": str(journal.orders.path),
            "text": text,
            **({"path": path} if path else {}),
        },
        title=f"{CALL_LABELS[need]} {event.run}",
        text=text,
        at=timestamp(event.at),
        open=any(call.call == event.id for call in journal.state.calls),
        choices={command.format(id=event.id): effect for command, effect in _CHOICES[need].items()},
    )


def _decision(event: Event) -> Decision:
    body = event.body
    return Decision(body["phase"], body["text"], tuple(body["rejected"]), body["why"] or "", body["by"])


def _diff(gate: Gate, journal: Journal, before: str, after: str) -> str:
    if journal.is_here:
        return redact_text(Site.of(gate, journal).points.diff(before, after))
    return shared_diffs.read(journal, before, after)
