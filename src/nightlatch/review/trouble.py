"""What is red, and which runs stopped halfway."""

from collections.abc import Iterator, Sequence

from nightlatch.approvals.requests import NOES
from nightlatch.audit import standing as audits
from nightlatch.audit.items import Grade
from nightlatch.evals.morning import EvalNews
from nightlatch.evals.redteam import policy_record as redteam
from nightlatch.guard.gate import Gate
from nightlatch.ledger.ledger import Ledger
from nightlatch.review.sections import Red, Refused, Run, Stopped
from nightlatch.runs.findings import findings
from nightlatch.runs.summaries import TaskSummary
from nightlatch.undo.actions import carried_out_as

_ENDING_RULES = ("stop", "freeze", "budget.", "breaker.", "guard.error", "policy.error")
"""Refusals that leave an agent nothing else to try."""


def red(gate: Gate, news: EvalNews, tasks: Sequence[TaskSummary], runs: Sequence[Run]) -> Iterator[Red]:
    mistaken = _approved_by_mistake(gate.ledger)
    for run in runs:
        yield from (Red("tampering", run.id, f"Run {run.id}", sentence) for sentence in run.tampering)
        yield from _still_standing(run, mistaken)
    for task in tasks:
        if task.stale:
            yield Red("stale", task.run, task.goal, "The work has changed since its last gate.")
        for proof in task.evidence:
            if proof.status != "pass" and not task.verified:
                why = " ".join((proof.summary, *proof.findings[:1]))
                yield Red("gate", task.run, f"{task.goal} ({proof.phase}, {proof.check})", why)
    for case in news.red:
        yield Red("case", case.name, case.why, f"{case.detail} {case.worse}".strip(), case.confirmed)
    for output in news.outputs:
        yield Red("output", output.id, f"{output.path}, graded by {output.rubric}", output.detail)
    if audit := audits.latest(gate.ledger):
        for name, mark in audit.graded(Grade.FAIL).items():
            yield Red("audit", name, "The latest audit", " ".join((mark.summary, *mark.details[:1])))
    swept = redteam.latest(gate.ledger)
    if swept and swept.holes and swept.policy == gate.policies.in_force().version:
        yield Red("redteam", "policy", "The red team got through the policy", " ".join(swept.holes[:3]))


def met_a_no(ledger: Ledger, run: str, after: int) -> bool:
    kinds = (*NOES, "action.vetoed", "stop.on")
    return any(any(ledger.events(run=run, kind=kind, after=after, limit=1)) for kind in kinds)


def _approved_by_mistake(ledger: Ledger) -> set[str]:
    mistakes = ledger.across_runs("request.mistaken")
    return {action for mistake in mistakes for action in carried_out_as(ledger, mistake.subject)}


def _still_standing(run: Run, mistaken: set[str]) -> Iterator[Red]:
    """What a person wanted taken back."""
    standing = [action for action in run.actions if action.status != "undone"]
    regretted = [action for action in standing if action.vetoed or action.id in mistaken]
    for action in regretted:
        how = "vetoed" if action.vetoed else "approved by mistake"
        yield Red("standing", run.id, action.title, f"{action.id} was {how}, and is not undone.")
    last_try = {name: undo for undo in run.actions for name in undo.undoes}
    tries = (last_try[it.id] for it in standing if it.id in last_try and it not in regretted)
    for title in dict.fromkeys(undo.title for undo in tries if undo.status == "failed"):
        yield Red("standing", run.id, title, "It failed, wholly or in part.")


def stopped(
    ledger: Ledger, tasks: Sequence[TaskSummary], runs: Sequence[Run], refused: Sequence[Refused]
) -> Iterator[Stopped]:
    of_tasks = {task.run for task in tasks}
    yield from filter(None, (_stopped_task(ledger, task) for task in tasks))
    yield from filter(None, (_stopped_run(ledger, run, refused) for run in runs if run.id not in of_tasks))


def _stopped_task(ledger: Ledger, task: TaskSummary) -> Stopped | None:
    where = f"{task.workflow}, at {task.phase}" if task.phase else task.workflow
    if call := next((call for call in task.calls if call.need != "release"), None):
        return Stopped(task.run, where, call.tool, call.text)
    if task.status in ("interrupted", "ready"):
        reason = _interruption(ledger, task.run) or "Its runner is not running."
        return Stopped(task.run, where, f"task.{task.status}", reason)
    return None


def _stopped_run(ledger: Ledger, run: Run, refused: Sequence[Refused]) -> Stopped | None:
    last = ledger.event(run=run.id, kind="call")
    refusal = next((refusal for refusal in refused if last and refusal.id == last.id), None)
    if refusal and refusal.rule.startswith(_ENDING_RULES):
        return Stopped(run.id, refusal.title, refusal.rule, refusal.reason)
    if reason := _interruption(ledger, run.id):
        return Stopped(run.id, run.actions[-1].title if run.actions else "its agent", "run.ended", reason)
    return None


def _interruption(ledger: Ledger, run: str) -> str:
    seen = findings(ledger, run)
    return seen.interruptions[-1] if seen and seen.interruptions else ""
