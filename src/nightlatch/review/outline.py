"""The report's sections as words, in their order, for the terminal, Markdown and the digest to share."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from nightlatch.model.text import counted, local_time
from nightlatch.review.sections import Night, Report, Waiting

NO_UNDO = "no undo: a veto tells the agent, but takes back only files in the workspace"

_BAR_WIDTH = 20
_FEW = 5
_RED_ADVICE = {
    "case": "The agent got worse: nightlatch case confirm NAME. Out of date: case retire NAME --reason TEXT",
    "output": "nightlatch reviewed takes a graded output off the report",
    "gate": "nightlatch show RUN",
    "stale": "nightlatch run TASK.yaml checks the work again",
    "fault": "nightlatch redo RUN --reason TEXT sends a task back; undo RUN takes a run back",
    "tampering": "nightlatch doctor, and nightlatch verify",
    "standing": "Mend it by hand, then nightlatch reviewed. nightlatch undo ID says what is in the way",
    "audit": "nightlatch audit",
    "redteam": "nightlatch redteam",
}


@dataclass(frozen=True)
class Row:
    """`id`, `text` and `detail` may hold an agent's words. `note` is ours."""

    id: str
    text: str
    note: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    tone: Literal["plain", "warning", "bad"]
    rows: Sequence[Row]
    advice: Sequence[str] = ()
    """Ours, with no word of an agent's."""
    newest_matter: bool = False
    """Which end to keep when the rows are cut short."""


def outline(report: Report) -> list[Section]:
    return [section for section in _sections(report) if section.rows]


def _sections(report: Report) -> Iterator[Section]:
    alike = [
        f"{', '.join(group.requests)} are alike: {group.id} decides them as one" for group in report.groups
    ]
    deciding = "nightlatch show ID, then approve ID, or reject ID --reason TEXT"
    yield Section("Waiting for you", "warning", _requests(report.queue), [deciding, *alike])
    by_hand = "Cut off while running, and never retried. Check each by hand."
    yield Section("Outcome unknown", "bad", _requests(report.outcome_unknown), [by_hand])
    yield Section(
        "Expired, and never run", "warning", _requests(report.expired), ["nightlatch show ID renews its card"]
    )
    approved = [Row(it.id, it.title, f"until {local_time(it.expires)}", it.reason) for it in report.approved]
    withdrawing = "nightlatch reject ID --reason TEXT takes the approval back"
    yield Section("Approved, and yet to run", "plain", approved, [withdrawing])
    vetoable = [
        Row(
            it.id,
            it.title,
            "failed; " * it.failed + f"until {local_time(it.until)}" + f"; {NO_UNDO}" * (not it.undoable),
        )
        for it in report.open_to_veto
    ]
    yield Section("Ran, and open to your veto", "plain", vetoable, ["nightlatch veto ID"])

    red = [
        Row(item.id, item.title, item.kind + ", confirmed" * item.confirmed, item.why) for item in report.red
    ]
    yield Section("Red", "bad", red, list(dict.fromkeys(_RED_ADVICE[item.kind] for item in report.red)))
    stopped = [Row(run.run, run.where, "", f"{run.reason} (rule {run.rule})") for run in report.stopped]
    yield Section("Stopped halfway", "warning", stopped)
    if spot := report.spot_check:
        row = Row(spot.run, "all green, and picked at random", spot.found and f"found {spot.found}")
        advice = "nightlatch spot-check reads it to you; then add --ok, or --fault TEXT to make a case of it"
        yield Section("Read one run from end to end", "plain", [row], [] if spot.found else [advice])
    yield Section("Duration and cost, by night", "plain", list(_plot(report.nights)), newest_matter=True)

    habits = [Row("", habit.text, "", habit.advice) for habit in report.habits]
    yield Section("About this review", "warning", habits)
    refused = [Row(item.id, item.title, _times(item.times), item.reason) for item in report.refused]
    yield Section("Refused", "bad", refused)
    drafts = [Row(draft.id, draft.title, draft.cause) for draft in report.drafts[-_FEW:]]
    yield Section(
        f"Draft cases ({len(report.drafts)})", "plain", drafts, ["nightlatch case accept ID, or dismiss ID"]
    )
    rejected = [Row("", it.option, _times(it.times), it.why) for it in report.often_rejected[:_FEW]]
    yield Section("Rejected again and again", "plain", rejected)
    yield Section("Due", "plain", [Row("", sentence) for sentence in report.due])


def _requests(requests: Iterable[Waiting]) -> list[Row]:
    return [
        Row(it.id, it.title, f"asked {_times(it.asked)}" if it.asked > 1 else "", _detail(it))
        for it in requests
    ]


def _detail(request: Waiting) -> str:
    return f"({request.differs_in}) {request.reason}" if request.differs_in else request.reason


def _times(count: int) -> str:
    return f"{count} times" if count > 1 else ""


def _plot(nights: Sequence[Night]) -> Iterator[Row]:
    longest = max((night.seconds for night in nights), default=0)
    dearest = max((night.money or 0 for night in nights), default=0)
    for night in nights:
        duration = f"{_bar(night.seconds, longest)} {timedelta(seconds=round(night.seconds))!s:>8}"
        cost = (
            "cost not observed" if night.money is None else f"{_bar(night.money, dearest)} {night.money:,.2f}"
        )
        odd = " and ".join(
            name for name, is_odd in (("duration", night.odd_duration), ("cost", night.odd_cost)) if is_odd
        )
        yield Row(
            night.date, f"{duration}  {counted(night.runs, 'run'):>8}  {cost}", odd and f"unusual {odd}"
        )


def _bar(value: float, most: float) -> str:
    return ("█" * (max(1, round(_BAR_WIDTH * value / most)) if value > 0 else 0)).ljust(_BAR_WIDTH, "·")
