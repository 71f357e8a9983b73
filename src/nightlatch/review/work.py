"""What each run did, and what it was refused."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from nightlatch.guard.memory import RunMemory, Standing
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.effects import Level
from nightlatch.model.events import Subject, timestamp
from nightlatch.policy.settings import Budget
from nightlatch.policy.values import spell_amount
from nightlatch.review.sections import Done, Refused, Run
from nightlatch.runs.findings import findings
from nightlatch.undo.actions import Action, Status, load_action, title

NOT_OBSERVED = "not observed"
_IN_DOUBT = "outcome unknown"
_MOST_REFUSALS = 1000


def refusals(ledger: Ledger, run: str, after: int) -> list[Refused]:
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


def describe_run(ledger: Ledger, subject: Subject, after: int, most: int | None, budget: Budget) -> Run:
    standing = RunMemory(ledger, subject.name).standing()
    start = ledger.event(seq=subject.opened)
    names = [action.name for action in ledger.subjects("action", run=subject.name) if action.opened > after]
    actions = [action for name in names[-most if most else 0 :] if (action := load_action(ledger, name))]
    seen = findings(ledger, subject.name)
    calls = ledger.events(run=subject.name, kind="call", after=after, containing='"observed":')
    observed = Counter(call.body.get("observed") for call in calls)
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
        earlier_actions=len(names) - len(actions),
        would_hold=observed["hold"],
        would_deny=observed["deny"],
        over_budget=tuple(_passed(budget, standing)),
    )


def _passed(budget: Budget, standing: Standing) -> Iterator[str]:
    if budget.money is not None and (standing.money or 0) > budget.money:
        yield f"money: {spell_amount(budget.money)}"
    if budget.tokens is not None and (standing.tokens or 0) > budget.tokens:
        yield f"tokens: {budget.tokens:,}"


def _is_worth_reading(action: Action) -> bool:
    """A test run that changed nothing is in the log, and not on the report."""
    body = action.start.body
    unseen_effects = body["tool"] != "shell" and "acts" not in body
    notable = action.level > Level.L1 or "observed" in body or action.status in (Status.OPEN, Status.UNKNOWN)
    return bool(action.changes or action.rows or notable or unseen_effects)


def went_wrong(action: Done) -> bool:
    """Lesser calls fail all the time, as a test does."""
    is_unfinished = action.level == Level.L3.label and action.status in (Status.FAILED, Status.OPEN)
    return is_unfinished or is_unaccounted(action)


def is_unaccounted(action: Done) -> bool:
    return action.status == _IN_DOUBT and action.level != Level.L1.label


def describe_action(action: Action) -> Done:
    kind, _, grant = action.start.body.get("rule", "").partition(".")
    return Done(
        id=action.id,
        at=timestamp(action.start.at),
        title=action.title,
        level=action.level.label,
        status=_IN_DOUBT if action.is_in_doubt else action.status,
        changes=tuple(Done.Change(change.name, change.what, bool(change.doubt)) for change in action.changes),
        why_uncertain=action.why_in_doubt,
        rows=sum(saved.changed for saved in action.rows),
        would_have_been=action.start.body.get("observed", ""),
        undoes=tuple(action.start.body.get("undoes", ())),
        elsewhere=action.elsewhere,
        vetoed=action.is_vetoed,
        tool_undone=action.stands_without_its_tool,
        grant=grant if kind == "grant" else "",
    )
