"""Watches the review itself. A review that is a chore, or a formality, protects nobody."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from nightlatch.ledger.ledger import Ledger
from nightlatch.model.events import Event
from nightlatch.policy.values import DAY, HOUR
from nightlatch.review.sections import Habit

LONG_QUEUE = 10
HASTY_SECONDS = 2.5
FEWEST_HASTY = 3
FEWEST_NEVER_REFUSED = 10
FEWEST_MISTAKES = 2
LONG_REVIEW_SECONDS = 2 * HOUR

_REMEMBERED_SECONDS = 30 * DAY
_MOST_REQUESTS = 200
_ANSWERS = ("request.approved", "request.rejected", "request.edited")
_AFTER_MISTAKES = {
    "unclear-card": "Give the tool a preview, or the rule a `why` that says what to look for.",
    "wrong-default": "Make it a red line with `level: forbidden`, so that it is not offered.",
    "wrong-level": "Change the rule's level, and freeze one as a case with `nightlatch case add`.",
}


@dataclass(frozen=True)
class _Decided:
    rule: str
    approved: bool
    at: float
    looked_for: float
    """Seconds from the first sight of its card. Zero if the card was never shown."""
    mistake: str


def habits(ledger: Ledger, waiting: int, *, is_empty: bool) -> Iterator[Habit]:
    if waiting >= LONG_QUEUE:
        advice = "Decide similar ones as a group, and see `nightlatch policy suggest` for what need not wait."
        yield Habit("long-queue", {"count": waiting}, f"{waiting} things wait for you.", advice)
    decided = _decided(ledger)
    yield from _rubber_stamping(decided)
    yield from _mistakes(decided)
    yield from _long_review(decided)
    if is_empty and not _was_just_reviewed(ledger):
        advice = "If an agent did work, its hooks are off: run `nightlatch doctor`."
        yield Habit("empty", {}, "Nothing has been recorded since the last review.", advice)


def _rubber_stamping(decided: Sequence[_Decided]) -> Iterator[Habit]:
    approvals = [decision for decision in decided if decision.approved]
    hasty = sum(decision.looked_for < HASTY_SECONDS for decision in approvals)
    if hasty >= max(FEWEST_HASTY, len(approvals) / 2):
        text = (
            f"{hasty} of {len(approvals)} approvals came within a second or two of the card, or without it."
        )
        advice = "Read the card first. What needs no reading needs no card: give it a rule or a grant."
        yield Habit("hasty", {"count": hasty, "total": len(approvals)}, text, advice)
    if len(approvals) == len(decided) >= FEWEST_NEVER_REFUSED:
        text = f"All of the last {len(decided)} requests were approved."
        advice = "Either they need not wait (`nightlatch policy suggest`), or they are not being read."
        yield Habit("never-refused", {"count": len(decided)}, text, advice)


def _mistakes(decided: Sequence[_Decided]) -> Iterator[Habit]:
    for rule, count in Counter(decision.rule for decision in decided if decision.mistake).items():
        if count >= FEWEST_MISTAKES:
            causes = Counter(
                decision.mistake for decision in decided if decision.rule == rule and decision.mistake
            )
            cause = causes.most_common(1)[0][0]
            text = f"Cards of the rule {rule} were approved by mistake {count} times, mostly as {cause}."
            yield Habit(
                "often-mistaken", {"rule": rule, "count": count, "cause": cause}, text, _AFTER_MISTAKES[cause]
            )


def _long_review(decided: Sequence[_Decided]) -> Iterator[Habit]:
    times = sorted(decision.at for decision in decided)
    same_day = [at for at in times if date.fromtimestamp(at) == date.fromtimestamp(times[-1])]
    if same_day and (span := same_day[-1] - same_day[0]) >= LONG_REVIEW_SECONDS:
        hours = int(span // HOUR)
        advice = "Give agents smaller tasks with checks, so that gates do the reading. Decide in one go."
        yield Habit(
            "long-review", {"hours": hours}, f"The latest review was spread over {hours} hours.", advice
        )


def _decided(ledger: Ledger) -> list[_Decided]:
    recent = ledger.subjects("request", after=ledger.seq_at(time.time() - _REMEMBERED_SECONDS))
    closed = [request for request in recent if request.status != "pending"][-_MOST_REQUESTS:]
    return list(filter(None, (_read(list(ledger.events(subject=f"request:{r.name}"))) for r in closed)))


def _read(history: list[Event]) -> _Decided | None:
    first = {event.kind: event for event in reversed(history)}
    answer = next((event for event in reversed(history) if event.kind in _ANSWERS), None)
    if answer is None:
        return None
    shown, mistake = first.get("request.shown", answer), first.get("request.mistaken")
    approved = answer.kind == "request.approved"
    return _Decided(
        history[0].body["rule"],
        approved,
        answer.at,
        answer.at - shown.at,
        mistake.body["cause"] if mistake else "",
    )


def _was_just_reviewed(ledger: Ledger) -> bool:
    return any(time.time() - run.latest_at < DAY / 2 for run in ledger.subjects("run", status="reviewed"))
