"""Gathers the morning report. Its cost follows the size of the night, not that of the ledger."""

import time
from collections.abc import Iterator

from nightlatch.approvals.groups import groups
from nightlatch.approvals.requests import queue, unused_approvals
from nightlatch.audit.standing import due
from nightlatch.evals.morning import eval_news
from nightlatch.guard import couriers, switches
from nightlatch.guard.gate import Gate
from nightlatch.ledger.connection import connection_of
from nightlatch.review import spot_checks, trouble, waiting, work
from nightlatch.review.answer import answer
from nightlatch.review.habits import habits
from nightlatch.review.marks import reviewed_at, unreviewed_runs
from nightlatch.review.nights import recent_nights
from nightlatch.review.sections import Alert, DraftCase, Report, Similar
from nightlatch.runs.summaries import RejectedOption, TaskSummary

MOST_RUNS = 20
MOST_ACTIONS = 100
_RECOVERY_TOLD_SECONDS = 7 * 86400


def build_report(gate: Gate, *, everything: bool = False) -> Report:
    """Covers the runs that have done something since they were last marked as reviewed."""
    ledger, edition = gate.ledger, gate.policies.in_force()
    active = ledger.latest_calls()  # not when it started, since a name can be used night after night
    unreviewed = sorted(unreviewed_runs(ledger), key=lambda run: active.get(run.name, run.opened))
    recent = [(run, reviewed_at(ledger, run.name)) for run in unreviewed[0 if everything else -MOST_RUNS :]]
    most = None if everything else MOST_ACTIONS
    runs = [work.describe_run(ledger, *run, most, edition.policy.budget) for run in recent]
    refused = [refusal for run, after in recent for refusal in work.refusals(ledger, run.name, after)]
    tasks, often_rejected = _tasks(gate, {run.id for run in runs})
    requests, news = queue(ledger), eval_news(ledger)
    calls = (waiting.describe_call(call) for task in tasks for call in task.calls)
    waits = (*waiting.describe_queue(requests), *calls)
    unknown = tuple(map(waiting.describe_request, waiting.cut_short(ledger)))
    expired = tuple(map(waiting.describe_expired, waiting.expired(ledger)))
    approved = tuple(waiting.describe_approved(it, edition.version) for it in unused_approvals(ledger))
    red = (*trouble.red(gate, news, tasks, runs), *spot_checks.faults(ledger, runs))
    stopped = tuple(trouble.stopped(ledger, tasks, runs, refused))
    blemished = {item.run for section in (waits, unknown, expired, stopped, refused) for item in section}
    blemished |= {item.id for item in red if item.kind != "fault"}  # the pick stays, with what was found
    blemished |= {run.id for run in runs if run.would_hold or run.would_deny or run.over_budget}
    blemished |= {task.run for task in tasks if task.unmade}
    blemished |= {run.id for run in runs if any(map(work.went_wrong, run.actions))}
    blemished |= {run.name for run, after in recent if trouble.met_a_no(ledger, run.name, after)}
    return Report(
        answer=answer(
            len(waits) + len(unknown) + len(expired), len(approved), red, stopped, refused, tasks, runs
        ),
        workspace=ledger.workspace if gate.has_workspace else ledger.project,
        policy=edition.version,
        warnings=tuple(alert.text for alert in alerts(gate)),
        queue=waits,
        groups=tuple(
            Similar(group.id, tuple(r.id for r in group.requests)) for group in groups(ledger, requests)
        ),
        outcome_unknown=unknown,
        expired=expired,
        open_to_veto=tuple(waiting.open_to_veto(gate)),
        red=red,
        stopped=stopped,
        spot_check=spot_checks.pick(ledger, runs, blemished),
        nights=tuple(recent_nights(ledger)),
        habits=tuple(habits(ledger, len(waits), is_empty=not (runs or waits))),
        refused=tuple(refused),
        tasks=tuple(tasks),
        runs=tuple(runs),
        earlier_runs=len(unreviewed) - len(runs),
        drafts=tuple(DraftCase(draft.id, draft.cause, draft.title, draft.why) for draft in news.drafts),
        often_rejected=tuple(often_rejected),
        due=tuple(due(gate)),
        approved=approved,
    )


def alerts(gate: Gate) -> Iterator[Alert]:
    ledger, policy = gate.ledger, gate.policies.in_force().policy
    ledger.chain.require_unmoved()  # the queue here would be out of date
    with ledger.chain.transaction(despite_loss=True):
        loss = ledger.chain.loss(ledger.chain.end())
    if loss:
        text = f"{loss} This report may be incomplete, and every call is refused until `nightlatch repair`."
        yield Alert("loss", {"loss": loss}, text)
    if policy.mode == "observe":
        text = (
            "OBSERVE MODE: Nightlatch is NOT holding anything. "
            "Only red lines, a freeze and the stop button apply."
        )
        yield Alert("observe", {}, text)
    if reason := switches.stop_button(ledger.chain).reason():
        text = f"Stopped ({reason}). Every call is refused until `nightlatch resume`."
        yield Alert("stopped", {"reason": reason}, text)
    for run in switches.stopped_runs(ledger):
        reason = switches.run_stop(ledger, run).reason()
        text = f"Run {run} is stopped ({reason}) until `nightlatch resume {run}`."
        yield Alert("run-stopped", {"run": run, "reason": reason}, text)
    if reason := switches.freeze(ledger).reason() or policy.freeze:
        yield Alert("frozen", {"reason": reason}, f"Changes are frozen ({reason}).")
    if couriers.is_wanted(ledger) and ledger.subjects("delivery", status="failing"):
        text = "A notification could not be delivered, and is being retried. Try `nightlatch notify digest`."
        yield Alert("undelivered", {}, text)
    recovered = ledger.event(subject="team:recovered")
    if recovered and time.time() - recovered.at < _RECOVERY_TOLD_SECONDS:
        names = {"by": recovered.body["by"], "name": recovered.body["name"]}
        yield Alert(
            "recovered", names, "{by} made {name} an owner with `nightlatch team recover`.".format(**names)
        )
    if connection := connection_of(ledger):
        text = f"This is one machine's part. What waits for a person is at {connection.server}."
        yield Alert("connected", {"server": connection.server}, text)
    elif gate.has_workspace and gate.policies.differs_from_file():
        text = "nightlatch.yaml differs from the policy in force. See `nightlatch policy diff`."
        yield Alert("policy-differs", {}, text)


def _tasks(gate: Gate, unreviewed: set[str]) -> tuple[list[TaskSummary], list[RejectedOption]]:
    if not gate.ledger.subjects("task"):
        return [], []
    from nightlatch.runs import views  # brings all the machinery of gates with it

    tasks = views.current_tasks(gate, unreviewed)
    return tasks, views.often_rejected(gate.ledger) if tasks else []
