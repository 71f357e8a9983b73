"""Whether work was handed over whole, decided with an alternative in view, and proved."""

import time
from collections.abc import Iterator

from nightlatch.approvals.requests import Stage, find_requests
from nightlatch.audit.items import FRESH_SECONDS, Mark, mark
from nightlatch.audit.tasks import all_tasks
from nightlatch.guard.gate import Gate
from nightlatch.guard.memory import UNREVIEWED
from nightlatch.ledger.ledger import Ledger
from nightlatch.runs import state
from nightlatch.runs.journal import TOPIC, Journal
from nightlatch.runs.locks import Lock
from nightlatch.runs.results import gate_results
from nightlatch.runs.voice import DECIDED
from nightlatch.scoring import Producer, Status
from nightlatch.undo import actions


def handoffs(gate: Gate) -> Mark:
    doubts = [text for task in _at_rest(gate.ledger) for text in _left_undone(task)]
    advice = "`nightlatch review` shows what each task waits for."
    return mark("No task has stopped halfway through a handoff.", doubts=doubts, advice=advice)


def _at_rest(ledger: Ledger) -> Iterator[Journal]:
    """The tasks that are neither finished nor being worked on."""
    for status in (state.Status.WAITING, state.Status.RUNNING):
        tasks = all_tasks(ledger, status=status)
        yield from (task for task in tasks if not Lock(ledger, task.orders.path).is_held())


def _left_undone(task: Journal) -> Iterator[str]:
    """One phase hands over to the next in files, such as a dispatch or a return."""
    for judgement in gate_results(task)[-1:]:
        for item in judgement.result.evidence:
            if item.producer is Producer.AGENT_FILE and item.status is not Status.PASS:
                lacks = " ".join(item.findings) or item.summary
                yield f"In run {task.run}, the handoff from {judgement.phase} is incomplete: {lacks}"
    if task.state.working_from:
        yield f"In run {task.run}, the agent of {task.state.phase} took the work and never handed it back."


def decisions(gate: Gate) -> Mark:
    since = time.time() - FRESH_SECONDS
    recent = [event for event in gate.ledger.events(kind=DECIDED) if event.at > since]
    doubts = [
        f"In run {event.run}, a decision names no rejected option: {event.body['text']}"
        for event in recent
        if not event.body["rejected"]
    ]
    sound = (
        f"Each names what it rejected ({len(recent):,} in all)." if recent else "None was recorded lately."
    )
    return mark(sound, doubts=doubts)


def claims(gate: Gate) -> Mark:
    ledger = gate.ledger
    doubts = [
        f"The task of run {task.run} is unverified: it has not passed {task.state.phase}."
        for task in _at_rest(ledger)
        if task.state.phase
    ]
    unreviewed = [run.name for run in ledger.subjects("run", status=UNREVIEWED)]
    doubts += [text for run in unreviewed for text in _unproved(ledger, run)]
    doubts += [
        f"Nobody knows whether the approved request {request.id} took effect."
        for request in find_requests(ledger, status=Stage.RUNNING)
        if request.outcome_unknown and request.run in unreviewed
    ]
    return mark("Nothing rests on an agent's word alone.", doubts=doubts, advice="nightlatch review")


def _unproved(ledger: Ledger, run: str) -> Iterator[str]:
    done = actions.find_actions(ledger, run=run)
    standing = any(action.changes and action.status is not actions.Status.UNDONE for action in done)
    if standing and ledger.subject(TOPIC, run) is None:
        yield f"The work of run {run} is unverified: no gate has checked it, and nobody has reviewed it."
    for action in done:
        if action.status is actions.Status.UNKNOWN:
            yield f"Action {action.id} of run {run} never reported how it ended."
