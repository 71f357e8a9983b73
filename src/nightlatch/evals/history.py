"""Eval results in the ledger: what is red now, and what a person has said about it."""

from dataclasses import dataclass
from enum import StrEnum

from nightlatch.evals.baselines import Baseline, no_baseline
from nightlatch.evals.register import Register, Standing
from nightlatch.evals.results import Evaluation
from nightlatch.evals.store import CaseFile
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import Refusal
from nightlatch.model.people import person
from nightlatch.scoring.scorers.grading import Outcome

_LATEST = "eval:latest"
_BEST_KEPT_SECONDS = 365 * 86400


class _Redness(StrEnum):
    RED = "red"
    CONFIRMED = "confirmed"
    GREEN = "green"


@dataclass(frozen=True)
class LatestEval:
    at: float
    policy_source: str
    passed: int
    failed: int
    errors: int


@dataclass(frozen=True)
class RedCase:
    name: str
    kind: str
    outcome: Outcome
    detail: str
    """What went wrong."""
    why: str
    """Why the case exists."""
    worse: str
    """How it fell short of the baseline. Empty for a case that never did better."""
    at: float
    confirmed: bool
    """A person has said that the agent got worse, so it waits for a fix and not for them."""


def record(ledger: Ledger, evaluation: Evaluation, files: list[CaseFile]) -> None:
    register = Register(ledger)
    with ledger.transaction():
        register.adopt_new(files)
        red = {subject.name: subject.status for subject in ledger.subjects("red")}
        for result in evaluation.results:
            was, subject = red.get(result.name, _Redness.GREEN), f"red:{result.name}"
            if result.outcome is not Outcome.PASS:
                status = _Redness.RED if was == _Redness.GREEN else was
                ledger.append("eval.red", {"case": result.to_json()}, subject=subject, status=status)
            elif was != _Redness.GREEN:
                ledger.append("eval.green", {}, subject=subject, status=_Redness.GREEN)
        best = best_so_far(ledger)
        best = best.updated([result for result in evaluation.results if not best.compare(result).worse])
        summary = evaluation.to_json()
        body = {name: summary[name] for name in ("policy", "policy_source", "passed", "failed", "errors")}
        body["best"] = ledger.keep(best.model_dump_json().encode(), _BEST_KEPT_SECONDS)
        ledger.append("eval.ran", {"by": person(), **body}, subject=_LATEST, status="ran")


def best_so_far(ledger: Ledger) -> Baseline:
    latest = ledger.event(subject=_LATEST)
    kept = ledger.fetch(latest.body["best"]) if latest else None
    return Baseline.model_validate_json(kept) if kept else no_baseline()


def latest_eval(ledger: Ledger) -> LatestEval | None:
    event = ledger.event(subject=_LATEST)
    if event is None:
        return None
    return LatestEval(
        event.at, *(event.body[name] for name in ("policy_source", "passed", "failed", "errors"))
    )


def red_cases(ledger: Ledger) -> list[RedCase]:
    """Each case in force that failed or broke when it was last run."""
    found = []
    for subject in ledger.subjects("red"):
        event = subject.status != _Redness.GREEN and ledger.event(
            subject=f"red:{subject.name}", kind="eval.red"
        )
        if event and _is_in_force(ledger, subject.name):
            case = event.body["case"]
            detail, why, worse = case["detail"], case["why"], case["worse"]
            confirmed = subject.status == _Redness.CONFIRMED
            outcome = Outcome(case["outcome"])
            found.append(
                RedCase(subject.name, case["kind"], outcome, detail, why, worse, event.at, confirmed)
            )
    return found


def _is_in_force(ledger: Ledger, name: str) -> bool:
    """A file that could never be read is unknown to the ledger, and counts for as long as it is there."""
    known = ledger.subject("case", name)
    return known.status == Standing.ACTIVE if known else name in Register(ledger).cases.names()


def agent_got_worse(ledger: Ledger, name: str, note: str = "") -> None:
    """The case is right. It stays red in `eval`, and stops asking for a decision."""
    with ledger.transaction():
        subject = ledger.subject("red", name)
        if subject is None or subject.status == _Redness.GREEN:
            raise Refusal(f"The case {name} was not red when it was last run.")
        body = {"by": person(), "note": note}
        ledger.append("eval.confirmed", body, subject=f"red:{name}", status=_Redness.CONFIRMED)


def case_is_out_of_date(ledger: Ledger, name: str, reason: str) -> None:
    Register(ledger).retire(name, reason)
