"""Gathers the morning report from the ledger."""

import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from nightlatch.approvals.groups import groups
from nightlatch.approvals.requests import KEPT_SECONDS, Request, Stage, find_requests, queue
from nightlatch.guard import switches
from nightlatch.guard.gate import Gate
from nightlatch.guard.memory import REVIEWED, UNREVIEWED, RunMemory
from nightlatch.guard.second_thoughts import veto_deadline
from nightlatch.hosts.doctor import CANARY_RUN
from nightlatch.ledger.ledger import Ledger, person
from nightlatch.model.effects import Level
from nightlatch.model.events import Subject, timestamp
from nightlatch.review.sections import Done, Refused, Report, Run, Similar, Vetoable, Waiting
from nightlatch.runs import views
from nightlatch.runs.summaries import PersonCall
from nightlatch.runs.supervision import findings
from nightlatch.undo.actions import Action, Status, find_actions, title

NOT_OBSERVED = "not observed"
_MOST_REFUSALS = 1000


def build_report(gate: Gate) -> Report:
    """Covers every run that has done something since it was last marked as reviewed."""
    ledger = gate.ledger
    edition = gate.policies.in_force()
    waiting = queue(ledger)
    runs = [(subject, _reviewed_at(ledger, subject.name)) for subject in unreviewed_runs(ledger)]
    window = time.time() - edition.policy.approvals.veto_seconds
    tasks = views.current_tasks(gate, {subject.name for subject, _ in runs})
    return Report(
        workspace=ledger.workspace,
        policy=edition.version,
        warnings=tuple(_warnings(gate)),
        queue=(*map(_waiting, waiting), *(_calling(call) for task in tasks for call in task.calls)),
        groups=tuple(
            Similar(group.id, tuple(request.id for request in group.requests))
            for group in groups(ledger, waiting)
        ),
        outcome_unknown=tuple(_waiting(request) for request in _cut_short(ledger)),
        expired=tuple(_waiting(request) for request in _expired(ledger)),
        open_to_veto=tuple(
            Vetoable(action.id, action.run, action.title, timestamp(deadline))
            for action in find_actions(ledger, since=window)
            if (deadline := veto_deadline(gate, action))
        ),
        refused=tuple(
            refused for subject, after in runs for refused in _refused(ledger, subject.name, after)
        ),
        runs=tuple(_run(ledger, subject, after) for subject, after in runs),
        tasks=tuple(tasks),
        often_rejected=tuple(views.often_rejected(ledger)) if tasks else (),
    )


def unreviewed_runs(ledger: Ledger) -> list[Subject]:
    return [run for run in ledger.subjects("run", status=UNREVIEWED) if run.name != CANARY_RUN]


def mark_reviewed(ledger: Ledger, runs: list[str]) -> None:
    with ledger.transaction():
        for run in runs:
            ledger.append("run.reviewed", {"by": person()}, run=run, subject=f"run:{run}", status=REVIEWED)


def _reviewed_at(ledger: Ledger, run: str) -> int:
    mark = ledger.event(run=run, kind="run.reviewed")
    return mark.seq if mark else 0


def _warnings(gate: Gate) -> Iterator[str]:
    ledger, policy = gate.ledger, gate.policies.in_force().policy
    if policy.mode == "observe":
        yield "OBSERVE MODE: Nightlatch is NOT holding anything. Only red lines are refused."
    if reason := switches.stop_button(ledger.chain).reason():
        yield f"Stopped ({reason}). Every call is refused until `nightlatch resume`."
    for run in switches.stopped_runs(ledger):
        reason = switches.run_stop(ledger, run).reason()
        yield f"Run {run} is stopped ({reason}) until `nightlatch resume {run}`."
    if reason := switches.freeze(ledger).reason() or policy.freeze:
        yield f"Changes are frozen ({reason})."
    if gate.policies.differs_from_file():
        yield "nightlatch.yaml differs from the policy in force. See `nightlatch policy diff`."


def _waiting(request: Request) -> Waiting:
    asked = request.asked.body
    return Waiting(
        id=request.id,
        run=request.run,
        tool=asked["tool"],
        args=asked["args"],
        title=title(asked),
        rule=asked["rule"],
        reason=asked["reason"],
        asked=asked["asked"],
        expires=timestamp(request.expires),
    )


def _calling(call: PersonCall) -> Waiting:
    return Waiting(call.id, call.run, call.tool, call.args, call.title, call.tool, call.text, 1, "")


def _cut_short(ledger: Ledger) -> Iterator[Request]:
    for request in find_requests(ledger, status=Stage.RUNNING):
        if request.outcome_unknown and _reviewed_at(ledger, request.run) < request.subject.latest:
            yield request


def _expired(ledger: Ledger) -> Iterator[Request]:
    for status in (Stage.EXPIRED, Stage.PENDING, Stage.APPROVED):
        for request in find_requests(ledger, status=status):
            recent = request.asked.at > time.time() - KEPT_SECONDS
            if recent and request.stage is Stage.EXPIRED:
                mark = ledger.event(run=request.run, kind="run.reviewed")
                if mark is None or mark.at < request.expires:
                    yield request


def _refused(ledger: Ledger, run: str, after: int) -> list[Refused]:
    events = list(islice(ledger.events(subject=f"refusal:{run}", after=after), _MOST_REFUSALS))
    times = Counter((title(event.body), event.body["rule"]) for event in events)
    latest = {(title(event.body), event.body["rule"]): event for event in events}
    return [
        Refused(
            event.id,
            run,
            event.body["tool"],
            event.body["args"],
            name,
            rule,
            event.body["reason"],
            times[name, rule],
        )
        for (name, rule), event in latest.items()
    ]


def _run(ledger: Ledger, subject: Subject, after: int) -> Run:
    standing = RunMemory(ledger, subject.name).standing()
    start = ledger.event(seq=subject.opened)
    actions = [action for action in find_actions(ledger, run=subject.name) if action.start.seq > after]
    seen = findings(ledger, subject.name)
    return Run(
        id=subject.name,
        agent=start.body.get("agent", "") if start else "",
        started=timestamp(subject.opened_at),
        protection="confined" if standing.confined else "guarded, not confined",
        calls=ledger.count(run=subject.name, kind="call", after=after),
        money=NOT_OBSERVED if standing.money is None else str(standing.money),
        tokens=NOT_OBSERVED if standing.tokens is None else str(standing.tokens),
        tainted_by=standing.tainted,
        unsaved=tuple(dict.fromkeys(name for action in actions for name in action.unsaved)),
        actions=tuple(describe_action(action) for action in actions if _is_worth_reading(action)),
        without_hooks=bool(seen and seen.without_hooks),
        blocked=tuple(f"{b.address} ({b.reason}, {b.count} in all)" for b in seen.blocked) if seen else (),
        tampering=seen.tampering if seen else (),
    )


def _is_worth_reading(action: Action) -> bool:
    """A test run that changed nothing is in the log, and not on the report."""
    body = action.start.body
    unseen_effects = body["tool"] != "shell" and "acts" not in body
    notable = action.level > Level.L1 or "observed" in body or action.status in (Status.OPEN, Status.UNKNOWN)
    return bool(action.changes or action.rows or notable or unseen_effects)


def describe_action(action: Action) -> Done:
    return Done(
        id=action.id,
        at=timestamp(action.start.at),
        title=action.title,
        level=action.level.label,
        status="outcome unknown" if action.status is Status.UNKNOWN else action.status,
        changes=tuple(Done.Change(change.name, change.what, bool(change.doubt)) for change in action.changes),
        why_uncertain=action.why_in_doubt,
        rows=sum(saved.changed for saved in action.rows),
        would_have_been=action.start.body.get("observed", ""),
    )
